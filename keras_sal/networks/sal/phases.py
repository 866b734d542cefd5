"""The gradient steps of SAL's first and last phases."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sal.networks.sal.representation import FrozenRepresentation, take_apart
from keras_sal.networks.sal.rows import Batch, Rows
from keras_zoo_core.training.loop import Loop
from keras_zoo_core.training.model import ModelStep


@dataclass(frozen=True)
class Phase:
    """Checked rows, and the remaining arguments of `fit`."""

    frozen: FrozenRepresentation
    rows: Rows
    validation: Rows | None
    options: dict[str, Any]

    def cached(self, max_bytes: int) -> "Phase":
        """The phase with g(X) computed, where that fits in memory."""
        cache = partial(self.frozen.cache, max_bytes=max_bytes)
        validation = self.validation and cache(self.validation)
        return replace(self, rows=cache(self.rows), validation=validation)

    def run(self, loop: Loop, **changes: Any) -> keras.callbacks.History:
        defaults = {"epochs": 10, "verbose": "auto", "seed": loop.model.seed}
        options = defaults | self.options | changes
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


class AdditionStep(ModelStep):
    """The model's own step, with a frozen g(X) + h(Z) * noise in place of g (Eq. 2)."""

    def __init__(self, frozen: FrozenRepresentation, effects: np.ndarray) -> None:
        super().__init__(frozen.model)
        self.frozen = frozen
        # An endless dataset may bring a speaker whom selection did not see, at position -1.
        self.effects = tf.constant(np.pad(effects, [(1, 0), (0, 0)]), "float32")
        self.model.sampling.stddev = self.model.noise_scale
        self.model.sampling.shared = self.model.noise == "directions"

    def build(self, first_rows: Callable[[], Any]) -> None:
        batch, variables = first_rows(), self.variables
        with self.model.standing_in(partial(self._features, batch, False)):
            super().build(lambda: batch)
        self.variables = variables

    def on_rows(self, batch: Any, training: bool) -> tf.Tensor:
        with self.model.standing_in(partial(self._features, batch, training)):
            return super().on_rows(batch, training)

    def _features(
        self, batch: Batch, noisy: bool, g: keras.Layer, *arguments: Any, **options: Any
    ) -> Any:
        if "masks" in batch:
            features = self.frozen.of(batch)
        else:
            features = take_apart(g(*arguments, **options | {"training": False}))
        if not noisy:
            return self.frozen.restored(features)
        scale = tf.gather(self.effects, batch["speaker"] + 1)
        offsets = self.model.sampling([tf.zeros_like(scale), scale], training=True)
        return self.frozen.restored(features, offsets)


def joined_history(phases: dict[str, keras.callbacks.History]) -> keras.callbacks.History:
    """The epochs of all phases; its `phases` names the phase of each."""
    history = keras.callbacks.History()
    history.phases = [name for name, phase in phases.items() for _ in phase.epoch]
    history.epoch = [epoch for phase in phases.values() for epoch in phase.epoch]
    history.set_params(phases["add"].params)
    history.set_model(phases["add"].model)
    for phase in phases.values():
        for name, values in phase.history.items():
            history.history.setdefault(name, []).extend(values)
    return history
