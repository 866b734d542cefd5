"""Training data for `SALModel`, checked and in one form whether it came as arrays or tf.data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from sklearn.model_selection import GroupShuffleSplit

from keras_sal.data.speakers import require_speakers, speaker_codes
from keras_zoo_core.checks import require_finite, require_same_length

Batch = dict[str, Any]

_ROWS_PER_BATCH = 128


@dataclass(frozen=True)
class Rows:
    """`data` is a dict of arrays or a dataset of such dicts: x, y, weight and speaker.

    A speaker is a position in `speakers`. When `represented`, x holds g(X) instead of X.
    """

    data: Any
    count: int
    speakers: np.ndarray
    batch_size: int | None = None  # a dataset's own
    represented: bool = False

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
            yield from self.data.as_numpy_iterator()
            return
        for start in range(0, self.count, _ROWS_PER_BATCH):
            yield take(self.data, slice(start, start + _ROWS_PER_BATCH))

    def subset(self, rows: np.ndarray) -> "Rows":
        return replace(self, data=take(self.data, rows), count=len(rows))


def take(arrays: Any, rows: Any) -> Any:
    return keras.tree.map_structure(lambda array: array[rows], arrays)


def _as_arrays(x: Any) -> Any:
    """A dict, or a list of arrays, is several inputs. Anything else is one."""
    if isinstance(x, dict):
        return {name: _as_arrays(value) for name, value in x.items()}
    if isinstance(x, list | tuple) and x and all(np.ndim(v) and hasattr(v, "shape") for v in x):
        return tuple(_as_arrays(value) for value in x)
    array = np.atleast_1d(x)
    return array.astype(object) if array.dtype.kind == "U" else array


def _checked(batch: Batch, prefix: str = "") -> int:
    """Refuse non-finite values and unequal lengths; return the number of rows."""
    leaves = keras.tree.flatten_with_path(batch["x"])
    named = {prefix + "x" + "".join(f"[{key!r}]" for key in path): leaf for path, leaf in leaves}
    named |= {f"{prefix}y": batch["y"], f"{prefix}sample_weight": batch["weight"]}
    require_same_length(**named, groups=batch.get("speaker"))
    if batch["y"].dtype.kind not in "biuf":
        raise ValueError(
            f"`{prefix}y` must hold numbers. Received: {batch['y'][:3].tolist()}. Number the "
            "classes from 0, or use SentimentClassifier, which takes any labels."
        )
    for name, array in named.items():
        require_finite(array, name)
    if (batch["weight"] < 0).any():
        raise ValueError(f"`sample_weight` must be 0 or more. Received: {batch['weight'].min()}.")
    return len(batch["y"])


def _from_arrays(x: Any, y: Any, groups: Any, weights: Any, prefix: str) -> Rows:
    if y is None:
        raise ValueError(f"`{prefix}y` must hold each row's label. Received: None.")
    x, y = _as_arrays(x), np.atleast_1d(y)
    data = {"x": x, "y": y.astype("float32") if y.dtype == bool else y}
    data["weight"] = np.ravel(np.ones(len(y)) if weights is None else weights).astype("float32")
    speakers = np.array([], object)
    if not prefix:
        data["speaker"], speakers = speaker_codes(groups)
    return Rows(data, _checked(data, prefix), speakers)


def _from_dataset(dataset: tf.data.Dataset, prefix: str) -> Rows:
    spec = dataset.element_spec
    sizes = (2, 3, 4) if prefix else (3, 4)
    is_batched = all(leaf.shape.rank != 0 for leaf in tf.nest.flatten(spec))
    if not (isinstance(spec, tuple) and len(spec) in sizes and is_batched):
        raise ValueError(
            f"A dataset as `{prefix}x` must yield batches (x, y, speaker) or (x, y, speaker, "
            f"weight). Received: {spec}. Map it to that form, then call .batch()."
        )
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise ValueError(f"`{prefix}x` must end. Received: an endless dataset. Drop .repeat().")

    def as_dict(x: Any, y: Any, speaker: Any = None, weight: Any = None) -> Batch:
        weight = tf.ones(tf.shape(y)[:1]) if weight is None else tf.cast(weight, "float32")
        batch = {"x": x, "y": y, "weight": tf.reshape(weight, [-1])}
        if not prefix:
            is_text = speaker.dtype == tf.string
            names = speaker if is_text else tf.strings.as_string(speaker)
            batch["speaker"] = tf.reshape(names, [-1])
        return batch

    dataset = dataset.map(tf.autograph.experimental.do_not_convert(as_dict))
    seen: set[bytes] = set()
    count = batch_size = 0
    for batch in dataset.as_numpy_iterator():
        size = _checked(batch, prefix)
        count, batch_size = count + size, max(batch_size, size)
        seen.update(batch.get("speaker", ()))
    names = sorted(seen)
    if names:
        codes = tf.lookup.KeyValueTensorInitializer(names, tf.range(len(names)))
        lookup = tf.lookup.StaticHashTable(codes, -1).lookup
        dataset = dataset.map(
            tf.autograph.experimental.do_not_convert(
                lambda batch: batch | {"speaker": lookup(batch["speaker"])}
            )
        )
    return Rows(dataset, count, np.array([name.decode() for name in names], object), batch_size)


def as_rows(
    x: Any, y: Any = None, groups: Any = None, sample_weight: Any = None, prefix: str = ""
) -> Rows:
    """Check everything before any training. Rows named by a `prefix` need no speakers."""
    if not isinstance(x, tf.data.Dataset):
        rows = _from_arrays(x, y, groups, sample_weight, prefix)
    elif y is None and groups is None and sample_weight is None:
        rows = _from_dataset(x, prefix)
    else:
        raise ValueError(
            "`y`, `groups` and `sample_weight` must be None when `x` is a dataset, whose order "
            "may change. Received: one of them. Let the dataset yield (x, y, speaker)."
        )
    if not rows.count:
        raise ValueError(f"`{prefix}x` must have rows. Received: 0 rows.")
    return rows


def validation_rows(data: Any) -> Rows | None:
    """From a dataset, or a tuple (x, y) or (x, y, sample_weight)."""
    if data is None:
        return None
    x, y, weights = (
        (data, None, None)
        if isinstance(data, tf.data.Dataset)
        else keras.utils.unpack_x_y_sample_weight(data)
    )
    return as_rows(x, y, None, weights, prefix="validation_data ")


def hold_out_speakers(rows: Rows, share: float, seed: int) -> tuple[Rows, Rows]:
    """The rows to train on, and those of a random `share` of the speakers."""
    if rows.is_streamed or not 0 < share < 1:
        raise ValueError(
            f"`validation_split` must lie between 0 and 1, and needs arrays. Received: {share}"
            f"{' with a dataset' if rows.is_streamed else ''}. Or pass `validation_data`."
        )
    require_speakers(rows.speakers, at_least=3)
    codes = rows.data["speaker"]
    splitter = GroupShuffleSplit(1, test_size=share, random_state=seed)
    kept, held_out = next(splitter.split(codes, groups=codes))
    return rows.subset(kept), rows.subset(held_out)
