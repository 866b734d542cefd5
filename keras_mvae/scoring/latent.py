"""The MVAE with the scaling that feeds it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, Self

import keras
import numpy as np

from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.scaling import Scaling
from keras_mvae.networks.likelihoods import Gaussian
from keras_mvae.networks.mvae import MVAE
from keras_mvae.presets import FinderSettings
from keras_zoo_core.training import FusedAdam, StrategyLike, resolve_strategy

_STEPS, _MOST_EPOCHS = 200, 40
Callbacks = Sequence[keras.callbacks.Callback] | None


class LatentModel:
    """Fits again from the same first weights and with the same trace, so folds are cheap."""

    def __init__(
        self,
        settings: FinderSettings,
        seed: int = 0,
        strategy: StrategyLike = None,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        self.settings = settings
        self.seed = seed
        self.strategy = strategy
        self.weights = dict(weights or {})  # of the inputs
        self.history: keras.callbacks.History | None = None
        self._first_state: list[np.ndarray] = []

    def inputs(self, scaled: Views) -> dict[str, np.ndarray]:
        """What the network is fed."""
        dense = self.scaling.dense(scaled)
        return dense | {name: weight * dense[name] for name, weight in self.weights.items()}

    def encode(self, views: Views) -> np.ndarray:
        return self.network.encode(self.inputs(self.scaling(views)))

    def _build(self, widths: dict[str, int]) -> None:
        settings = self.settings
        with resolve_strategy(self.strategy).scope():
            self.network = MVAE(
                widths,
                settings.hidden_dims,
                settings.latent_dim,
                settings.fusion,
                beta=1 / settings.latent_dim if settings.beta is None else settings.beta,
                activation=settings.activation,
                projection_dim=settings.projection_dim,
                variational=settings.variational,
                seed=self.seed,
                likelihoods=Gaussian(settings.variance, dtype="float32"),
                modality_dropout=settings.modality_dropout if len(widths) > 1 else 0.0,
                fill_steps=0,
                dtype="float32",  # a saved model's scores must not follow the global policy
            )

    def _reset(self, widths: dict[str, int]) -> None:
        if self._first_state and self.network.trainer and widths == self.network.modalities:
            for variable, value in zip(self.network.variables, self._first_state, strict=False):
                variable.assign(value)
            self.network.trainer.reset_optimizer()
        else:
            self._build(widths)
            self._first_state = [variable.numpy() for variable in self.network.variables]
            with resolve_strategy(self.strategy).scope():
                self.network.compile(FusedAdam(self.settings.learning_rate), jit_compile=False)

    def fit(
        self,
        scaling: Scaling,
        scaled: Views,
        callbacks: Callbacks = None,
    ) -> dict[str, np.ndarray]:
        """Train on views that `scaling` has scaled. Return the network's inputs."""
        self.scaling, settings = scaling, self.settings
        inputs = self.inputs(scaled)
        self._reset({name: values.shape[1] for name, values in inputs.items()})
        batches = math.ceil(len(next(iter(inputs.values()))) / settings.batch_size)
        self.history = self.network.fit(
            inputs,
            epochs=settings.epochs or min(math.ceil(_STEPS / batches), _MOST_EPOCHS),
            batch_size=settings.batch_size,
            callbacks=callbacks,
            verbose=0,
        )
        self.history.set_model(None)  # so that it pickles
        return inputs

    def restore_network(self, widths: dict[str, int], weights: list[np.ndarray]) -> None:
        self._build(widths)
        self.network.set_weights(weights)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, (self.get_state(),)

    def get_state(self) -> dict[str, Any]:
        return {
            "settings": asdict(replace(self.settings, modalities=())),
            "scaling": self.scaling.get_state(),
            "input_weights": self.weights,
            "widths": self.network.modalities,
            "weights": self.network.get_weights(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model = cls(FinderSettings(**state["settings"]), weights=state["input_weights"])
        model.scaling = Scaling.from_state(state["scaling"])
        model.restore_network(state["widths"], state["weights"])
        return model
