"""The gradient steps of SAL's first and last phases, through the shared training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from keras_sal.networks.objective import Objective
from keras_sal.networks.rows import Batch, Rows
from keras_sal.networks.selection import FrozenRepresentation
from keras_zoo_core.training import Trainer


@dataclass(frozen=True)
class Phase:
    """One run of a compiled `SALModel` over checked rows."""

    model: Any
    objective: Objective
    strategy: tf.distribute.Strategy
    frozen: FrozenRepresentation
    rows: Rows
    validation: Rows | None

    def train_all(self, **arguments: Any) -> keras.callbacks.History:
        """Train g and f as an ordinary network."""

        def forward(batch: Batch, training: bool) -> Any:
            return self.model(batch["x"], training=training)

        return self._run(forward, self.model.trainable_weights, **arguments)

    def train_head(self, effects: np.ndarray, **arguments: Any) -> keras.callbacks.History:
        """Train f on g(X) + h(Z) * noise. `effects` is h(Z) for each of the rows' speakers."""
        model, scales = self.model, tf.constant(effects)
        model.sampling.stddev = model.noise_scale
        model.sampling.shared = model.noise == "directions"

        def forward(batch: Batch, training: bool) -> Any:
            rows = self.rows if training else self.validation or self.rows
            features = self.frozen.of(batch["x"], rows)
            if training:
                scale = ops.cast(ops.take(scales, batch["speaker"], axis=0), features.dtype)
                features = model.sampling([features, scale], training=True)
            return model.head(features, training=training)

        shared = set(map(id, model.representation.weights))
        variables = [weight for weight in model.head.trainable_weights if id(weight) not in shared]
        return self._run(forward, variables, **arguments)

    def validation_loss(self) -> float:
        rows, total = self.validation, 0.0
        assert rows is not None
        for batch in rows.batches():
            outputs = self.model.head(self.frozen.of(batch["x"], rows))
            total += np.dot(self.objective.evaluate(batch["y"], outputs)["loss"], batch["weight"])
        return float(total / rows.count)

    def _run(
        self,
        forward: Callable[[Batch, bool], Any],
        variables: list[keras.Variable],
        epochs: int = 10,
        **fit_arguments: Any,
    ) -> keras.callbacks.History:
        model, rows = self.model, self.rows

        def loss(batch: Batch, training: bool) -> dict[str, Any]:
            values = self.objective.evaluate(batch["y"], forward(batch, training))
            return values | {"sample_weight": batch["weight"]}

        for callback in fit_arguments.get("callbacks") or ():
            # A best score left from another phase would end this one before it had begun.
            if hasattr(callback, "monitor"):
                callback.best = getattr(callback, "initial_value_threshold", None)
        label_shape = (rows.data.element_spec if rows.is_streamed else rows.data)["y"].shape
        with self.strategy.scope():
            optimizer = type(model.optimizer).from_config(model.optimizer.get_config())
            metrics = self.objective.new_metrics(label_shape, self.frozen.outputs)
        trainer = Trainer(loss, variables, optimizer=optimizer, model=model, metrics=metrics)
        return trainer.fit(
            rows.data,
            validation_data=self.validation and self.validation.data,
            epochs=epochs,
            **{"batch_size": rows.batch_size or 32, "seed": model.seed, **fit_arguments},
        )


def joined_history(phases: dict[str, keras.callbacks.History]) -> keras.callbacks.History:
    """The epochs of all phases; its `phases` names the phase of each."""
    history = keras.callbacks.History()
    history.phases = [name for name, phase in phases.items() for _ in phase.epoch]
    history.epoch = list(range(len(history.phases)))
    for phase in phases.values():
        for name, values in phase.history.items():
            history.history.setdefault(name, []).extend(values)
    return history
