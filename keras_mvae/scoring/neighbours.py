"""Distances to the nearest training rows."""

import numpy as np
from sklearn.utils import gen_batches

_NEIGHBOURS = 5
_BLOCK_VALUES = 1_000_000


def _squared_distances(rows: np.ndarray, reference: np.ndarray) -> np.ndarray:
    # Few columns can hold near-ties that float32 would round differently in each batch.
    if reference.shape[1] < 128:
        rows, reference = rows.astype(np.float64), reference.astype(np.float64)
    squared = rows @ reference.T
    squared *= -2
    squared += np.einsum("ij,ij->i", reference, reference)
    squared += np.einsum("ij,ij->i", rows, rows)[:, None]
    return squared


def _blocks(rows: np.ndarray, reference: np.ndarray) -> list[slice]:
    return list(gen_batches(len(rows), max(64, _BLOCK_VALUES // len(reference))))


def neighbour_distance(rows: np.ndarray, reference: np.ndarray, skip: int = 0) -> np.ndarray:
    """RMS distance to the nearest rows, after the `skip` nearest. A NaN row gives NaN."""
    count = min(_NEIGHBOURS + skip, len(reference))
    distances = np.empty(len(rows))
    for block in _blocks(rows, reference):
        squared = _squared_distances(rows[block], reference)
        nearest = np.sort(np.partition(squared, count - 1, axis=1)[:, :count], axis=1)
        distances[block] = np.sqrt(nearest[:, skip:].mean(1).clip(0))
    return distances


def nearest_row(rows: np.ndarray, reference: np.ndarray) -> np.ndarray:
    nearest = [_squared_distances(rows[b], reference).argmin(1) for b in _blocks(rows, reference)]
    return np.concatenate(nearest)
