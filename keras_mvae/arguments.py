"""Checks of the labels, rows and counts that `Review` and `evaluate` take."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike


def as_yes_or_no(labels: object, name: str) -> np.ndarray:
    """Return `labels` as booleans. -1 is a no, as `predict` writes it."""
    values = list(labels) if np.iterable(labels) and not isinstance(labels, str) else [labels]
    for value in values:
        if not isinstance(value, int | float | np.number | np.bool_) or value not in (1, 0, -1):
            raise ValueError(
                f"`{name}` must be True or 1 for a text of interest, and False, 0 or -1 for "
                f'another. Received: {value!r}. Compare words first, as in `labels == "yes"`.'
            )
    return np.array(values, float) > 0


def as_rows(rows: ArrayLike, count: int) -> np.ndarray:
    """Return one or several positions in a pile of `count` rows as an array."""
    values = np.atleast_1d(rows)
    if values.ndim != 1 or (values.size and values.dtype.kind not in "iu"):
        raise ValueError(
            f"`rows` must be row numbers. Received: values of type {values.dtype} and shape "
            f"{values.shape}. For a mask, pass `np.flatnonzero(mask)`."
        )
    if outside := [row for row in values.tolist() if not 0 <= row < count]:
        raise ValueError(
            f"`rows` must be positions in the pile, from 0 to {count - 1}. Received: {outside[0]}."
        )
    return values.astype(np.int64)


def as_mask(among: ArrayLike, count: int) -> np.ndarray:
    mask = np.asarray(among)
    if mask.dtype != bool or mask.shape != (count,):
        raise ValueError(
            f"`among` must be True or False for each of the pile's {count} rows. Received: values "
            f"of type {mask.dtype} and shape {mask.shape}."
        )
    return mask


def require_count(value: object, name: str, minimum: int = 1) -> None:
    """Refuse anything but a whole number of at least `minimum`."""
    if not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(
            f"`{name}` must be a whole number of at least {minimum}. Received: {value!r}."
        )
