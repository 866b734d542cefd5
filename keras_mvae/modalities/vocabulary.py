"""How many training documents hold each hashed word or n-gram, and what follows from that."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from keras_mvae.modalities.ngrams import BUCKETS

_EXPECTED_SHARE, _MOST_BY_CHANCE = 0.95, 0.8
# A share from a handful of words is mostly luck: add this much of a typical document to each.
_PRIOR_SHARE, _MAX_PRIOR_COUNT = 0.25, 50.0


def _row_sums(counts: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    totals = np.concatenate([[0], np.cumsum(values, dtype=np.float64)])
    return np.diff(totals[counts.indptr])


@dataclass
class Vocabulary:
    frequency: np.ndarray
    documents: int
    prior_count: float
    unseen_rate: float

    @classmethod
    def of(cls, counts: sparse.csr_array) -> Self:
        frequency = np.bincount(counts.indices, minlength=BUCKETS).astype(np.int32)
        documents, total = counts.shape[0], max(float(counts.data.sum()), 1.0)
        in_one_document = float(counts.data[frequency[counts.indices] == 1].sum())
        prior_count = min(_PRIOR_SHARE * total / documents, _MAX_PRIOR_COUNT)
        return cls(frequency, documents, prior_count, in_one_document / total)

    def unseen_share(self, counts: sparse.csr_array, is_training: bool) -> np.ndarray:
        """The share of each document's items that no other training document has."""
        is_unseen = self.frequency[counts.indices] <= int(is_training)
        unseen = _row_sums(counts, counts.data * is_unseen) + self.prior_count * self.unseen_rate
        return unseen / (_row_sums(counts, counts.data) + self.prior_count)

    @cached_property
    def _common(self) -> np.ndarray:
        return np.flatnonzero(self.frequency >= _EXPECTED_SHARE * (self.documents - 1))

    def surprise(self, counts: sparse.csr_array, is_training: bool) -> np.ndarray:
        """The mean surprise, in nats, at lacking what nearly all other training documents have.

        The mean makes a lone keyword count in full, and one of many function words little.
        """
        others = self.documents - int(is_training)
        expected = self._common[self.frequency[self._common] >= _EXPECTED_SHARE * others]
        nats = -np.log1p(-np.minimum(self.frequency[expected], others) / (others + 1))
        is_expected = np.isin(counts.indices, expected)
        present = np.zeros(counts.nnz)
        present[is_expected] = nats[np.searchsorted(expected, counts.indices[is_expected])]
        return (nats.sum() - _row_sums(counts, present)) / max(len(expected), 1)

    def tf_idf(self, counts: sparse.csr_array, is_training: bool = False) -> sparse.csr_array:
        """Unit-length rows. A training row does not count towards its own items' frequency."""
        others = self.frequency[counts.indices] - int(is_training)
        idf = 1 + np.log((self.documents + 1) / (others + 1), dtype=np.float32)
        values = (1 + np.log(counts.data)) * idf
        lengths = np.sqrt(_row_sums(counts, values * values)).astype(np.float32)
        values = values / np.repeat(lengths, np.diff(counts.indptr))
        return sparse.csr_array((values, counts.indices, counts.indptr), shape=counts.shape)

    def get_state(self) -> dict[str, Any]:
        numbers = [self.documents, self.prior_count, self.unseen_rate]
        return {"frequency": pack_buckets(self.frequency), "numbers": numbers}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(unpack_buckets(state["frequency"]), *state["numbers"])


def keywords(counts: sparse.csr_array) -> np.ndarray:
    """The words that nearly all documents have, though too rare to be in so many by chance.

    A function word is in every long document because it is frequent; a keyword is in every one
    because the documents were chosen for it.
    """
    common = np.flatnonzero(np.bincount(counts.indices) >= _EXPECTED_SHARE * counts.shape[0])
    lengths = counts.sum(1)
    rates = counts[:, common].sum(0) / max(lengths.sum(), 1)
    share_by_chance = -np.expm1(-np.outer(lengths, rates)).mean(0)
    return common[share_by_chance < _MOST_BY_CHANCE]


def pack_buckets(values: np.ndarray) -> list[np.ndarray]:
    used = np.flatnonzero(values).astype(np.int32)
    return [used, values[used]]


def unpack_buckets(packed: list[np.ndarray]) -> np.ndarray:
    values = np.zeros(BUCKETS, packed[1].dtype)
    values[packed[0]] = packed[1]
    return values
