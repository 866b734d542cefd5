"""One step on one global batch, with the same result on any number of replicas."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf

from keras_zoo_core.noise import replica_seed_offset

LossFunction = Callable[[Any, bool], Any]


def seed_states(model: keras.Model) -> list[keras.Variable]:
    return [variable for variable in model.variables if variable.name == "seed_generator_state"]


class Step:
    """Graph code for a step. Calling it returns sums, which `means` turns into logs.

    Every replica is handed the whole batch and takes its own rows, so each knows the batch's true
    size and no input pipeline has to be distributed.
    """

    def __init__(
        self,
        loss_fn: LossFunction,
        variables: Sequence[keras.Variable],
        optimizer: keras.optimizers.Optimizer,
        model: keras.Model | None,
        metrics: Sequence[keras.metrics.Metric],
        strategy: tf.distribute.Strategy,
    ) -> None:
        self.loss_fn = loss_fn
        self.variables = variables
        self.optimizer = optimizer
        self.model = model
        self.metrics = metrics
        self.strategy = strategy
        self.replicas = strategy.num_replicas_in_sync
        self._logged: dict[bool, list[str]] = {}

    def __call__(self, batch: Any, weights: tf.Tensor, training: bool) -> tf.Tensor:
        sums = self.strategy.run(lambda: self._on_replica(batch, weights, training))
        return self.strategy.reduce("SUM", sums, axis=None)

    def means(self, sums: Any, training: bool) -> dict[str, float]:
        rows, weight, loss, *others = sums.tolist()
        named = zip(self._logged[training], others, strict=True)
        return {"loss": loss / rows} | {name: total / (weight or 1.0) for name, total in named}

    def _on_replica(self, batch: Any, weights: tf.Tensor, training: bool) -> tf.Tensor:
        all_rows = own_rows = tf.size(weights)
        if self.replicas > 1:
            batch, weights, own_rows = self._own_share(batch, weights)
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            if training:
                tape.watch([variable.value for variable in self.variables])
            values, penalty = self._forward(batch, training)
            targets = [values.pop(key) for key in ("y_true", "y_pred") if key in values]
            values = {key: _per_row(key, value, weights) for key, value in values.items()}
            weights = weights * values.pop("sample_weight", 1.0)
            rows = tf.cast(own_rows, weights.dtype)
            loss_sum = tf.reduce_sum(values.pop("loss") * weights) + penalty * rows
            # The optimizer adds the replicas' gradients up, so each gives its part of the mean.
            objective = self.optimizer.scale_loss(loss_sum / tf.cast(all_rows, weights.dtype))
        if training:
            self._apply(tape.gradient(objective, [variable.value for variable in self.variables]))
        if self.metrics and len(targets) != 2:
            raise ValueError(
                'With metrics, loss_fn must return a dict that has "y_true" and "y_pred" beside '
                '"loss". Add them, or pass no metrics.'
            )
        for metric in self.metrics:
            metric.update_state(*targets, sample_weight=weights)
        self._logged[training] = list(values)
        others = [tf.reduce_sum(value * weights) for value in values.values()]
        return tf.cast(tf.stack([rows, tf.reduce_sum(weights), loss_sum, *others]), tf.float64)

    def _own_share(self, batch: Any, weights: tf.Tensor) -> tuple[Any, tf.Tensor, tf.Tensor]:
        rows = tf.size(weights)
        replica = tf.cast(_replica_id(), rows.dtype)
        start, stop = (
            (rows * i + self.replicas - 1) // self.replicas for i in (replica, replica + 1)
        )
        # A replica left without rows takes all of them at weight zero: batch statistics of nothing
        # are NaN, while counting every row twice leaves synchronised statistics as they are.
        has_rows = stop > start
        own = tf.range(tf.where(has_rows, start, 0), tf.where(has_rows, stop, rows))
        batch, weights = tf.nest.map_structure(lambda leaf: tf.gather(leaf, own), (batch, weights))
        return batch, weights * tf.cast(has_rows, weights.dtype), stop - start

    def _forward(self, batch: Any, training: bool) -> tuple[dict[str, Any], Any]:
        # Layers that loss_fn does not call still hold the losses of their last call.
        stale = self._model_losses()
        with self._own_random_streams():
            result = self.loss_fn(batch, training)
        values = dict(result) if isinstance(result, Mapping) else {"loss": result}
        if "loss" not in values:
            raise ValueError(
                f'A dict from loss_fn must have the key "loss"; received {sorted(values)}. '
                "Put the per-row loss under that key."
            )
        fresh = [loss for loss in self._model_losses() if not any(loss is old for old in stale)]
        return values, sum(tf.cast(tf.reduce_sum(loss), keras.config.floatx()) for loss in fresh)

    def _model_losses(self) -> list[tf.Tensor]:
        return [] if self.model is None else list(self.model.losses)

    @contextmanager
    def _own_random_streams(self) -> Iterator[None]:
        """Keep stock layers such as Dropout from drawing the same noise on every replica."""
        states = seed_states(self.model) if self.model is not None and self.replicas > 1 else []
        for state in states:
            state.assign(state.value + replica_seed_offset(state.dtype))
        yield
        for state in states:
            state.assign(state.value - replica_seed_offset(state.dtype))

    def _apply(self, gradients: list[Any]) -> None:
        pairs = [
            pair for pair in zip(gradients, self.variables, strict=True) if pair[0] is not None
        ]
        if not pairs:
            raise ValueError(
                "The loss depends on none of the variables. Pass the variables that loss_fn uses."
            )
        gradients, variables = (list(column) for column in zip(*pairs, strict=True))
        clipper = getattr(self.optimizer, "inner_optimizer", self.optimizer)
        if clipper.clipnorm or clipper.global_clipnorm or clipper.clipvalue:
            gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
            if self.replicas > 1:
                # Keras clips before it adds the replicas up. Hand the whole gradient to one.
                whole = tf.distribute.get_replica_context().all_reduce("SUM", gradients)
                is_first = tf.equal(_replica_id(), 0)
                gradients = [gradient * tf.cast(is_first, gradient.dtype) for gradient in whole]
        self.optimizer.apply(gradients, variables)


def _replica_id() -> tf.Tensor:
    return tf.distribute.get_replica_context().replica_id_in_sync_group


def _per_row(name: str, value: Any, weights: tf.Tensor) -> tf.Tensor:
    value = tf.cast(value, weights.dtype)
    if value.shape.rank == 2 and value.shape[1] == 1:
        value = value[:, 0]
    if value.shape.rank not in (1, None):
        raise ValueError(
            f"loss_fn must give one {name!r} for each row, shape (n,); received shape "
            f"{value.shape}. Reduce over every axis but the first."
        )
    return tf.reshape(value, tf.shape(weights))
