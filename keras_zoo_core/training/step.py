"""A model's own steps on global batches, with the same result on any number of replicas."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import TypeAlias

import keras
import numpy as np
import tensorflow as tf

from keras_zoo_core.noise import replica_seed_offset
from keras_zoo_core.tensors import Tensor
from keras_zoo_core.training.arguments import Batch
from keras_zoo_core.training.feed import HOST, Group, any_length, as_tensor

Logs: TypeAlias = dict[str, float]
# Given a replica's rows and whether this is training, the context in which the model runs.
StepContext: TypeAlias = Callable[[Batch, bool], AbstractContextManager[None]]

# Each replica is traced in a thread of its own.
_share_of_rows: ContextVar[Tensor] = ContextVar("share_of_rows")


def seed_states(model: keras.Model) -> list[keras.Variable]:
    return [variable for variable in model.variables if variable.name == "seed_generator_state"]


class Step:
    """Runs the `train_step` or `test_step` of a compiled `LoopModel`, traced once for each spec.

    Every replica is handed the whole batch and takes its own rows, so each knows the batch's true
    size and no input pipeline has to be distributed.
    """

    def __init__(self, model: keras.Model, context: StepContext | None = None) -> None:
        self.model, self.strategy = model, model.training_strategy
        self.replicas = self.strategy.num_replicas_in_sync
        self.context = context or (lambda batch, training: nullcontext())
        self._traces: dict[tuple[bool, str], Callable[..., Tensor]] = {}
        self._logged: dict[bool, list[str]] = {}

    def build(self, batch: Batch) -> None:
        """Make the variables of layers and metrics, which cannot be done inside the trace."""
        batch = tf.nest.map_structure(lambda leaf: _to_floatx(as_tensor(leaf[:2])), batch)
        x, y, weights = batch["x"], batch.get("y"), batch.get("weight")
        with self.context(batch, False):
            outputs = self.model(x, training=False)
            # Metrics cannot be updated outside a replica.
            with keras.StatelessScope([(weight, weight.value) for weight in self.model.weights]):
                self.model.compute_loss(x, y, outputs, weights)
                self.model.compute_metrics(x, y, outputs, sample_weight=weights)

    def function(self, spec: Batch, training: bool) -> Callable[[Group], Logs]:
        """A function that takes a step on each batch of a group, and returns what the last logs."""

        def run(leaves: list[Tensor], rows: Tensor, edges: Tensor) -> Tensor:
            data = tf.nest.pack_sequence_as(spec, leaves)
            on_replica = partial(self._on_rows if self.replicas == 1 else self._on_share, training)
            if self.model.jit_compile:
                on_replica = tf.function(on_replica, jit_compile=True, autograph=False)

            def step(number: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
                with tf.device(HOST):
                    chosen = rows[edges[number] : edges[number + 1]]
                    batch = tf.nest.map_structure(partial(_gathered, chosen), data, spec)
                logged = self.strategy.run(lambda: on_replica(batch))
                return number + 1, self.strategy.reduce("SUM", logged, axis=None)

            # How many values a step logs is known only once it is traced.
            shapes = tf.TensorShape([]), tf.TensorShape([None])
            start, last = (0, tf.zeros(0, tf.float64)), tf.size(edges) - 1
            with self.strategy.scope(), self._gradients_weighed_by_rows():
                return tf.while_loop(lambda number, _: number < last, step, start, shapes, 1)[1]

        key = (training, repr(spec))
        if not self.model.run_eagerly and key not in self._traces:
            leaves, numbers = (
                map(any_length, tf.nest.flatten(spec)),
                tf.TensorSpec([None], tf.int64),
            )
            graph = tf.function(run, autograph=False)
            self._traces[key] = graph.get_concrete_function(list(leaves), numbers, numbers)
        traced = self._traces.get(key, run)

        def take_steps(group: Group) -> Logs:
            values = traced(*group).numpy().tolist()
            return dict(zip(self._logged[training], values, strict=True))

        return take_steps

    def final_logs(self, last: Logs) -> Logs:
        """As in Keras: the metrics' results, unless the step logs other things."""
        results = {k: np.asarray(v).tolist() for k, v in self.model.get_metrics_result().items()}
        scalars = {name for name, value in results.items() if np.isscalar(value)}
        return results if scalars == last.keys() else last

    def _on_rows(self, training: bool, batch: Batch) -> Tensor:
        step = self.model.train_step if training else self.model.test_step
        x, y, weights = batch["x"], batch.get("y"), batch.get("weight")
        # Keras's packing would drop weights that come without labels.
        data = keras.utils.pack_x_y_sample_weight(x, y) if weights is None else (x, y, weights)
        with self.context(batch, training):
            logs = {name: tf.cast(value, tf.float64) for name, value in step(data).items()}
        self._logged[training] = [name for name in logs if logs[name].shape.rank == 0]
        return tf.convert_to_tensor([logs[name] for name in self._logged[training]], tf.float64)

    def _on_share(self, training: bool, batch: Batch) -> Tensor:
        rows = tf.cast(tf.shape(tf.nest.flatten(batch)[0])[0], tf.int32)
        replica = tf.cast(_replica_id(), rows.dtype)
        start, stop = (
            (rows * i + self.replicas - 1) // self.replicas for i in (replica, replica + 1)
        )
        # A replica left without rows takes all of them at weight zero: batch statistics of nothing
        # are NaN, while counting every row twice leaves synchronised statistics as they are.
        has_rows = stop > start
        own = tf.range(tf.where(has_rows, start, 0), tf.where(has_rows, stop, rows))
        _share_of_rows.set(share := (stop - start) / rows)
        counters = [variable.value for variable in self.model.metrics_variables]
        before = [tf.identity(counter) for counter in counters]
        # Keep stock layers such as Dropout from drawing the same noise on every replica.
        for state in seed_states(self.model):
            state.assign(state.value + replica_seed_offset(state.dtype))
        logged = self._on_rows(
            training, tf.nest.map_structure(partial(tf.gather, indices=own), batch)
        )
        for state in seed_states(self.model):
            state.assign(state.value - replica_seed_offset(state.dtype))
        for counter, value in zip(counters, before, strict=True):
            counter.assign(tf.where(has_rows, counter, value))
        return logged * share

    @contextmanager
    def _gradients_weighed_by_rows(self) -> Iterator[None]:
        """The optimizer adds up the replicas' gradients as if each had as many rows."""
        optimizer = self.model.optimizer
        if self.replicas == 1 or optimizer is None:
            yield
            return
        optimizer.apply = partial(self._apply_share, optimizer.apply)
        try:
            yield
        finally:
            del optimizer.apply

    def _apply_share(
        self,
        apply: Callable[..., None],
        gradients: Sequence[Tensor | None],
        trainable_variables: Sequence[keras.Variable] | None = None,
    ) -> None:
        factor = _share_of_rows.get() * self.replicas
        found = {index: part for index, part in enumerate(gradients) if part is not None}
        parts = [tf.scalar_mul(tf.cast(factor, part.dtype), part) for part in found.values()]
        clipper = getattr(self.model.optimizer, "inner_optimizer", self.model.optimizer)
        if clipper.clipnorm or clipper.global_clipnorm or clipper.clipvalue:
            # Keras clips before it adds the replicas up. Hand the whole gradient to one.
            dense = [tf.convert_to_tensor(part) for part in parts]
            whole = tf.distribute.get_replica_context().all_reduce("SUM", dense)
            parts = [part * tf.cast(tf.equal(_replica_id(), 0), part.dtype) for part in whole]
        weighed = dict(zip(found, parts, strict=True))
        apply([weighed.get(index) for index in range(len(gradients))], trainable_variables)


def _replica_id() -> Tensor:
    return tf.distribute.get_replica_context().replica_id_in_sync_group


def _gathered(rows: Tensor, leaf: Tensor, spec: tf.TypeSpec) -> Tensor:
    """With the batch size that the dataset declares, if it does."""
    part = _to_floatx(tf.gather(leaf, rows))
    return part if spec.shape[0] is None else tf.ensure_shape(part, spec.shape)


def _to_floatx(tensor: Tensor) -> Tensor:
    return tf.cast(tensor, keras.config.floatx()) if tensor.dtype.is_floating else tensor
