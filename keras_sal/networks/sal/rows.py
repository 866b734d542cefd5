"""Training data for `SALModel`, checked and in one form whether it came as arrays or tf.data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sal.data.speakers import require_speakers, speaker_codes
from keras_zoo_core.checks import require_finite, require_same_length
from keras_zoo_core.training.arguments import as_batch, as_dataset, map_batches, take_rows

Batch = dict[str, Any]

_ROWS_PER_BATCH = 128


@dataclass(frozen=True)
class Rows:
    """`data` is a dict of arrays or a dataset of such dicts: x, y, speaker and perhaps weight.

    A speaker is a position in `speakers`. With the key "masks", x holds g(X) instead of X.
    """

    data: Any
    count: int
    speakers: np.ndarray
    batch_size: int | None = None  # a dataset's own
    steps: int = -1  # how many batches of an endless dataset count as all of it

    @property
    def is_streamed(self) -> bool:
        return isinstance(self.data, tf.data.Dataset)

    @property
    def input_spec(self) -> Any:
        if self.is_streamed:
            return self.data.element_spec["x"]
        return keras.tree.map_structure(
            lambda array: tf.TensorSpec((None, *array.shape[1:]), array.dtype), self.data["x"]
        )

    def batches(self) -> Iterator[Batch]:
        if self.is_streamed:
            yield from self.data.take(self.steps).as_numpy_iterator()
            return
        for start in range(0, self.count, _ROWS_PER_BATCH):
            yield take_rows(self.data, slice(start, start + _ROWS_PER_BATCH))

    def subset(self, rows: np.ndarray) -> "Rows":
        return replace(self, data=take_rows(self.data, rows), count=len(rows))


def row_weights(batch: Batch) -> Any:
    """One weight for each row: the mean of its weights, if it has one for each output or step."""
    rows = tf.shape(batch["speaker"])[0]
    parts = keras.tree.flatten(batch.get("weight", tf.ones([rows])))
    means = [tf.reduce_mean(tf.reshape(tf.cast(p, "float32"), (rows, -1)), axis=1) for p in parts]
    return tf.add_n(means) / len(means)


def _as_arrays(x: Any) -> Any:
    """A dict, or a list of arrays, is several arrays. Anything else is one."""
    if isinstance(x, Mapping):
        return {name: _as_arrays(value) for name, value in x.items()}
    if isinstance(x, list | tuple) and x and all(np.ndim(v) and hasattr(v, "shape") for v in x):
        return tuple(_as_arrays(value) for value in x)
    array = np.atleast_1d(x)
    return array.astype(object) if array.dtype.kind == "U" else array


def _named(values: Any, name: str) -> dict[str, np.ndarray]:
    leaves = keras.tree.flatten_with_path(values)
    return {name + "".join(f"[{key!r}]" for key in path): leaf for path, leaf in leaves}


def _checked(batch: Batch, prefix: str = "") -> int:
    """Refuse non-finite values and unequal lengths; return the number of rows."""
    inputs, labels = _named(batch["x"], f"{prefix}x"), _named(batch["y"], f"{prefix}y")
    weights = _named(batch.get("weight", ()), f"{prefix}sample_weight")
    require_same_length(**inputs, **labels, **weights, groups=batch.get("speaker"))
    for name, array in labels.items():
        if array.dtype.kind not in "biuf":
            raise ValueError(
                f"`{name}` must hold numbers. Received: {array[:3].tolist()}. Number the "
                "classes from 0, or use SentimentClassifier, which takes any labels."
            )
    for name, array in (inputs | labels | weights).items():
        require_finite(array, name)
    for name, array in weights.items():
        if (array < 0).any():
            raise ValueError(f"`{name}` must be 0 or more. Received: {array.min()}.")
    return len(next(iter(labels.values())))


def _from_arrays(x: Any, y: Any, groups: Any, weights: Any, prefix: str) -> Rows:
    if y is None:
        raise ValueError(f"`{prefix}y` must hold each row's label. Received: None.")
    data = {key: _as_arrays(part) for key, part in as_batch(x, y, weights).items()}
    data["y"] = keras.tree.map_structure(
        lambda labels: labels.astype("float32") if labels.dtype == bool else labels, data["y"]
    )
    if weights is not None:
        data["weight"] = keras.tree.map_structure(np.float32, data["weight"])
    speakers = np.array([], object)
    if not prefix:
        data["speaker"], speakers = speaker_codes(groups)
    return Rows(data, _checked(data, prefix), speakers)


def _are_weights(values: Any) -> bool:
    """Floats and booleans are weights. Whole numbers and texts name speakers."""
    if isinstance(values, tf.TensorSpec | tf.Tensor):
        return bool(values.dtype.is_floating or values.dtype.is_bool)
    parts = keras.tree.flatten(values if isinstance(values, Mapping) else _as_arrays(values))
    return len(parts) > 1 or isinstance(values, Mapping) or parts[0].dtype.kind in "fb"


def without_speakers(*parts: Any) -> tuple:
    """From (x, y[, speaker][, weight]), the (x, y[, weight]) that Keras takes."""
    if len(parts) == 3 and parts[2] is not None:
        third = parts[2]
        is_several = isinstance(third, tuple) and third and tf.is_tensor(third[0])
        return parts if is_several or _are_weights(third) else parts[:2]
    return (*parts[:2], *parts[3:])


def _from_dataset(dataset: tf.data.Dataset, prefix: str, steps: int | None) -> Rows:
    spec = dataset.element_spec
    sizes = (2, 3, 4) if prefix else (3, 4)
    is_batched = all(leaf.shape.rank != 0 for leaf in tf.nest.flatten(spec))
    is_known = isinstance(spec, tuple) and len(spec) in sizes and is_batched
    if not is_known or (not prefix and len(spec) == 3 and _are_weights(spec[2])):
        raise ValueError(
            f"A dataset as `{prefix}x` must yield batches (x, y, speaker) or (x, y, speaker, "
            f"weight), with whole numbers or texts for speakers. Received: {spec}. Map it to that "
            "form, then call .batch()."
        )
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY and not steps:
        raise ValueError(
            f"`{prefix}x` must end. Received: an endless dataset. Drop .repeat(), or give the "
            "number of steps that covers the data once."
        )
    steps = steps if steps and dataset.cardinality() < 0 else -1

    def as_dict(*parts: Any) -> Batch:
        batch = as_batch(*without_speakers(*parts))
        if not prefix:
            names = parts[2] if parts[2].dtype == tf.string else tf.strings.as_string(parts[2])
            batch["speaker"] = tf.reshape(names, [-1])
        return batch

    dataset = map_batches(dataset, as_dict)
    seen: set[bytes] = set()
    count = batch_size = 0
    for batch in dataset.take(steps).as_numpy_iterator():
        size = _checked(batch, prefix)
        count, batch_size = count + size, max(batch_size, size)
        seen.update(batch.get("speaker", ()))
    names = sorted(seen)
    if names:
        codes = tf.lookup.KeyValueTensorInitializer(names, tf.range(len(names)))
        lookup = tf.lookup.StaticHashTable(codes, -1).lookup
        dataset = map_batches(dataset, lambda batch: batch | {"speaker": lookup(batch["speaker"])})
    speakers = np.array([name.decode() for name in names], object)
    return Rows(dataset, count, speakers, batch_size, steps)


def as_rows(
    x: Any,
    y: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    steps: int | None = None,
    prefix: str = "",
) -> Rows:
    """Check everything before any training. Rows named by a `prefix` need no speakers."""
    x = as_dataset(x)
    if not isinstance(x, tf.data.Dataset):
        rows = _from_arrays(x, y, groups, sample_weight, prefix)
    elif y is None and groups is None and sample_weight is None:
        rows = _from_dataset(x, prefix, steps)
    else:
        raise ValueError(
            "`y`, `groups` and `sample_weight` must be None when `x` is a dataset, whose order "
            "may change. Received: one of them. Let the dataset yield (x, y, speaker)."
        )
    if not rows.count:
        raise ValueError(f"`{prefix}x` must have rows. Received: 0 rows.")
    return rows


def _require_plain_third(third: Any, groups: np.ndarray) -> None:
    """Refuse numbers whose type says one thing and the training rows' speakers another."""
    kind = np.asarray(tf.nest.flatten(third)[0]).dtype.kind
    if kind == groups.dtype.kind == "f" or (kind in "iu" and groups.dtype.kind not in "iu"):
        raise ValueError(
            "The third part of `validation_data` could be speakers or weights. Pass (x, y), or "
            "(x, y, speakers, weights)."
        )


