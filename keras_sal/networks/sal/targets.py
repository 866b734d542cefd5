"""Labels as the numbers that selection adjusts for, for any number of outputs."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import keras
import numpy as np
import tensorflow as tf

from keras_zoo_core.tensors import Nest, Tensor

# Each array of labels, with the shape of one row of its output.
Pairs: TypeAlias = list[tuple[Tensor, tuple[int, ...]]]


def paired(y: Nest, outputs: Nest, names: Sequence[str] | None) -> Pairs:
    """Labels matched to the outputs as Keras does."""
    shapes = [tuple(output.shape[1:]) for output in keras.tree.flatten(outputs)]
    if isinstance(y, Mapping):
        keys = sorted(outputs) if isinstance(outputs, Mapping) else names or ()
        if y.keys() <= set(keys):
            return [(y[key], shape) for key, shape in zip(keys, shapes, strict=True) if key in y]
    labels = keras.tree.flatten(y)
    if len(labels) != len(shapes):
        raise ValueError(
            f"`y` must hold labels for each of the head's {len(shapes)} outputs. Received: "
            f"{list(y) if isinstance(y, Mapping) else len(labels)}. Pass a list or a dict."
        )
    return list(zip(labels, shapes, strict=True))


def _holds_class_numbers(labels: Tensor, shape: tuple[int, ...]) -> bool:
    own = tuple(labels.shape[1:])
    return bool(shape) and shape[-1] > 1 and own in (shape[:-1], (*shape[:-1], 1))


def label_matrix(pairs: Pairs) -> Tensor:
    """(rows, columns): class numbers one-hot, and a sequence of labels as its mean."""
    columns = []
    for labels, shape in pairs:
        if _holds_class_numbers(labels, shape):
            labels = tf.one_hot(tf.cast(labels, "int32"), shape[-1])
        width = shape[-1] if shape else 1
        steps = tf.reshape(tf.cast(labels, "float32"), (tf.shape(labels)[0], -1, width))
        columns.append(tf.reduce_mean(steps, axis=1))
    return tf.concat(columns, axis=1)


def require_fitting_labels(pairs: Pairs, loss: object) -> None:
    for labels, shape in pairs:
        if _holds_class_numbers(labels, shape):
            if len(others := np.setdiff1d(labels, np.arange(shape[-1]))):
                raise ValueError(
                    f"`y` must hold class numbers from 0 to {shape[-1] - 1}, one for each of the "
                    f"head's outputs. Received: {others[:3].tolist()}. Renumber the classes."
                )
        elif math.prod(labels.shape[1:]) != math.prod(shape):
            raise ValueError(
                f"`y` must have one value for each row, or one for each output. Received: shape "
                f"{labels.shape} for outputs {shape}."
            )
        elif _are_crossentropies(loss) and not 0 <= labels.min() <= labels.max() <= 1:
            raise ValueError(
                f"`y` must lie between 0 and 1 for a cross-entropy. Received: {labels.min()} to "
                f"{labels.max()}. Recode the labels, for example with `y > 0`."
            )


def _are_crossentropies(losses: object) -> bool:
    def name_of(loss: object) -> str:
        found = keras.losses.get(loss)
        return found.name if isinstance(found, keras.Loss) else getattr(found, "__name__", "")

    return all("crossentropy" in name_of(loss) for loss in keras.tree.flatten(losses))
