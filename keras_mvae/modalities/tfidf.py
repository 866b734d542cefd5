"""Counts as TF-IDF rows, and as the few leading directions of those rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from keras_mvae.modalities.protocol import Matrix

_DIRECTIONS = 128
# The directions are made of the commonest items only, which bounds the size of a model file.
_MOST_COMMON, _LEAST_FREQUENCY = 16_384, 3
_DENSE_COLUMNS = 2_048


def gram(rows: Matrix) -> np.ndarray:
    """`rows @ rows.T` as an array, for dense or sparse rows."""
    if isinstance(rows, np.ndarray):
        return rows @ rows.T
    # A column that many rows share is quicker in a dense product.
    frequency = np.bincount(rows.indices, minlength=rows.shape[1])
    is_common = frequency > rows.shape[0] / 30
    by_column = rows.tocsc()
    rare = by_column[:, np.flatnonzero((frequency > 0) & ~is_common)]
    products = (rare.tocsr() @ rare.T).toarray()
    common = np.flatnonzero(is_common)
    for start in range(0, len(common), _DENSE_COLUMNS):
        products += gram(by_column[:, common[start : start + _DENSE_COLUMNS]].toarray())
    return products


def with_values(rows: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((values, rows.indices, rows.indptr), shape=rows.shape)


@dataclass
class TfIdf:
    """`items` are the columns that training documents have, commonest first.

    `frequency` is the number of documents that have each.
    """

    width: int
    documents: int
    items: np.ndarray
    frequency: np.ndarray
    directions: np.ndarray
    centre: np.ndarray

    @classmethod
    def of(cls, counts: sparse.csr_array, seed: int, sampled: int | None = None) -> Self:
        """All rows give the items and their weights, and the first `sampled` the directions."""
        frequency = np.bincount(counts.indices, minlength=1).astype(np.int32)
        items = np.flatnonzero(frequency) if counts.nnz else np.zeros(1, int)
        items = items[np.argsort(-frequency[items], kind="stable")].astype(np.int32)
        empty = np.zeros(0, np.float32)
        scaler = cls(counts.shape[1], counts.shape[0], items, frequency[items], empty, empty)
        rows = scaler(counts[:sampled])
        products = gram(rows)
        means = products.mean(0)
        centred = products - means - (means - means.mean())[:, None]
        count = min(_DIRECTIONS, len(products))
        vectors, values, _ = randomized_svd(centred, count, n_iter=2, random_state=seed)
        vectors /= np.sqrt(values + 1e-3)
        common = np.clip((scaler.frequency >= _LEAST_FREQUENCY).sum(), 1, _MOST_COMMON)
        directions = rows[:, :common].T @ (vectors - vectors.mean(0))
        coordinates = rows[:, :common] @ directions
        directions /= np.sqrt(coordinates.var(0).sum()) + 1e-2
        scaler.directions = directions.astype(np.float16)
        scaler.centre = rows[:, :common].mean(0).astype(np.float32) @ scaler._directions
        return scaler

    @cached_property
    def _directions(self) -> np.ndarray:
        return self.directions.astype(np.float32)

    @cached_property
    def _places(self) -> np.ndarray:
        """Each column's place in `items`; -1 for one that no training document has."""
        places = np.full(self.width, -1, np.int32)
        places[self.items] = np.arange(len(self.items))
        return places

    @cached_property
    def _idf(self) -> np.ndarray:
        frequency = np.append(self.frequency, 1)  # an unknown item is as rare as any
        return (1 + np.log((self.documents + 1) / (frequency + 1))).astype(np.float32)

    def frequency_of(self, counts: sparse.csr_array) -> np.ndarray:
        """For each stored count, how many training documents have that item."""
        return np.append(self.frequency, 0)[self._places[counts.indices]]

    def __call__(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Rows over `items`. They have unit length before unknown items are left out."""
        places = self._places.take(counts.indices)
        values = (1 + np.log(np.maximum(counts.data, 1))) * self._idf.take(places)
        lengths = np.sqrt(with_values(counts, values * values).sum(1))
        values /= np.repeat(lengths, np.diff(counts.indptr))
        values *= places >= 0
        shape = counts.shape[0], len(self.items)
        rows = sparse.csr_array((values, places.clip(0), counts.indptr.copy()), shape=shape)
        rows.eliminate_zeros()
        return rows

    def compress(self, rows: sparse.csr_array) -> np.ndarray:
        """TF-IDF rows along the leading directions, with a mean squared length of about 1."""
        return rows[:, : len(self.directions)] @ self._directions - self.centre
