"""Dicts of modalities, in which a row that is NaN throughout lacks that modality."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_zoo_core.checks import require_finite, require_same_length


def is_missing(values: np.ndarray) -> np.ndarray:
    return np.isnan(values).all(axis=1)


def take_rows(modalities: Mapping[str, Any], rows: Any) -> dict[str, Any]:
    return {name: values[rows] for name, values in modalities.items()}


def check_modalities(x: Any, widths: Mapping[str, int], argument: str) -> dict[str, np.ndarray]:
    """Return the named modalities of `x` as float32 arrays, or say what is wrong with them."""
    if not isinstance(x, Mapping) or not set(widths) <= set(x):
        received = list(x) if isinstance(x, Mapping) else type(x).__name__
        raise ValueError(
            f"`{argument}` must be a dict with the modalities {list(widths)}. Received: "
            f"{received}. Fill a modality that is missing with NaN."
        )
    arrays = {name: np.asarray(x[name], np.float32) for name in widths}
    for name, values in arrays.items():
        label = f"{argument}[{name!r}]"
        if values.shape[1:] != (widths[name],) or not len(values):
            raise ValueError(
                f"`{label}` must have the shape (rows, {widths[name]}), with at least one row. "
                f"Received: {values.shape}. Pass the columns that the model was built for."
            )
        if not np.isfinite(values).all():
            require_finite(np.where(is_missing(values)[:, None], 0.0, values), label)
    require_same_length(**{f"{argument}[{name!r}]": values for name, values in arrays.items()})
    return arrays
