"""Fixed random projections of word and n-gram counts: the fast preset's stand-in for an encoder."""

import numpy as np
from scipy import sparse

from keras_mvae.modalities.ngrams import to_buckets
from keras_zoo_core.words import Characters

WIDTH = 512
_FULL_WEIGHT_LENGTH = 6


def _project(owner: np.ndarray, buckets: np.ndarray, values: np.ndarray, rows: int) -> np.ndarray:
    signed = np.where(buckets & WIDTH, values, -values)
    cells = owner.astype(np.int64) * WIDTH + (buckets & (WIDTH - 1))
    return np.bincount(cells, signed, rows * WIDTH).reshape(rows, WIDTH).astype(np.float32)


def word_sketch(characters: Characters) -> np.ndarray:
    """Each distinct word counts by its length: in every language, the commonest ones are short."""
    starts, stops = characters.word_spans
    hashes, owner = characters.word_hashes, characters.word_owner
    first = np.unique(hashes + owner.astype(np.uint64), return_index=True)[1]
    weights = np.minimum((stops - starts)[first], _FULL_WEIGHT_LENGTH) ** 2.0
    return _project(owner[first], to_buckets(hashes[first]), weights, characters.count)


def ngram_sketch(counts: sparse.csr_array) -> np.ndarray:
    owner = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    return _project(owner, counts.indices, 1 + np.log(counts.data), counts.shape[0])
