"""The model of a pile with several kinds: the finder's score of each, joined by a mixture."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.reader import Reader
from keras_mvae.networks.inputs import take_rows
from keras_mvae.scoring.descriptions import Judgement, description_rows
from keras_mvae.scoring.learner import Learner
from keras_mvae.scoring.mixture import KindMixture
from keras_mvae.scoring.pile import PileScorer
from keras_mvae.scoring.scorer import Parts
from keras_mvae.scoring.search import READER_SAMPLE, PileSearch
from keras_zoo_core.encoders.pooling import unit_rows


def _places(features: Views, origin: Parts) -> np.ndarray:
    return unit_rows(np.hstack([unit_rows(features[name] - mean) for name, mean in origin.items()]))


@dataclass(frozen=True)
class KindScorer:
    """`weights` and `intercepts` have a column for each kind. `base` gives the features."""

    base: PileScorer
    weights: Parts
    intercepts: np.ndarray
    origin: Parts  # the pile's mean in the blocks on which the mixture lies
    mixture: KindMixture

    def assign(self, views: Views) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `KindMixture.assign`."""
        features = self.base.features(views)
        scores = sum(features[name] @ weights for name, weights in self.weights.items())
        return self.mixture.assign(_places(features, self.origin), scores + self.intercepts)

    def get_state(self) -> dict[str, Any]:
        return vars(self) | {"base": self.base.get_state(), "mixture": asdict(self.mixture)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        base, mixture = PileScorer.from_state(state["base"]), KindMixture(**state["mixture"])
        return cls(base, state["weights"], state["intercepts"], state["origin"], mixture)


class KindSearch(PileSearch):
    """Has the finder's sample, MVAE and learner, and asks the learner about each kind in turn."""

    def _consult(self, reader: Reader) -> None:
        """Each description costs a reading, so only a sample is read, and its judgement carried."""
        features, count = self._learner.features, len(self._described)
        texts = self._pile.take(self._sample[:READER_SAMPLE]).texts
        view = reader.read(texts, verbose=self.training.verbose)
        read = take_rows(features, slice(len(texts)))
        self._scorer.judgement = Judgement.fit(read, view, count, len(texts))
        block = self._scorer.judgement.block(features, None)
        block[self._described] = description_rows(block[: len(texts)], count)
        self._learner = Learner(features | {"reader": block}, len(self._sample))

    def fit_kinds(self, kinds: np.ndarray, count: int) -> KindScorer:
        """From the kind of each example and then of each description, where `count` is "other"."""
        features, ones = self._learner.features, np.ones(len(kinds))
        weights = {n: np.zeros((rows.shape[1], count), np.float32) for n, rows in features.items()}
        intercepts, scores = np.zeros(count), np.zeros((self._count, count))
        for kind in range(count):
            fit = self._learner.fit(self._given, kinds == kind, ones)
            intercepts[kind], scores[:, kind] = fit.intercept, fit.held_out
            for name, values in fit.weights.items():
                weights[name][:, kind] = values
        blocks = features.keys() & {"latent", "semantic"}
        origin = {name: features[name][: len(self._sample)].mean(0) for name in sorted(blocks)}
        is_example = np.isin(self._given, self._examples)
        mixture = KindMixture.fit(_places(features, origin), scores, kinds, is_example)
        base = replace(self._scorer, examples=np.zeros(0))
        return KindScorer(base, weights, intercepts, origin, mixture)