def validation_rows(data: Any, groups: Any, steps: int | None = None) -> Rows | None:
    """From a dataset, or a tuple (x, y[, speaker][, sample_weight])."""
    if data is None:
        return None
    if isinstance(data, list | tuple) and len(data) == 3 and groups is not None:
        _require_plain_third(data[2], np.asarray(groups))
    parts = without_speakers(*data) if isinstance(data, list | tuple) else (data,)
    x, y, weights = (*parts, None, None)[:3]
    return as_rows(x, y, None, weights, steps, prefix="validation_data ")


def hold_out_speakers(rows: Rows, share: float) -> tuple[Rows, Rows]:
    """The rows to train on, and those of the last speakers: as near `share` of all as can be."""
    if rows.is_streamed or not 0 < share < 1:
        raise ValueError(
            f"`validation_split` must lie between 0 and 1, and needs arrays. Received: {share}"
            f"{' with a dataset' if rows.is_streamed else ''}. Or pass `validation_data`."
        )
    require_speakers(rows.speakers, at_least=3)
    codes = rows.data["speaker"]
    _, from_end, sizes = np.unique(codes[::-1], return_index=True, return_counts=True)
    last_first = np.argsort(from_end)[:-2]
    count = 1 + np.abs(sizes[last_first].cumsum() - share * rows.count).argmin()
    is_held_out = np.isin(codes, last_first[:count])
    return rows.subset(np.flatnonzero(~is_held_out)), rows.subset(np.flatnonzero(is_held_out))
