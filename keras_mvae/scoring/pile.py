"""The score with a pile: linear in smooth features of the MVAE's latent, and in some modalities."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from keras_mvae.constants import constant
from keras_mvae.estimators.sampling import at_most
from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.tfidf import gram
from keras_mvae.scoring.descriptions import Judgement
from keras_mvae.scoring.scorer import Parts, Scorer
from keras_zoo_core.encoders.pooling import unit_rows

_LANDMARKS = 512
_SHARPNESS = 2.5
_LONG_TEXT = 300  # words


def _likeness(places: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (unit_rows(places) @ landmarks.T - 1))


def latent_space(codes: np.ndarray, inputs: Parts, seed: int) -> Parts:
    """The arrays that turn a latent mean into a place, and a place into features.

    The prior gives every latent direction the same spread. A place undoes that: distances
    between places are those between the documents as the latent reconstructs them. The dot
    product of two places' features is about exp(2.5 (cosine - 1)), by Nyström's method.
    """
    origin = codes.mean(0)
    targets = np.nan_to_num(np.hstack(list(inputs.values())))
    centred = (codes - origin).astype(float)
    covariance = centred.T @ centred
    covariance += (1e-4 * covariance.trace() / len(covariance) + 1e-12) * np.eye(len(covariance))
    decoder = linalg.solve(covariance, (codes - origin).T @ targets, assume_a="pos")
    values, vectors = linalg.eigh(decoder @ decoder.T)
    metric = (vectors * np.sqrt(values.clip(0))) @ vectors.T
    metric = (metric / (np.sqrt((centred @ metric).var(0).sum()) + 1e-12)).astype(np.float32)
    places = (codes - origin) @ metric
    landmarks = unit_rows(places[at_most(len(places), _LANDMARKS, seed)])
    among = np.exp(_SHARPNESS * (gram(landmarks.astype(float)) - 1))
    lower = linalg.cholesky(among + 1e-3 * np.eye(len(among)), lower=True)
    whitening = linalg.solve_triangular(lower, np.eye(len(lower)), lower=True).T.astype(np.float32)
    likeness = _likeness(places, landmarks)
    whitening /= np.sqrt((likeness @ whitening).var(0).sum()) + 1e-2
    return {
        "origin": origin,
        "metric": metric,
        "landmarks": landmarks,
        "centre": likeness.mean(0),
        "whitening": whitening,
    }


def corrections_for(keys: np.ndarray, known: np.ndarray, corrections: np.ndarray) -> np.ndarray:
    """The correction of each key that is among the sorted `known` ones, and 0 for the others."""
    if not len(known):
        return np.zeros(len(keys))
    places = np.searchsorted(known, keys).clip(max=len(known) - 1)
    return np.where(known[places] == keys, corrections[places], 0).astype(float)


def block_scales(names: Sequence[str], words: float) -> dict[str, float]:
    """What each block of features is multiplied by, in a pile of so many `words` a text.

    The vocabulary weighs more the longer the texts are: their counts are then reliable, and the
    encoder has read only their opening.
    """
    weights = {name: constant("pile", name) for name in names}
    if "vocabulary" in weights:
        weights["vocabulary"] *= min(words, _LONG_TEXT) / _LONG_TEXT
    return {name: weight**0.5 for name, weight in weights.items() if weight}


@dataclass
class PileScorer(Scorer):
    """`corrections` are added to the scores of the documents in `keys`: sampled or marked ones.

    A review's first model, which must be there at once, has no `space` and no network.
    """

    space: Parts
    scales: dict[str, float]
    weights: Parts = field(default_factory=dict)
    intercept: float = 0.0
    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, "<u8"))
    corrections: np.ndarray = field(default_factory=lambda: np.zeros(0))
    judgement: Judgement | None = None

    def corrections_for(self, keys: np.ndarray) -> np.ndarray:
        return corrections_for(keys, self.keys, self.corrections)

    def moving(self, keys: np.ndarray, moves: np.ndarray) -> Self:
        """A copy that adds `moves` to these documents' scores. Of equal keys, the first counts."""
        keys, first = np.unique(keys, return_index=True)
        both = np.union1d(keys, self.keys)
        corrections = self.corrections_for(both) + corrections_for(both, keys, moves[first])
        return replace(self, keys=both, corrections=corrections.astype(np.float32))

    def _places(self, codes: np.ndarray) -> np.ndarray:
        return (codes - self.space["origin"]) @ self.space["metric"]

    def encode(self, views: Views) -> np.ndarray:
        return self._places(self.latent.encode(views))

    def _likeness(self, inputs: Parts) -> np.ndarray:
        places = self._places(self.latent.network.encode(inputs))
        return _likeness(places, self.space["landmarks"]) - self.space["centre"]

    def features(self, views: Views) -> Views:
        """The blocks in which the score is linear. The kernel is the sum of their dot products."""
        scaled = self.latent.scaling(views)
        blocks = {
            n: rows if sparse.issparse(rows) else np.nan_to_num(rows) for n, rows in scaled.items()
        }
        if self.space:
            blocks["latent"] = self._likeness(self.latent.inputs(scaled)) @ self.space["whitening"]
        features = {name: blocks[name] * np.float32(scale) for name, scale in self.scales.items()}
        if self.judgement:
            features["reader"] = self.judgement.block(features, views.get("reader"))
        return features

    def _terms(self, features: Views) -> Parts:
        return {name: (rows @ self.weights[name]).astype(float) for name, rows in features.items()}

    def linear_score(self, features: Views) -> np.ndarray:
        return np.sum(list(self._terms(features).values()), axis=0) + self.intercept

    def score(self, views: Views, keys: np.ndarray) -> np.ndarray:
        return self.linear_score(self.features(views)) + self.corrections_for(keys)

    def parts(self, views: Views) -> Parts:
        """What the score loses without each modality. "latent" is what they say only together."""
        terms = self._terms(self.features(views))
        if not self.space:
            return terms
        inputs = self.latent.inputs(self.latent.scaling(views))
        weights = self.scales["latent"] * (self.space["whitening"] @ self.weights["latent"])
        parts, together = {"reader": terms["reader"]} if self.judgement else {}, terms["latent"]
        for name, rows in inputs.items():
            without = self._likeness(inputs | {name: np.full_like(rows, np.nan)}) @ weights
            loss = terms["latent"] - without
            parts[name], together = terms.get(name, 0) + loss, together - loss
        return parts | {"latent": together}

    def baseline(self, views: Views, keys: np.ndarray) -> np.ndarray:
        return self.intercept + self.corrections_for(keys)

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"judgement": self.judgement and asdict(self.judgement)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        stored = state.get("judgement")
        return super().from_state(state | {"judgement": stored and Judgement(**stored)})
