"""The phases of SAL that take gradient steps."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.callbacks import History

from keras_sal.networks.sal.representation import FrozenRepresentation, standing_in, take_apart
from keras_sal.networks.sal.rows import Rows, row_weights
from keras_zoo_core.tensors import Nest, Tensor
from keras_zoo_core.training import train
from keras_zoo_core.training.arguments import Batch
from keras_zoo_core.training.loop import Loop


@dataclass(frozen=True)
class Phase:
    """Checked rows, and the remaining arguments of `fit`."""

    frozen: FrozenRepresentation
    rows: Rows
    validation: Rows | None
    options: dict[str, Any]

    def cached(self, max_bytes: int) -> "Phase":
        """The phase with g(X) computed, where that fits in memory."""
        validation = self.validation and self.frozen.cache(self.validation, max_bytes)
        return replace(self, rows=self.frozen.cache(self.rows, max_bytes), validation=validation)

    def run(self, loop: Loop, **changes: Any) -> History:
        options = (
            {"epochs": 10, "verbose": "auto", "seed": loop.model.seed} | self.options | changes
        )
        # A dataset keeps its batch size when g(X) is cached.
        options["batch_size"] = self.rows.batch_size or options.get("batch_size")
        options["validation_batch_size"] = self._validation_batch_size
        data = loop.model.with_class_weights(self.rows.data, options.pop("class_weight", None))
        return loop.run_epochs(data, self.validation and self.validation.data, **options)

    def validation_loss(self, loop: Loop) -> float:
        """On the same rows as the "val_loss" of `run`."""
        data, steps = self.validation and self.validation.data, self.options.get("validation_steps")
        return loop.run_test(data, self._validation_batch_size, steps)["loss"]

    @property
    def _validation_batch_size(self) -> int | None:
        own = self.validation.batch_size if self.validation else None
        return own or self.options.get("validation_batch_size") or self.options.get("batch_size")


def addition_loop(frozen: FrozenRepresentation, effects: np.ndarray) -> Loop:
    """The model's own steps, with a frozen g(X) + h(Z) * noise in place of g (Eq. 2)."""
    model = frozen.model
    model.sampling.stddev, model.sampling.shared = model.noise_scale, model.noise == "directions"
    # An endless dataset may bring a speaker whom selection did not see, at position -1.
    table = tf.constant(np.pad(effects, [(1, 0), (0, 0)]), "float32")

    def with_noise(batch: Batch, training: bool) -> AbstractContextManager[None]:
        def features(call_g: Callable[..., Nest]) -> Nest:
            parts = frozen.of(batch) if "masks" in batch else take_apart(call_g(training=False))
            if not training:
                return frozen.restored(parts)
            scale = tf.gather(table, batch["speaker"] + 1)
            noise = model.sampling([tf.zeros_like(scale), scale], training=True)
            return frozen.restored(parts, noise)

        return standing_in(model, features)

    return Loop(model, with_noise)


def select_by_gradient(
    selector: keras.Model,
    frozen: FrozenRepresentation,
    rows: Rows,
    label_model: tuple[np.ndarray, np.ndarray] | None,
    **fit_arguments: Any,
) -> np.ndarray:
    """Fit any h to a frozen g(X) (Eq. 1), and return its output for each speaker."""
    # Eq. 1 sums over the rows and the loop averages, so each row bears its share.
    penalty = frozen.model.l1_strength / rows.count

    def effects_of(speakers: Tensor, training: bool = False) -> Tensor:
        effects = tf.cast(selector(speakers, training=training), "float32")
        return tf.reshape(effects, (-1, sum(frozen.widths)))

    def loss(batch: Batch, training: bool) -> Tensor:
        target = frozen.matrix(frozen.of(batch))
        if label_model is not None:
            slope, offset = (part.astype("float32") for part in label_model)
            target -= frozen.labels(batch) @ slope + offset
        error = tf.reduce_sum(tf.square(target - effects_of(batch["speaker"], training)), 1) / 2
        norm = sum(tf.reduce_sum(tf.abs(weight)) for weight in selector.trainable_weights)
        return error * row_weights(batch) + penalty * norm

    with frozen.model.training_strategy.scope():
        selector(np.zeros(1, "int32"))
    options = {"optimizer": "adam", "epochs": 50, "seed": frozen.model.seed} | fit_arguments
    variables, inputs = (
        selector.trainable_weights,
        (penalty, label_model, frozen.model.get_weights()),
    )
    train(loss, variables, rows.data, model=selector, depends_on=inputs, **options)
    return np.asarray(effects_of(np.arange(len(rows.speakers), dtype="int32")))
