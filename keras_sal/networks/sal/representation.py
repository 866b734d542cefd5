"""g with its weights held still: computed once, summarised by speaker, and given noise."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_sal.networks.sal.closed_form import SpeakerStatistics
from keras_sal.networks.sal.rows import Rows, row_weights
from keras_sal.networks.sal.targets import label_matrix, paired, require_fitting_labels
from keras_zoo_core.layers.masks import mask_of, with_mask
from keras_zoo_core.tensors import Nest, Tensor
from keras_zoo_core.training import sum_across_workers, worker_position
from keras_zoo_core.training.arguments import Batch, take_rows


class Features(NamedTuple):
    """The tensors that g gives, and the masks of those that have one, by position."""

    tensors: tuple[Tensor, ...]
    masks: dict[int, Tensor]


@dataclass(frozen=True)
class StandIn:
    """Answers to g's name, but a call of it gives `function(that call, not yet made)`."""

    owner: keras.Model
    original: keras.Layer
    function: Callable[[Callable[..., Nest]], Nest]

    def __call__(self, *arguments: Any, **options: Any) -> Nest:
        return self.function(partial(self.original, *arguments, **options))

    def __getattr__(self, name: str) -> object:
        return getattr(self.original, name)


# Not an attribute, since replicas are traced side by side in threads of their own.
stand_in: ContextVar[StandIn | None] = ContextVar("stand_in", default=None)


@contextmanager
def standing_in(model: keras.Model, function: Callable[..., Nest]) -> Iterator[None]:
    """Inside, the `representation` of this `SALModel` is frozen, and is a `StandIn`.

    So the frozen phases still go through a subclass's `call`, `compute_loss` and `train_step`.
    """
    token = stand_in.set(StandIn(model, model.representation, function))
    try:
        yield
    finally:
        stand_in.reset(token)


class FrozenRepresentation:
    """The g of a `SALModel`, which this builds and checks against `rows`.

    A speaker's effect has the shape of a row of g(X), with one exception. A sequence that is
    masked or of any length has one effect for all of its steps, found from their mean.
    """

    def __init__(self, model: keras.Model, rows: Rows) -> None:
        self.model = model
        labelled = rows.data if isinstance(rows.data, dict) else next(rows.batches())
        sample = tf.nest.map_structure(tf.constant, take_rows(labelled["x"], slice(1)))
        with model.training_strategy.scope():
            self._structure, self.outputs = self._tapped(sample)
        require_fitting_labels(paired(labelled["y"], self.outputs, model.output_names), model.loss)
        self._compiled = tf.function(self._compute, autograph=False)
        self._input_spec = rows.feed.spec["x"]
        paths, tensors = zip(*keras.tree.flatten_with_path(self._structure), strict=True)
        self.dtypes = [tensor.dtype for tensor in tensors]
        self.cut = self._cut_positions([path[0] if path else 0 for path in paths])
        self._varies = any(None in spec.shape[1:] for spec in tf.nest.flatten(self._input_spec))
        known = self._traced().structured_outputs.tensors if self._varies else tensors
        self.shapes = [_effect_shape(tensors[i], None in known[i].shape[1:-1]) for i in self.cut]
        self.widths = [math.prod(shape) for shape in self.shapes]
        self._row_bytes = 4 * sum(math.prod(tensor.shape[1:]) for tensor in tensors)

    def _cut_positions(self, keys: list[int | str]) -> list[int]:
        branches = self.model.branches
        cut = [i for i, key in enumerate(keys) if branches is None or key in branches]
        if not cut or not set(branches or ()) <= set(keys):
            raise ValueError(
                f"`branches` must name outputs of the representation, which are {keys}. "
                f"Received: {branches}."
            )
        if wrong := [self.dtypes[i].name for i in cut if not self.dtypes[i].is_floating]:
            raise ValueError(
                f"`representation` must give floats to add noise to. Received: {wrong[0]}. End it "
                "after the Embedding, or name its other outputs in `branches`."
            )
        return cut

    def _tapped(self, x: Nest) -> tuple[Nest, Nest]:
        """What g gives during the model's own call, and the model's outputs."""
        seen = []

        def record(call_g: Callable[[], Nest]) -> Nest:
            seen.append(call_g())
            return seen[-1]

        with standing_in(self.model, record):
            outputs = self.model(x, training=False)
        if len(seen) != 1:
            raise ValueError(
                f"`call` must run `self.representation` once. It ran {len(seen)} times."
            )
        return seen[0], outputs

    def _compute(self, x: Nest) -> Features:
        return take_apart(self._tapped(x)[0])

    def _traced(self) -> tf.types.experimental.ConcreteFunction:
        return self._compiled.get_concrete_function(self._input_spec)

    def of(self, batch: Batch) -> Features:
        if "masks" in batch:
            return Features(tuple(tf.nest.flatten(batch["x"])), batch["masks"])
        return self._traced()(batch["x"]) if tf.executing_eagerly() else self._compute(batch["x"])

    def cache(self, rows: Rows, max_bytes: int) -> Rows:
        """Replace X by g(X), if that fits in `max_bytes` and the rows have one shape."""
        if self._varies or rows.steps or rows.count * self._row_bytes > max_bytes:
            return rows
        compute, batches = self._compiled.get_concrete_function(rows.feed.spec["x"]), []
        for batch in rows.batches():
            batch["x"], batch["masks"] = compute(batch["x"])
            batches.append(batch)
        data = tf.nest.map_structure(lambda *parts: np.concatenate(parts), *batches)
        return replace(rows, data=data)

    def matrix(self, features: Features) -> Tensor:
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

    def labels(self, batch: Batch) -> Tensor:
        return label_matrix(paired(batch["y"], self.outputs, self.model.output_names))

    def split(self, matrix: Tensor) -> Iterator[Tensor]:
        """The opposite of `matrix`: a tensor for each branch that is cut."""
        for part, shape in zip(tf.split(matrix, self.widths, axis=1), self.shapes, strict=True):
            yield tf.reshape(part, (-1, *shape))

    def restored(self, features: Features, offsets: Tensor | None = None) -> Nest:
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


def take_apart(outputs: Nest) -> Features:
    tensors = tuple(keras.tree.flatten(outputs))
    masks = dict(enumerate(map(mask_of, tensors)))
    return Features(tensors, {i: mask for i, mask in masks.items() if mask is not None})


def _effect_shape(tensor: Tensor, has_any_length: bool) -> tuple[int, ...]:
    shape = tuple(tensor.shape[1:])
    is_sequence = has_any_length or mask_of(tensor) is not None
    return (*[1] * (len(shape) - 1), shape[-1]) if is_sequence and shape else shape
