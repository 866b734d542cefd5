"""One step on one global batch, with the same result on any number of replicas."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_zoo_core.noise import replica_seed_offset
from keras_zoo_core.training.fused_adam import fused_adam, overridden

# Each replica is traced in a thread of its own.
_share_of_rows: ContextVar[tf.Tensor] = ContextVar("share_of_rows")


def seed_states(model: keras.Model) -> list[keras.Variable]:
    return [variable for variable in model.variables if variable.name == "seed_generator_state"]


class Step:
    """Graph code for a step. A subclass says what one replica does with its rows.

    Every replica is handed the whole batch and takes its own rows, so each knows the batch's true
    size and no input pipeline has to be distributed.
    """

    run_eagerly = False
    jit_compile = False

    def __init__(
        self,
        model: keras.Model,
        variables: Sequence[keras.Variable],
        optimizer: keras.optimizers.Optimizer,
        metrics: Sequence[keras.metrics.Metric],
        strategy: tf.distribute.Strategy,
    ) -> None:
        self.model = model
        self.variables = list(variables)
        self.optimizer = optimizer
        self.metrics = list(metrics)
        self.strategy = strategy
        self.replicas = strategy.num_replicas_in_sync

    def build(self, first_rows: Callable[[], Any]) -> None:
        """Make the variables that the first step would make."""

    def settings(self) -> Any:
        """What decides the result and shows neither in the data nor in the trace."""
        return ()

    def on_rows(self, batch: Any, training: bool) -> tf.Tensor:
        """Return a vector of means over these rows.

        As in Keras, the loss that is differentiated is divided by the number of replicas.
        """
        raise NotImplementedError

    def accumulate(self, totals: tf.Tensor, means: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        """The running totals after a batch. They start as a single zero."""
        raise NotImplementedError

    def logs(self, totals: np.ndarray, training: bool) -> dict[str, Any]:
        raise NotImplementedError

    def __call__(self, totals: tf.Tensor, batch: Any, training: bool) -> tf.Tensor:
        def on_replica(batch: Any) -> tf.Tensor:
            return (self.on_rows if self.replicas == 1 else self._on_share)(batch, training)

        if self.jit_compile:
            on_replica = tf.function(on_replica, jit_compile=True, autograph=False)
        means = self.strategy.reduce("SUM", self.strategy.run(lambda: on_replica(batch)), axis=None)
        return self.accumulate(totals, means, tf.cast(_rows(batch), means.dtype))

    @contextmanager
    def adapted_optimizer(self, training: bool) -> Iterator[None]:
        """To be entered wherever the step's Python code runs."""
        with ExitStack() as stack:
            if training:
                stack.enter_context(fused_adam(self.optimizer, self.variables, self.strategy))
            if training and self.replicas > 1:
                stack.enter_context(overridden(self.optimizer, "apply", self._apply_share))
            yield

    def _on_share(self, batch: Any, training: bool) -> tf.Tensor:
        rows = _rows(batch)
        replica = tf.cast(_replica_id(), rows.dtype)
        start, stop = (
            (rows * i + self.replicas - 1) // self.replicas for i in (replica, replica + 1)
        )
        # A replica left without rows takes all of them at weight zero: batch statistics of nothing
        # are NaN, while counting every row twice leaves synchronised statistics as they are.
        has_rows = stop > start
        own = tf.range(tf.where(has_rows, start, 0), tf.where(has_rows, stop, rows))
        share = tf.cast((stop - start) / rows, "float32")
        _share_of_rows.set(share)
        counters = [variable.value for metric in self.metrics for variable in metric.variables]
        before = [tf.identity(counter) for counter in counters]
        with self._own_random_streams():
            means = self.on_rows(
                tf.nest.map_structure(lambda leaf: tf.gather(leaf, own), batch), training
            )
        for counter, value in zip(counters, before, strict=True):
            counter.assign(tf.where(has_rows, counter, value))
        return means * tf.cast(share, means.dtype)

    @contextmanager
    def _own_random_streams(self) -> Iterator[None]:
        """Keep stock layers such as Dropout from drawing the same noise on every replica."""
        states = seed_states(self.model)
        for state in states:
            state.assign(state.value + replica_seed_offset(state.dtype))
        yield
        for state in states:
            state.assign(state.value - replica_seed_offset(state.dtype))

    def _apply_share(self, apply: Any, gradients: Any, trainable_variables: Any = None) -> None:
        """Weigh this replica's gradients by its rows, before the optimizer adds them up."""
        factor = _share_of_rows.get() * self.replicas
        gradients = list(gradients)
        found = [index for index, gradient in enumerate(gradients) if gradient is not None]
        parts = [tf.scalar_mul(tf.cast(factor, gradients[i].dtype), gradients[i]) for i in found]
        clipper = getattr(self.optimizer, "inner_optimizer", self.optimizer)
        if clipper.clipnorm or clipper.global_clipnorm or clipper.clipvalue:
            # Keras clips before it adds the replicas up. Hand the whole gradient to one.
            dense = [tf.convert_to_tensor(part) for part in parts]
            whole = tf.distribute.get_replica_context().all_reduce("SUM", dense)
            parts = [part * tf.cast(tf.equal(_replica_id(), 0), part.dtype) for part in whole]
        for index, part in zip(found, parts, strict=True):
            gradients[index] = part
        apply(gradients, trainable_variables)


def _replica_id() -> tf.Tensor:
    return tf.distribute.get_replica_context().replica_id_in_sync_group


def _rows(batch: Any) -> tf.Tensor:
    return tf.cast(tf.shape(tf.nest.flatten(batch)[0])[0], tf.int32)
