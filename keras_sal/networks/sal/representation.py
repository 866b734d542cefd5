"""g with its weights held still: computed once, summarised by speaker, and given noise."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sal.networks.sal.closed_form import SpeakerStatistics
from keras_sal.networks.sal.rows import Batch, Rows, row_weights
from keras_sal.networks.sal.targets import label_matrix, paired
from keras_zoo_core.layers.masks import mask_of, with_mask
from keras_zoo_core.training import sum_across_workers, worker_position

# The tensors that g gives, in a flat tuple, and the masks of those that have one, by position.
Features = tuple[tuple[Any, ...], dict[int, Any]]


class FrozenRepresentation:
    """The g of a built `SALModel`, for rows like `rows`.

    A speaker's effect has the shape of a row of g(X), with one exception. A sequence that is
    masked or of any length has one effect for all of its steps, found from their mean.
    """

    def __init__(self, model: Any, rows: Rows, sample: Any) -> None:
        self.model = model
        self._structure, self.outputs = self._tapped(sample)
        self._compiled = tf.function(self._compute, autograph=False)
        self._input_spec = rows.input_spec
        paths, tensors = zip(*keras.tree.flatten_with_path(self._structure), strict=True)
        self.dtypes = [tensor.dtype for tensor in tensors]
        self.keys = [path[0] if path else 0 for path in paths]
        self.cut = self._cut_positions(model.branches)
        specs = tf.nest.flatten(self._input_spec)
        self._varies = any(None in spec.shape[1:] for spec in specs)
        known = self._traced().structured_outputs[0] if self._varies else tensors
        self.shapes = [_effect_shape(tensors[i], None in known[i].shape[1:-1]) for i in self.cut]
        self.widths = [math.prod(shape) for shape in self.shapes]
        self._row_bytes = 4 * sum(math.prod(tensor.shape[1:]) for tensor in tensors)

    def _cut_positions(self, branches: Any) -> list[int]:
        cut = [i for i, key in enumerate(self.keys) if branches is None or key in branches]
        if not cut or not set(branches or ()) <= set(self.keys):
            raise ValueError(
                f"`branches` must name outputs of the representation, which are {self.keys}. "
                f"Received: {branches}."
            )
        if wrong := [self.dtypes[i].name for i in cut if not self.dtypes[i].is_floating]:
            raise ValueError(
                f"`representation` must give floats to add noise to. Received: {wrong[0]}. End it "
                "after the Embedding, or name its other outputs in `branches`."
            )
        return cut

    def _tapped(self, x: Any) -> tuple[Any, Any]:
        """What g gives during the model's own call, and the model's outputs."""
        seen = []

        def record(g: keras.Layer, *arguments: Any, **options: Any) -> Any:
            seen.append(g(*arguments, **options))
            return seen[-1]

        with self.model.standing_in(record):
            outputs = self.model(x, training=False)
        if len(seen) != 1:
            raise ValueError(
                f"`call` must run `self.representation` once. It ran {len(seen)} times."
            )
        return seen[0], outputs

    def _compute(self, x: Any) -> Features:
        return take_apart(self._tapped(x)[0])

    def _traced(self) -> Any:
        return self._compiled.get_concrete_function(self._input_spec)

    def of(self, batch: Batch) -> Features:
        if "masks" in batch:
            return batch["x"], batch["masks"]
        return self._traced()(batch["x"]) if tf.executing_eagerly() else self._compute(batch["x"])

    def cache(self, rows: Rows, max_bytes: int) -> Rows:
        """Replace X by g(X), if that fits in `max_bytes` and the rows have one shape."""
        if self._varies or rows.steps > 0 or rows.count * self._row_bytes > max_bytes:
            return rows
        compute = self._compiled.get_concrete_function(rows.input_spec)
        batches = [
            b | dict(zip(("x", "masks"), compute(b["x"]), strict=True)) for b in rows.batches()
        ]
        data = tf.nest.map_structure(lambda *parts: np.concatenate(parts), *batches)
        return replace(rows, data=data)

    def matrix(self, features: Features) -> Any:
        """What selection explains by the speaker, as (rows, sum of `widths`)."""
        (tensors, masks), columns = features, []
        for position, shape, width in zip(self.cut, self.shapes, self.widths, strict=True):
            values = tf.cast(tensors[position], "float32")
            if shape != tuple(values.shape[1:]):
                steps = tuple(range(1, len(shape)))
                counted = tf.cast(masks.get(position, tf.ones_like(values[..., 0])), "float32")
                total = tf.reduce_sum(values * counted[..., None], steps)
                values = tf.math.divide_no_nan(total, tf.reduce_sum(counted, steps)[:, None])
            columns.append(tf.reshape(values, (-1, width)))
        return tf.concat(columns, axis=1)

    def labels(self, batch: Batch) -> Any:
        return label_matrix(self.label_pairs(batch))

    def label_pairs(self, batch: Batch) -> list[tuple[Any, tuple[int, ...]]]:
        return paired(batch["y"], self.outputs, self.model.output_names or ())

    def split(self, matrix: Any) -> Iterator[Any]:
        """The opposite of `matrix`: a tensor for each branch that is cut."""
        for part, shape in zip(tf.split(matrix, self.widths, axis=1), self.shapes, strict=True):
            yield tf.reshape(part, (-1, *shape))

    def restored(self, features: Features, offsets: Any = None) -> Any:
        """g(X) as f takes it, masks and all, with `offsets` added to the branches that are cut."""
        tensors, masks = features
        tensors = tuple(tf.cast(t, dtype) for t, dtype in zip(tensors, self.dtypes, strict=True))
        added = {} if offsets is None else dict(zip(self.cut, self.split(offsets), strict=True))
        parts = [
            with_mask(t + tf.cast(added[i], t.dtype) if i in added else t, masks.get(i))
            for i, t in enumerate(tensors)
        ]
        return keras.tree.pack_sequence_as(self._structure, parts)

    def statistics(self, rows: Rows) -> SpeakerStatistics:
        """One pass over the rows. Workers take turns at the batches and add up their sums."""
        strategy = self.model.training_strategy
        columns = self.labels(next(rows.batches())).shape[1]
        totals = SpeakerStatistics(len(rows.speakers), sum(self.widths), columns)
        worker, workers = worker_position(strategy)
        for index, batch in enumerate(rows.batches()):
            if index % workers == worker:
                features, labels = self.matrix(self.of(batch)), self.labels(batch)
                parts = (features, labels, batch["speaker"], row_weights(batch))
                totals.update(*(np.asarray(part)[batch["speaker"] >= 0] for part in parts))
        for name, sums in vars(totals).items():
            setattr(totals, name, sum_across_workers(sums, strategy))
        return totals


def take_apart(outputs: Any) -> Features:
    tensors = tuple(keras.tree.flatten(outputs))
    masks = dict(enumerate(map(mask_of, tensors)))
    return tensors, {position: mask for position, mask in masks.items() if mask is not None}


def _effect_shape(tensor: Any, has_any_length: bool) -> tuple[int, ...]:
    shape = tuple(tensor.shape[1:])
    is_sequence = has_any_length or mask_of(tensor) is not None
    return (*[1] * (len(shape) - 1), shape[-1]) if is_sequence and shape else shape
