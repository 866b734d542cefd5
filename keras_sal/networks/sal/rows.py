"""Training data for `SALModel`, checked and in one form whether it came as arrays or tf.data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from keras_sal.data.speakers import require_speakers, speaker_codes
from keras_zoo_core.checks import require_finite, require_same_length
from keras_zoo_core.tensors import Nest, Tensor
from keras_zoo_core.training.arguments import (
    Batch,
    Data,
    Inputs,
    as_arrays,
    as_batch,
    as_data,
    as_dataset,
    map_batches,
    require_weights,
    take_rows,
)
from keras_zoo_core.training.feed import Feed

_ROWS_PER_BATCH = 128


@dataclass(frozen=True)
class Rows:
    """A "speaker" in `data` is a position in `speakers`. With "masks", "x" is g(X) and not X."""

    data: Data
    count: int
    speakers: np.ndarray
    batch_size: int | None = None  # a dataset's own
    steps: int | None = None  # how many batches of an endless dataset count as all of it

    @property
    def feed(self) -> Feed:
        return Feed(self.data, _ROWS_PER_BATCH, self.steps, "x")

    def batches(self) -> Iterator[Batch]:
        return (
            tf.nest.map_structure(np.asarray, b) for b in islice(self.feed.batches(), self.steps)
        )

    def subset(self, rows: np.ndarray) -> "Rows":
        return replace(self, data=take_rows(self.data, rows), count=len(rows))


def row_weights(batch: Batch) -> Tensor:
    """One weight for each row: the mean of its weights, if it has one for each output or step."""
    rows = tf.shape(batch["speaker"])[0]
    parts = keras.tree.flatten(batch.get("weight", tf.ones([rows])))
    means = [tf.reduce_mean(tf.reshape(tf.cast(p, "float32"), (rows, -1)), axis=1) for p in parts]
    return tf.add_n(means) / len(means)


def without_speakers(*parts: Nest) -> tuple[Nest, ...]:
    """From (x, y[, speaker][, weight]), the (x, y[, weight]) that Keras takes."""
    if len(parts) == 3 and parts[2] is not None and _are_weights(parts[2]):
        return parts
    return (*parts[:2], *parts[3:])


def as_rows(
    x: Inputs,
    y: Nest | None = None,
    groups: ArrayLike | None = None,
    sample_weight: Nest | None = None,
    steps: int | None = None,
    prefix: str = "",
) -> Rows:
    """Check everything before any training. Rows named by a `prefix` need no speakers."""
    x = as_dataset(x)
    if not isinstance(x, tf.data.Dataset):
        rows = _from_arrays(as_data(x, y, sample_weight, prefix), groups, prefix)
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


def validation_rows(data: Inputs, groups: ArrayLike | None, steps: int | None) -> Rows:
    """From a dataset, or a tuple (x, y[, speaker][, sample_weight])."""
    parts = data if isinstance(data, list | tuple) else (data,)
    if len(parts) == 3 and groups is not None:
        # Refuse numbers whose type says one thing and the training rows' speakers another.
        own, kind = (
            np.asarray(groups).dtype.kind,
            np.asarray(tf.nest.flatten(parts[2])[0]).dtype.kind,
        )
        if kind == own == "f" or (kind in "iu" and own not in "iu"):
            raise ValueError(
                "The third part of `validation_data` could be speakers or weights. Pass (x, y), "
                "or (x, y, speakers, weights)."
            )
    x, y, weights = (*without_speakers(*parts), None, None)[:3]
    return as_rows(x, y, None, weights, steps, prefix="validation_data ")


def hold_out_speakers(rows: Rows, share: float) -> tuple[Rows, Rows]:
    """The rows to train on, and those of the last speakers: as near `share` of all as can be."""
    is_streamed = isinstance(rows.data, tf.data.Dataset)
    if is_streamed or not 0 < share < 1:
        raise ValueError(
            f"`validation_split` must lie between 0 and 1, and needs arrays. Received: {share}"
            f"{' with a dataset' if is_streamed else ''}. Or pass `validation_data`."
        )
    require_speakers(rows.speakers, at_least=3)
    codes = rows.data["speaker"]
    _, from_end, sizes = np.unique(codes[::-1], return_index=True, return_counts=True)
    last_first = np.argsort(from_end)[:-2]
    count = 1 + np.abs(sizes[last_first].cumsum() - share * rows.count).argmin()
    is_held_out = np.isin(codes, last_first[:count])
    return rows.subset(np.flatnonzero(~is_held_out)), rows.subset(np.flatnonzero(is_held_out))


def _are_weights(values: Nest | tf.TensorSpec) -> bool:
    """Floats, booleans and several arrays are weights. Whole numbers and texts name speakers."""
    if not isinstance(values, tf.TensorSpec | tf.Tensor):
        values = as_arrays(values)
    if keras.tree.is_nested(values):
        return True
    return tf.as_dtype(values.dtype).is_floating or values.dtype == bool  # type: ignore[union-attr]


def _named(values: Nest, name: str) -> dict[str, np.ndarray]:
    leaves = keras.tree.flatten_with_path(values)
    return {name + "".join(f"[{key!r}]" for key in path): leaf for path, leaf in leaves}


def _checked(batch: Batch, prefix: str) -> int:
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
    for name, array in (inputs | labels).items():
        require_finite(array, name)
    require_weights(batch, prefix)
    return len(next(iter(labels.values())))


def _from_arrays(data: Batch, groups: ArrayLike | None, prefix: str) -> Rows:
    if "y" not in data:
        raise ValueError(f"`{prefix}y` must hold each row's label. Received: None.")
    data["y"] = keras.tree.map_structure(
        lambda labels: labels.astype("float32") if labels.dtype == bool else labels, data["y"]
    )
    speakers = np.array([], object)
    if not prefix:
        data["speaker"], speakers = speaker_codes(groups)  # type: ignore[arg-type]
    return Rows(data, _checked(data, prefix), speakers)


def _from_dataset(dataset: tf.data.Dataset, prefix: str, steps: int | None) -> Rows:
    spec = dataset.element_spec
    is_known = isinstance(spec, tuple) and (2 if prefix else 3) <= len(spec) <= 4
    if not is_known or (not prefix and len(spec) == 3 and _are_weights(spec[2])):
        raise ValueError(
            f"A dataset as `{prefix}x` must yield batches (x, y, speaker) or (x, y, speaker, "
            f"weight), with whole numbers or texts for speakers. Received: {spec}. Map it to that "
            "form, then call .batch()."
        )
    steps = steps if Feed(dataset, None, steps, f"`{prefix}x`").may_not_end else None

    def named_parts(*parts: Tensor) -> Batch:
        batch = as_batch(*without_speakers(*parts))
        if not prefix:
            names = parts[2] if parts[2].dtype == tf.string else tf.strings.as_string(parts[2])
            batch["speaker"] = tf.reshape(names, [-1])
        return batch

    dataset = map_batches(dataset, named_parts)
    seen: set[bytes] = set()
    sizes = [0]
    for batch in dataset.take(steps or -1).as_numpy_iterator():
        sizes.append(_checked(batch, prefix))
        seen.update(batch.get("speaker", ()))
    if names := sorted(seen):
        codes = tf.lookup.KeyValueTensorInitializer(names, tf.range(len(names)))
        lookup = tf.lookup.StaticHashTable(codes, -1).lookup
        dataset = map_batches(dataset, lambda batch: batch | {"speaker": lookup(batch["speaker"])})
    speakers = np.array([name.decode() for name in names], object)
    return Rows(dataset, sum(sizes), speakers, max(sizes), steps)
