"""Dicts of modalities, in which a row that is NaN throughout lacks that modality."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from keras_zoo_core.checks import require_finite, require_same_length
from keras_zoo_core.noise import replica_seed

Shape = tuple[int, ...]


def is_missing(values: np.ndarray) -> np.ndarray:
    return np.isnan(values).all(axis=tuple(range(1, values.ndim)))


def take_rows(modalities: Mapping[str, Any], rows: Any) -> dict[str, Any]:
    return {name: values[rows] for name, values in modalities.items()}


def is_present(values: Any) -> Any:
    """The opposite of `is_missing`, for tensors."""
    return ~tf.reduce_all(tf.math.is_nan(values), axis=tuple(range(1, values.ndim)))


def zero_other_rows(values: Any, kept: Any) -> Any:
    # This form of `where` copies whole rows, and is several times faster than one that broadcasts.
    return tf.compat.v1.where(kept, values, tf.zeros_like(values))


class ModalityDropout(keras.layers.Layer):
    """In training, hides each modality of each row with chance `rate`, but never a row's last."""

    def __init__(self, rate: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.built = True

    def call(self, present: Any, training: bool | None = False) -> Any:
        if not training:
            return present
        uniform = tf.random.stateless_uniform(ops.shape(present), replica_seed(self.seed_generator))
        draws = ops.where(present, uniform, -1.0)
        return present & ((draws >= self.rate) | (draws == ops.max(draws, axis=1, keepdims=True)))


def check_modalities(x: Any, shapes: Mapping[str, Shape], argument: str) -> dict[str, np.ndarray]:
    """Return the named modalities of `x` as float32 arrays, or say what is wrong with them."""
    if not isinstance(x, Mapping) or not set(shapes) <= set(x):
        received = list(x) if isinstance(x, Mapping) else type(x).__name__
        raise ValueError(
            f"`{argument}` must be a dict with the modalities {list(shapes)}. Received: "
            f"{received}. Fill a modality that is missing with NaN."
        )
    arrays = {name: np.asarray(x[name], np.float32) for name in shapes}
    for name, values in arrays.items():
        label = f"{argument}[{name!r}]"
        if values.shape[1:] != shapes[name] or not len(values):
            raise ValueError(
                f"`{label}` must have the shape (rows, {', '.join(map(str, shapes[name]))}), with "
                f"at least one row. Received: {values.shape}. Pass the columns that the model was "
                "built for."
            )
        if not np.isfinite(values).all():
            flat = values.reshape(len(values), -1)
            require_finite(np.where(is_missing(flat)[:, None], 0.0, flat), label)
    require_same_length(**{f"{argument}[{name!r}]": values for name, values in arrays.items()})
    return arrays
