"""The MVAE with what feeds it: scaling and the density modality."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, Self

import keras
import numpy as np

from keras_mvae.estimators.density import DensityFeatures
from keras_mvae.estimators.state import fitted_attributes, restore_attributes
from keras_mvae.modalities.featurizer import Views
from keras_mvae.modalities.scaling import Scaling
from keras_mvae.networks.inputs import take_rows
from keras_mvae.networks.mvae import MVAE
from keras_mvae.presets import Settings
from keras_zoo_core.training import resolve_strategy

_BATCH_SIZE = 32
_STEPS = 120
_MAX_EPOCHS = 30


class LatentModel:
    """Fits again from the same first weights and with the same trace, so folds are cheap."""

    def __init__(self, settings: Settings, seed: int = 0, strategy: Any = None) -> None:
        self.settings = settings
        self.seed = seed
        self.strategy = strategy
        self.density: DensityFeatures | None = None
        self._first_state: list[np.ndarray] = []

    def inputs(self, views: Views) -> dict[str, np.ndarray]:
        """What the network is fed."""
        inputs = self.scaling(views)
        if self.density:
            inputs["density"] = self.density.transform(views["semantic"]).astype(np.float32)
        if "semantic" not in self.settings.modalities:
            del inputs["semantic"]
        return inputs

    def _build(self, widths: dict[str, int]) -> None:
        settings = self.settings
        with resolve_strategy(self.strategy).scope():
            self.network = MVAE(
                widths,
                settings.hidden_dims,
                settings.latent_dim,
                settings.fusion,
                beta=1 / settings.latent_dim if settings.beta is None else settings.beta,
                projection_dim=settings.projection_dim,
                variational=settings.variational,
                seed=self.seed,
            )

    def _reset(self, widths: dict[str, int]) -> None:
        if self._first_state and widths == self.network.modalities:
            for variable, value in zip(self.network.variables, self._first_state, strict=False):
                variable.assign(value)
            self.network.trainer.reset_optimizer()
        else:
            self._build(widths)
            self._first_state = [variable.numpy() for variable in self.network.variables]
            with resolve_strategy(self.strategy).scope():
                self.network.compile(keras.optimizers.Adam(self.settings.learning_rate))

    def fit(
        self, views: Views, callbacks: Sequence[keras.callbacks.Callback] | None = None
    ) -> None:
        settings, rows = self.settings, len(views["length"])
        self.scaling = (Scaling.as_in_paper if settings.sphere else Scaling.standard)(views)
        if "density" in settings.modalities:
            n_clusters = [min(k, rows - 1) for k in settings.n_clusters]
            self.density = DensityFeatures(n_clusters, random_state=self.seed)
            self.density.fit(views["semantic"])
        inputs = self.inputs(views)
        self._reset({name: values.shape[1] for name, values in inputs.items()})
        enough = min(math.ceil(_STEPS / math.ceil(rows / _BATCH_SIZE)), _MAX_EPOCHS)
        self.history = self.network.fit(
            inputs,
            epochs=settings.epochs or enough,
            batch_size=_BATCH_SIZE,
            callbacks=callbacks,
            verbose=0,
        )

    def folds(self, views: Views, count: int) -> Iterator[np.ndarray]:
        """Fit without each fold in turn; yield the rows left out."""
        fold_of = np.arange(len(views["length"])) % max(count, 1)
        for fold in range(count):
            self.fit(take_rows(views, np.flatnonzero(fold_of != fold)))
            yield np.flatnonzero(fold_of == fold)

    def encode(self, views: Views) -> np.ndarray:
        return self.network.encode(self.inputs(views))

    def get_state(self) -> dict[str, Any]:
        return {
            "scaling": asdict(self.scaling),
            "density": self.density and fitted_attributes(self.density),
            "widths": self.network.modalities,
            "weights": self.network.get_weights(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], settings: Settings) -> Self:
        model = cls(settings)
        model.scaling = Scaling(**state["scaling"])
        model.density = state["density"] and restore_attributes(DensityFeatures(), state["density"])
        model._build(state["widths"])
        model.network.set_weights(state["weights"])
        return model
