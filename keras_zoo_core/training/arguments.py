"""The data arguments of Keras's `fit`, checked and brought into one form."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from numbers import Integral
from typing import TypeAlias, TypedDict, TypeVar

import keras
import numpy as np
import tensorflow as tf

from keras_zoo_core.checks import require_finite
from keras_zoo_core.tensors import Nest, Tensor


class Batch(TypedDict, total=False):
    """Some rows, or all of them. Only SAL has the last two parts."""

    x: Nest
    y: Nest
    weight: Nest
    speaker: Tensor
    masks: dict[int, Tensor]


Data: TypeAlias = Batch | tf.data.Dataset  # whole arrays, or a dataset of batches
Inputs: TypeAlias = Nest | tf.data.Dataset | keras.utils.PyDataset
Arrays = TypeVar("Arrays")


def as_batch(x: Nest, y: Nest | None = None, sample_weight: Nest | None = None) -> Batch:
    batch = Batch(x=x)
    if y is not None:
        batch["y"] = y
    if sample_weight is not None:
        batch["weight"] = sample_weight
    return batch


def as_data(
    x: Inputs, y: Nest | None = None, sample_weight: Nest | None = None, prefix: str = ""
) -> Data:
    """Messages name the arguments with `prefix` before them."""
    x = as_dataset(x)
    if isinstance(x, tf.data.Dataset):
        if y is not None or sample_weight is not None:
            raise ValueError(
                f"`{prefix}y` and `{prefix}sample_weight` must be None when `x` is a dataset, "
                "whose order may change. Received: one of them. Let the dataset yield them."
            )
        return map_batches(x, as_batch)
    batch = as_batch(*(None if part is None else as_arrays(part) for part in (x, y, sample_weight)))
    require_weights(batch, prefix)
    if sample_weight is not None and not any(map(np.any, tf.nest.flatten(batch["weight"]))):
        raise ValueError(f"`{prefix}sample_weight` must not be 0 in every row.")
    return batch


def as_arrays(values: Nest) -> Nest:
    """A dict, or a list of arrays or dicts, is several arrays. Anything else is one."""
    if isinstance(values, Mapping):
        return {name: as_arrays(part) for name, part in values.items()}
    if isinstance(values, list | tuple) and values and all(map(_holds_rows, values)):
        return getattr(values, "_make", tuple)(map(as_arrays, values))  # named tuples stay so
    if isinstance(values, tf.RaggedTensor):
        return values
    array = np.atleast_1d(np.asarray(values))
    if array.dtype.kind == "f":
        return array.astype(keras.config.floatx(), copy=False)
    return array.astype(object) if array.dtype.kind == "U" else array


def _holds_rows(part: Nest) -> bool:
    if isinstance(part, list | tuple):
        return bool(part) and all(map(_holds_rows, part))
    return isinstance(part, Mapping) or len(getattr(part, "shape", ())) > 0


def as_dataset(x: Inputs) -> Nest | tf.data.Dataset:
    """A `PyDataset` as a tf.data.Dataset; anything else as it is."""
    if isinstance(x, Iterator):
        raise ValueError(
            "The data is read more than once, so it cannot be a generator. Pass the generator's "
            "function to tf.data.Dataset.from_generator, or use a keras.utils.PyDataset."
        )
    if not isinstance(x, keras.utils.PyDataset):
        return x

    def batches() -> Iterator[Nest]:
        x.on_epoch_begin()
        yield from map(keras.tree.lists_to_tuples, x)
        x.on_epoch_end()

    def spec(*leaves: np.ndarray) -> tf.TensorSpec:
        """As in Keras, an axis is free if it differs between the first two batches."""
        axes = zip(*(np.shape(leaf)[1:] for leaf in leaves), strict=True)
        shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]
        return tf.TensorSpec([None, *shape], tf.constant(leaves[0]).dtype)

    signature = keras.tree.map_structure(spec, *islice(batches(), 2))
    return tf.data.Dataset.from_generator(batches, output_signature=signature)


def map_batches(data: Data, function: Callable[..., Batch | tuple[Nest, ...]]) -> Data:
    if isinstance(data, tf.data.Dataset):
        return data.map(tf.autograph.experimental.do_not_convert(function))
    return function(data)


def class_weights(labels: Nest | None, class_weight: Mapping[int, float]) -> Tensor:
    """Each row's weight, from class numbers or one-hot labels. A class left out weighs 1."""
    if labels is None or keras.tree.is_nested(labels):
        raise ValueError(
            "`class_weight` needs one array of labels. Received: "
            f"{'none' if labels is None else 'several'}. Pass `sample_weight` instead."
        )
    classes = tf.cast(labels, "float32")
    if classes.shape.rank > 1:
        classes = classes[..., 0] if classes.shape[-1] == 1 else tf.argmax(classes, axis=-1)
    classes = tf.round(tf.cast(classes, "float32"))
    weights = tf.ones_like(classes)
    for label, weight in class_weight.items():
        weights = tf.where(classes == float(label), float(weight), weights)
    return weights


def split_off_last(data: Data, share: float) -> tuple[Data, Data]:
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
    return take_rows(data, np.arange(kept)), take_rows(data, np.arange(kept, rows))


def take_rows(arrays: Arrays, rows: np.ndarray | slice) -> Arrays:
    """These rows of each array in a nest."""

    def take(leaf: np.ndarray | Tensor) -> np.ndarray | Tensor:
        return (
            tf.gather(leaf, rows) if isinstance(leaf, tf.Tensor | tf.RaggedTensor) else leaf[rows]
        )

    return tf.nest.map_structure(take, arrays)


def count_rows(data: Data, name: str) -> int:
    lengths = [leaf.shape[0] for leaf in tf.nest.flatten(data)]
    if len(set(lengths)) != 1 or not lengths[0]:
        raise ValueError(
            f"{name} must hold arrays with the same number of rows, at least one; "
            f"received lengths {lengths[:10]}. Pass arrays with a row for each example."
        )
    return lengths[0]


def require_weights(batch: Batch, prefix: str) -> None:
    for weights in tf.nest.flatten(batch.get("weight", ())):
        require_finite(weights, f"{prefix}sample_weight")
        if (weights < 0).any():
            raise ValueError(
                f"`{prefix}sample_weight` must be 0 or more. Received: {weights.min()}."
            )


def require_counts(minimum: int, **counts: object) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, Integral) and int(count) >= minimum):
            raise ValueError(
                f"`{name}` must be a whole number from {minimum} up. Received: {count!r}."
            )
