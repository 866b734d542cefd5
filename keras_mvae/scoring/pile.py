"""The score with a pile: linear in smooth features of the MVAE's latent, and in some modalities."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from keras_mvae.estimators.sampling import at_most
from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.scaling import Scaling
from keras_mvae.modalities.tfidf import gram
from keras_mvae.scoring.constants import constant
from keras_mvae.scoring.latent import LatentModel
from keras_mvae.scoring.ridge import Solution
from keras_mvae.scoring.scorer import Parts, Scorer
from keras_zoo_core.encoders.pooling import unit_rows

_LANDMARKS = 512
_SHARPNESS = 2.5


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


@dataclass
class PileScorer(Scorer):
    """`corrections` turn the score of each pile document in `keys` into its held-out one."""

    space: Parts
    scales: dict[str, float]
    weights: Parts
    intercept: float
    keys: np.ndarray
    corrections: np.ndarray

    @classmethod
    def untrained(
        cls, latent: LatentModel, scaling: Scaling, scaled: Views, callbacks: Any = None
    ) -> tuple[Self, Views]:
        """Train the MVAE, which never learns which rows are examples. Also return the features."""
        inputs = latent.fit(scaling, scaled, callbacks)
        codes = latent.network.encode(inputs)
        scales = {name: constant("pile", name) ** 0.5 for name in ["latent", *scaled]}
        scales = {name: scale for name, scale in scales.items() if scale}
        space, nothing = latent_space(codes, inputs, latent.seed), np.zeros(0)
        scorer = cls(latent, nothing, space, scales, {}, 0.0, np.zeros(0, "<u8"), nothing)
        return scorer, scorer._features(scaled, codes)

    @property
    def widths(self) -> dict[str, int]:
        """Of each modality before it is scaled."""
        scalers, shapes = self.latent.scaling.scalers, self.latent.network.shapes
        return {name: getattr(one, "width", shapes[name][0]) for name, one in scalers.items()}

    def _places(self, codes: np.ndarray) -> np.ndarray:
        return (codes - self.space["origin"]) @ self.space["metric"]

    def encode(self, views: Views) -> np.ndarray:
        return self._places(self.latent.encode(views))

    def _unweighted(self, scaled: Views, codes: np.ndarray | None = None) -> Views:
        if codes is None:
            codes = self.latent.network.encode(self.latent.inputs(scaled))
        likeness = _likeness(self._places(codes), self.space["landmarks"])
        blocks = {"latent": likeness - self.space["centre"]}
        for name in self.scales:
            if name in scaled:
                rows = scaled[name]
                is_whole = sparse.issparse(rows) or not np.isnan(rows[:, 0]).any()
                blocks[name] = rows if is_whole else np.nan_to_num(rows)
        return blocks

    def _features(self, scaled: Views, codes: np.ndarray | None = None) -> Views:
        blocks = self._unweighted(scaled, codes)
        blocks["latent"] = blocks["latent"] @ self.space["whitening"]
        return {name: rows * np.float32(self.scales[name]) for name, rows in blocks.items()}

    def features(self, views: Views) -> Views:
        """The blocks in which the score is linear. The kernel is the sum of their dot products."""
        return self._features(self.latent.scaling(views))

    def kernel(self, features: Views) -> np.ndarray:
        """Of the training rows, with the products that scaling has already worked out."""
        known = self.latent.scaling.grams
        total = gram(np.hstack([rows for name, rows in features.items() if name not in known]))
        for name in sorted(known.keys() & features.keys()):
            total += np.float32(self.scales[name] ** 2) * known[name]
        return total

    def adopt(self, features: Views, solution: Solution) -> np.ndarray:
        """Take the solution's weights. Return what makes each row's score its held-out one."""
        self.weights = {name: rows.T @ solution.coefficients for name, rows in features.items()}
        self.intercept = solution.intercept
        fitted = sum(rows @ self.weights[name] for name, rows in features.items())
        return solution.held_out - fitted - self.intercept

    def correct(self, keys: np.ndarray, corrections: np.ndarray) -> None:
        self.keys, first = np.unique(keys, return_index=True)
        self.corrections = corrections[first].astype(np.float32)

    def _terms(self, blocks: Views) -> Parts:
        weights = self.weights | {"latent": self.space["whitening"] @ self.weights["latent"]}
        return {n: self.scales[n] * (rows @ weights[n]).astype(float) for n, rows in blocks.items()}

    def score(self, views: Views, keys: np.ndarray) -> np.ndarray:
        terms = self._terms(self._unweighted(self.latent.scaling(views)))
        return sum(terms.values(), self.baseline(views, keys))

    def parts(self, views: Views) -> Parts:
        """What the score loses without each modality. "latent" is what they say only together."""
        scaled = self.latent.scaling(views)
        inputs, encode = self.latent.inputs(scaled), self.latent.network.encode
        terms = self._terms(self._unweighted(scaled, encode(inputs)))
        parts, together = {}, terms["latent"]
        for name, rows in inputs.items():
            codes = encode(inputs | {name: np.full_like(rows, np.nan)})
            loss = terms["latent"] - self._terms(self._unweighted({}, codes))["latent"]
            parts[name], together = terms.get(name, 0) + loss, together - loss
        return parts | {"latent": together}

    def baseline(self, views: Views, keys: np.ndarray) -> np.ndarray:
        return self.intercept + corrections_for(keys, self.keys, self.corrections)
