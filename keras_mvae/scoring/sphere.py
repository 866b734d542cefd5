"""The paper's score: SVDD on the latent mean."""

from typing import Any

import numpy as np

from keras_mvae.estimators.state import fitted_attributes, restore_attributes
from keras_mvae.modalities.featurizer import Views
from keras_mvae.scoring.latent import LatentModel

_FOLDS = 10


class SphereScorer:
    def __init__(self, latent: LatentModel) -> None:
        self.latent = latent
        self.svdd = latent.settings.svdd()

    def fit(self, views: Views, callbacks: Any = None, held_out: bool = True) -> np.ndarray:
        """If `held_out`, return each row's score from a model that never saw it."""
        scores = np.full(len(views["length"]), np.nan)
        for rows in self.latent.folds(views, _FOLDS if held_out else 0):
            codes = self.latent.encode(views)
            scores[rows] = self.svdd.fit(np.delete(codes, rows, 0)).decision_function(codes[rows])
        self.latent.fit(views, callbacks)
        inputs = self.latent.inputs(views)
        self.svdd.fit(self.latent.network.encode(inputs))
        self.typical = {name: np.nan_to_num(values).mean(0) for name, values in inputs.items()}
        self.reference = {"semantic": views["semantic"]}
        return scores

    def _score_inputs(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        return self.svdd.decision_function(self.latent.network.encode(inputs))

    def score(self, views: Views) -> np.ndarray:
        return self._score_inputs(self.latent.inputs(views))

    def parts(self, views: Views) -> dict[str, np.ndarray]:
        """How far the score is above what it would be with that modality at its training mean."""
        inputs = self.latent.inputs(views)
        score = self._score_inputs(inputs)
        return {
            name: score - self._score_inputs(inputs | {name: np.tile(mean, (len(score), 1))})
            for name, mean in self.typical.items()
        }

    def get_state(self) -> dict[str, Any]:
        svdd = fitted_attributes(self.svdd)
        return {"svdd": svdd, "typical": self.typical, "reference": self.reference}

    def set_state(self, state: dict[str, Any]) -> None:
        restore_attributes(self.svdd, state["svdd"])
        self.typical, self.reference = state["typical"], state["reference"]
