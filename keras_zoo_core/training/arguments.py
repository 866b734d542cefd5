"""The data arguments of Keras's `fit`, brought into one form."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_zoo_core.training.feeds import count_rows


def checked_weights(weights: Any, rows: int, name: str) -> np.ndarray:
    weights = np.asarray(weights, keras.config.floatx())
    if weights.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"{name} must have shape ({rows},); received {weights.shape}. Give one weight a row."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise ValueError(
            f"{name} must be finite, not negative and not all zero; received values from "
            f"{weights.min()} to {weights.max()}. Correct them."
        )
    return weights.reshape(rows)


def as_dataset(x: Any) -> Any:
    """A `PyDataset` as a tf.data.Dataset; anything else as it is."""
    if isinstance(x, Iterator):
        raise ValueError(
            "The data is read more than once, so it cannot be a generator. Pass the generator's "
            "function to tf.data.Dataset.from_generator, or use a keras.utils.PyDataset."
        )
    if not isinstance(x, keras.utils.PyDataset):
        return x

    def batches() -> Iterator[Any]:
        x.on_epoch_begin()
        yield from map(keras.tree.lists_to_tuples, x)
        x.on_epoch_end()

    def spec(*leaves: Any) -> tf.TensorSpec:
        """As in Keras, an axis is free if it differs between the first two batches."""
        axes = zip(*(np.shape(leaf)[1:] for leaf in leaves), strict=True)
        shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]
        return tf.TensorSpec([None, *shape], tf.constant(leaves[0]).dtype)

    signature = keras.tree.map_structure(spec, *islice(batches(), 2))
    return tf.data.Dataset.from_generator(batches, output_signature=signature)


def as_batch(x: Any, y: Any = None, sample_weight: Any = None) -> dict[str, Any]:
    """The parts that are there, under the keys "x", "y" and "weight"."""
    parts = {"x": x, "y": y, "weight": sample_weight}
    return {key: part for key, part in parts.items() if part is not None}


def as_data(x: Any, y: Any = None, sample_weight: Any = None) -> Any:
    """One `as_batch` of whole arrays, or a dataset of them."""
    x = as_dataset(x)
    if not isinstance(x, tf.data.Dataset):
        return as_batch(x, _as_array(y), _as_array(sample_weight))
    if y is not None or sample_weight is not None:
        raise ValueError(
            "`y` and `sample_weight` must be None when `x` is a dataset, whose order may change. "
            "Received: one of them. Let the dataset yield them."
        )
    return map_batches(x, as_batch)


def map_batches(data: Any, function: Callable[..., Any]) -> Any:
    if isinstance(data, tf.data.Dataset):
        return data.map(tf.autograph.experimental.do_not_convert(function))
    return function(data)


def class_weights(labels: Any, class_weight: Mapping[int, float]) -> Any:
    """Each row's weight, from class numbers or one-hot labels. A class left out weighs 1."""
    if labels is None or keras.tree.is_nested(labels):
        raise ValueError(
            "`class_weight` needs one array of labels. Received: "
            f"{'none' if labels is None else 'several'}. Pass `sample_weight` instead."
        )
    labels = tf.cast(labels, "float32")
    if labels.shape.rank > 1:
        labels = labels[..., 0] if labels.shape[-1] == 1 else tf.argmax(labels, axis=-1)
    classes = tf.round(tf.cast(labels, "float32"))
    weights = tf.ones_like(classes)
    for label, weight in class_weight.items():
        weights = tf.where(classes == float(label), float(weight), weights)
    return weights


def split_off_last(data: Any, share: float) -> tuple[Any, Any]:
    """Keras's `validation_split`: the first rows, and the last `share` of them."""
    if isinstance(data, tf.data.Dataset):
        raise ValueError(
            "`validation_split` needs arrays. Received: a dataset. Pass `validation_data` instead."
        )
    rows = count_rows(data, "x")
    kept = math.floor(rows * (1 - share))
    if not 0 < kept < rows:
        raise ValueError(
            f"`validation_split` must leave rows on both sides. Received: {share} of {rows} rows."
        )
    return take_rows(data, slice(kept)), take_rows(data, slice(kept, None))


def take_rows(arrays: Any, rows: Any) -> Any:
    return tf.nest.map_structure(lambda array: array[rows], arrays)


def _as_array(values: Any) -> Any:
    """A plain list of numbers is one array, not many."""
    is_numbers = isinstance(values, list | tuple) and all(map(np.isscalar, values))
    return np.asarray(values) if is_numbers else values
