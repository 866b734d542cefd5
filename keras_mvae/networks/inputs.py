"""Dicts of modalities, in which NaN marks what is missing."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from keras_zoo_core.checks import require_finite, require_same_length
from keras_zoo_core.noise import replica_seed
from keras_zoo_core.tensors import Tensor
from keras_zoo_core.training.arguments import take_rows as take_rows


def is_missing(values: np.ndarray) -> np.ndarray:
    """Whether each row lacks the whole modality."""
    return np.isnan(values).all(axis=tuple(range(1, values.ndim)))


class Observed(NamedTuple):
    """A modality's values with 0 for NaN, and whether each cell is known."""

    values: Tensor
    is_known: Tensor


def observed(values: Tensor) -> Observed:
    values = tf.cast(values, "float32")
    is_known = tf.equal(values, values)  # false only for NaN
    return Observed(kept_or_zero(is_known, values), is_known)


def kept_or_zero(is_kept: Tensor, values: Tensor) -> Tensor:
    """`is_kept` is for each cell or each row. This `where` is faster than one that broadcasts."""
    return tf.compat.v1.where(is_kept, values, tf.zeros_like(values))


class ModalityDropout(keras.layers.Layer):
    """In training, hides each modality of each row with chance `rate`, but never a row's last."""

    def __init__(self, rate: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.built = True

    def call(self, present: Tensor, training: bool | None = False) -> Tensor:
        if not training:
            return present
        uniform = tf.random.stateless_uniform(tf.shape(present), replica_seed(self.seed_generator))
        draws = tf.where(present, uniform, -1.0)
        return present & ((draws >= self.rate) | (draws == tf.reduce_max(draws, 1, keepdims=True)))


def check_modalities(
    x: object, shapes: Mapping[str, tuple[int, ...]], argument: str, may_lack: bool = False
) -> dict[str, np.ndarray]:
    """Return the named modalities of `x` as float32 arrays, or say what is wrong with them.

    With `may_lack`, one that is left out becomes NaN, unless an unknown name hints at a typo.
    """
    given: Mapping[str, ArrayLike] = x if isinstance(x, Mapping) else {}
    arrays = {name: np.asarray(given[name], np.float32) for name in shapes if name in given}
    if len(arrays) < len(shapes) and not (may_lack and 0 < len(arrays) == len(given)):
        raise ValueError(
            f"`{argument}` must be a dict with the modalities {list(shapes)}. Received: "
            f"{list(given) or type(x).__name__}. Check the spelling, and fill a modality that is "
            "missing with NaN."
        )
    for name, values in arrays.items():
        label = f"{argument}[{name!r}]"
        if values.shape[1:] != shapes[name] or not len(values):
            raise ValueError(
                f"`{label}` must have the shape (rows, {', '.join(map(str, shapes[name]))}), with "
                f"at least one row. Received: {values.shape}. Pass the columns that the model was "
                "built for."
            )
        if np.isinf(values).any():
            require_finite(np.where(np.isnan(values), 0, values), label)
    require_same_length(**{f"{argument}[{name!r}]": values for name, values in arrays.items()})
    rows = len(next(iter(arrays.values()), ()))
    return {
        name: arrays[name] if name in arrays else np.full((rows, *shape), np.nan, np.float32)
        for name, shape in shapes.items()
    }
