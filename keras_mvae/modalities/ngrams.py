"""Hashed counts of words and character n-grams. No vocabulary, and so no text, is stored."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from keras_mvae.documents.reading import Documents
from keras_zoo_core.words import HASH_BASE, Characters, extended

_BITS = 20  # with up to 4,096 texts in a batch, a text and a bucket fit in 32 bits
BUCKETS = 1 << _BITS
LONGEST_NGRAM = 4
_MIXER = np.uint64(0xD6E8FEB86659FD93)


def to_buckets(hashes: np.ndarray) -> np.ndarray:
    return ((hashes * _MIXER) >> np.uint64(64 - _BITS)).astype(np.uint32)


def _count(owner: np.ndarray, buckets: np.ndarray, rows: int) -> sparse.csr_array:
    keys, counts = np.unique(owner.astype(np.uint32) << _BITS | buckets, return_counts=True)
    starts = np.append(np.searchsorted(keys, np.arange(rows, dtype=np.uint32) << _BITS), len(keys))
    columns = (keys & (BUCKETS - 1)).astype(np.int32)
    return sparse.csr_array(
        (counts.astype(np.float32), columns, starts.astype(np.int32)), shape=(rows, BUCKETS)
    )


def word_counts(characters: Characters, with_pairs: bool = False) -> sparse.csr_array:
    """Counts of lower-cased words, and of pairs of neighbouring ones: (texts, BUCKETS)."""
    owner, hashes = characters.word_owner, characters.word_hashes
    if with_pairs:
        within_text = owner[1:] == owner[:-1]
        pairs = extended(hashes[:-1], hashes[1:])[within_text]
        owner, hashes = np.append(owner, owner[1:][within_text]), np.append(hashes, pairs)
    return _count(owner, to_buckets(hashes), characters.count)


def ngram_counts(characters: Characters) -> sparse.csr_array:
    """Counts of character 1- to 4-grams, case kept: (texts, BUCKETS)."""
    codes, owner = characters.codes, characters.owner
    hashes = np.ones(len(codes) + 1, np.uint64)
    owners, buckets = [], []
    for extra in range(LONGEST_NGRAM):
        hashes = hashes[:-1] * HASH_BASE + codes[extra:]
        within_text = owner[extra:] == owner[: len(hashes)]
        owners.append(owner[extra:][within_text])
        buckets.append(to_buckets(hashes)[within_text])
    return _count(np.concatenate(owners), np.concatenate(buckets), characters.count)


@dataclass(frozen=True)
class Words:
    """Which words and pairs of words a text uses."""

    with_pairs: bool = True
    name, kind = "vocabulary", "counts"

    def read(self, documents: Documents) -> sparse.csr_array:
        return word_counts(documents.characters, self.with_pairs)


class CharacterNgrams:
    """Pieces of words, spelling and punctuation."""

    name, kind = "characters", "counts"

    def read(self, documents: Documents) -> sparse.csr_array:
        return ngram_counts(documents.characters)
