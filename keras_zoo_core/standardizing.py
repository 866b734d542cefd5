"""Standard scores that an outlier, such as -9999 for "not measured", cannot spoil."""

from collections.abc import Sequence
from types import ModuleType
from typing import TypeVar

import numpy as np

CLIP = 5.0
OUTLIER_LIMIT = 12.0  # standard deviations from the mean, beyond which a cell counts as missing
_BULK = 0.97
_BULKS_TO_OUTLIER = 6

Array = TypeVar("Array", bound=np.ndarray)  # or, inside a layer, a tensor


def _without_outliers(rows: np.ndarray) -> np.ndarray:
    """`rows`, with NaN for the cells that lie far outside the bulk of their column.

    The bulk is measured on distinct values. A code for "missing" then counts once, even if
    it is common, and the zeros of a sparse column do not make all its other values outliers.
    """
    inliers = np.array(rows, float, order="F")
    for column in inliers.T:
        values = np.sort(column[np.isfinite(column)])
        distinct = values[np.diff(values, prepend=np.nan) != 0]
        median = values[len(values) // 2] if len(values) else 0.0
        distances = np.sort(np.abs(distinct[distinct != median] - median))
        rank = max(0, min(int(_BULK * len(distances)), len(distances) - 3))
        reach = _BULKS_TO_OUTLIER * distances[rank] if len(distances) else 0.0
        column[~(np.abs(column - median) <= reach)] = np.nan
    return inliers


def scaling_of(features: np.ndarray) -> list[np.ndarray]:
    """The mean and inverse spread of each feature (the last axis), without NaN and outliers.

    A feature that does not vary gets an inverse of 0, which switches it off.
    """
    inliers = _without_outliers(features.reshape(-1, features.shape[-1]))
    counts = np.maximum((~np.isnan(inliers)).sum(0), 1)
    mean = np.nansum(inliers, 0) / counts
    distances = np.nan_to_num(np.abs(inliers - mean), copy=False)
    # The second term keeps the rare values of a sparse column from seeming outliers later.
    spread = np.maximum(
        np.sqrt((distances**2).sum(0) / counts), 1.5 * distances.max(0) / OUTLIER_LIMIT
    )
    varies = spread > np.maximum(1e-6 * np.abs(mean), 1e-30)
    inverse = np.divide(1, spread, np.zeros_like(spread), where=varies)
    return [mean.astype(np.float32), inverse.astype(np.float32)]


def standardize(
    features: Array,
    scaling: Sequence[Array],
    outlier_limit: float = OUTLIER_LIMIT,
    ops: ModuleType = np,
) -> Array:
    """Standard scores within ±5. A cell that is NaN or an outlier becomes 0, the mean.

    `ops` is NumPy or, inside a layer, `keras.ops`.
    """
    mean, inverse = scaling
    with np.errstate(over="ignore", invalid="ignore"):
        scores = (features - mean) * inverse
    return ops.where(ops.abs(scores) <= outlier_limit, ops.clip(scores, -CLIP, CLIP), 0.0)
