"""Speaker ids: their checks, and splits that keep each speaker on one side."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.model_selection import GroupKFold

Split = tuple[np.ndarray, np.ndarray]


def as_column(values: ArrayLike, name: str) -> np.ndarray:
    """One value for each row, none missing. Shapes (n,) and (n, 1) mean the same."""
    column = np.asarray(values)
    if column.dtype.kind in "US":  # NumPy would spell a missing value "nan"
        column = np.asarray(values, dtype=object)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        received = "None" if values is None else f"shape {column.shape}"
        raise ValueError(
            f"`{name}` must hold one value for each row. Received: {received}. "
            "Pass a list, an array or a table's column."
        )
    if (missing := pd.isna(column)).any():
        raise ValueError(
            f"`{name}` must have no missing values. Received: {missing.sum()}, the first in row "
            f"{missing.argmax()}. Fill them in or drop those rows."
        )
    return column


def speaker_codes(groups: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Number the speakers. Returns each row's number, and the sorted ids as strings."""
    codes, ids = pd.factorize(as_column(groups, "groups"))
    names = [name.decode() if isinstance(name, bytes) else str(name) for name in ids]
    speakers, order = np.unique(np.array(names, dtype=object), return_inverse=True)
    return order[codes].astype(np.int32), speakers


def require_speakers(speakers: np.ndarray, at_least: int = 2) -> None:
    if len(speakers) < at_least:
        raise ValueError(
            f"`groups` must name at least {at_least} speakers, to tell what they say from who "
            f"they are. Received: {len(speakers)} ({', '.join(speakers)}). Add rows from other "
            "speakers."
        )


def speaker_folds(codes: np.ndarray, folds: int = 5, seed: int | None = None) -> list[Split]:
    """(training rows, held-out rows) for each fold; fewer folds if there are fewer speakers."""
    splitter = GroupKFold(min(folds, len(np.unique(codes))), shuffle=True, random_state=seed)
    return list(splitter.split(codes, groups=codes))


def clear_gain(gain: np.ndarray, codes: np.ndarray, standard_errors: float = 1.0) -> bool:
    """Whether a gain for each row is positive by more than its variation between speakers."""
    speakers = len(np.unique(codes))
    deviations = np.bincount(codes, gain - gain.mean())
    error = np.sqrt((deviations**2).sum() * speakers / max(speakers - 1, 1))
    return bool(gain.sum() > standard_errors * error + 1e-9)


def folds_of_rows(folds: list[Split], chosen: np.ndarray) -> list[Split]:
    """The same folds for the rows where `chosen` is true, numbered among themselves."""
    position = np.cumsum(chosen) - 1
    return [(position[a[chosen[a]]], position[b[chosen[b]]]) for a, b in folds]


def balancing_weights(codes: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Row weights that give each speaker's classes the ratios that they have among all rows.

    Each speaker keeps their total weight, so one who has a single class is left as they are.
    """
    cells = sparse.coo_array((weights, (codes, classes))).toarray()
    wanted = cells.sum(0) * (cells > 0)
    wanted_share = wanted[codes, classes] / wanted.sum(1)[codes]
    return weights * wanted_share * cells.sum(1)[codes] / cells[codes, classes]
