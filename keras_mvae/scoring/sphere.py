"""The paper's score: SVDD on the latent mean."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from keras_mvae.estimators.state import fitted_attributes, restore_attributes
from keras_mvae.estimators.svdd import SVDD
from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.scaling import Scaling
from keras_mvae.networks.inputs import take_rows
from keras_mvae.scoring.latent import Callbacks, LatentModel
from keras_mvae.scoring.scorer import Parts, Scorer, content

_FOLDS = 10


def fit_as_in_paper(latent: LatentModel, views: Views, callbacks: Callbacks = None) -> Parts:
    """Train on the paper's unscaled inputs, and return them."""
    scaling = Scaling.as_in_paper(views, latent.settings.n_clusters, latent.seed)
    return latent.fit(scaling, scaling(views), callbacks)


def held_out_scores(latent: LatentModel, views: Views) -> np.ndarray:
    """Each row's score from a network and a sphere that never saw it."""
    scores = np.empty(len(next(iter(views.values()))))
    for fold in range(min(_FOLDS, len(scores))):
        is_out = np.arange(len(scores)) % _FOLDS == fold
        fit_as_in_paper(latent, take_rows(views, ~is_out))
        codes = latent.encode(views)
        scores[is_out] = latent.settings.svdd().fit(codes[~is_out]).decision_function(codes[is_out])
    return scores


@dataclass
class SphereScorer(Scorer):
    sphere: dict[str, Any]
    typical: Parts

    @classmethod
    def fit(cls, latent: LatentModel, views: Views, callbacks: Callbacks = None) -> Self:
        inputs = fit_as_in_paper(latent, views, callbacks)
        svdd = latent.settings.svdd().fit(latent.network.encode(inputs))
        typical = {name: np.nan_to_num(values).mean(0) for name, values in inputs.items()}
        return cls(latent, content(latent.scaling, inputs), fitted_attributes(svdd), typical)

    @cached_property
    def svdd(self) -> SVDD:
        return restore_attributes(self.latent.settings.svdd(), self.sphere)

    def _score(self, inputs: Parts) -> np.ndarray:
        return self.svdd.decision_function(self.latent.network.encode(inputs))

    def score(self, views: Views, keys: np.ndarray) -> np.ndarray:
        return self._score(self.latent.scaling(views))

    def parts(self, views: Views) -> Parts:
        """How far the score is above what it would be with that modality at its training mean."""
        inputs = self.latent.scaling(views)
        score = self._score(inputs)
        return {
            name: score - self._score(inputs | {name: np.tile(mean, (len(score), 1))})
            for name, mean in self.typical.items()
        }

    def baseline(self, views: Views, keys: np.ndarray) -> np.ndarray:
        """A sphere's score is no sum, so this is whatever the parts leave over."""
        return self.score(views, keys) - sum(self.parts(views).values())
