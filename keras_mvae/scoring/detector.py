"""From views to a decision: a strict scorer, a pile model when there is a pile, and a threshold."""

from typing import Any, Self

import numpy as np

from keras_mvae.estimators.sampling import at_most
from keras_mvae.modalities.documents import Documents
from keras_mvae.modalities.featurizer import COUNTS, Views, stack_views
from keras_mvae.networks.inputs import take_rows
from keras_mvae.presets import Settings
from keras_mvae.scoring.familiarity import FamiliarityScorer
from keras_mvae.scoring.latent import LatentModel
from keras_mvae.scoring.neighbours import nearest_row
from keras_mvae.scoring.pile import PileModel
from keras_mvae.scoring.sphere import SphereScorer

# With the pile's limit, this bounds the one square matrix that a fit holds.
_MAX_EXAMPLES_BESIDE_PILE = 2_000


def recall_threshold(held_out: np.ndarray, recall: float) -> float:
    """A new score falls below the k-th lowest of n held-out ones k / (n + 1) of the time."""
    return float(np.quantile(held_out, 1 - recall, method="weibull")) - 1e-6


class Detector:
    def __init__(self, latent: LatentModel) -> None:
        self.latent = latent
        self.scorer = SphereScorer(latent) if latent.settings.sphere else FamiliarityScorer(latent)
        self.pile: PileModel | None = None

    def pile_views(self, views: Views, strict_scores: np.ndarray | None = None) -> Views:
        """What the pile model reads. For the examples, pass their held-out `strict_scores`."""
        extended, is_training = dict(views), strict_scores is not None
        if "semantic" not in self.latent.settings.modalities:
            del extended["semantic"]
        if isinstance(self.scorer, SphereScorer):
            return extended | {"latent": self.latent.encode(views)}
        extended["latent"], errors = self.scorer.encode(views)
        scores = self.scorer.score(views, errors) if strict_scores is None else strict_scores
        extended["familiarity"] = scores[:, None]
        if words := self.scorer.vocabularies.get("vocabulary"):
            surprise = words.surprise(views["vocabulary"], is_training)
            extended["vocabulary/expected"] = surprise[:, None]
        return extended

    def fit_pile(
        self,
        examples: Views,
        strict_scores: np.ndarray,
        pile: Views,
        pile_keys: np.ndarray,
        has_keyword: bool,
    ) -> list[np.ndarray]:
        """Learn from the pile; return the held-out scores of the examples and of the pile."""
        rows = at_most(len(strict_scores), _MAX_EXAMPLES_BESIDE_PILE, self.latent.seed)
        examples = self.pile_views(take_rows(examples, rows), strict_scores[rows])
        both = stack_views([examples, self.pile_views(pile)])
        self.pile, held_out = PileModel.fit(both, pile_keys, has_keyword)
        return np.split(held_out, [len(rows)])

    def score(self, views: Views, documents: Documents) -> np.ndarray:
        """NaN for a blank text."""
        if self.pile:
            scores = self.pile.score(self.pile_views(views), documents.keys)
        else:
            scores = self.scorer.score(views)
        return np.where(documents.is_blank, np.nan, scores)

    def parts(self, views: Views) -> dict[str, np.ndarray]:
        return self.pile.parts(self.pile_views(views)) if self.pile else self.scorer.parts(views)

    def weigh_words(self, views: Views) -> np.ndarray:
        """The score of one-word documents, less the parts that only a whole text can have."""
        parts = self.parts(views)
        chosen = [parts[name] for name in ("semantic", *COUNTS) if name in parts]
        return np.sum(chosen or list(parts.values()), axis=0)

    def nearest_example(self, views: Views) -> np.ndarray:
        return nearest_row(
            self.latent.scaling(views)["semantic"], self.scorer.reference["semantic"]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, (self.get_state(), self.latent.settings)

    def get_state(self) -> dict[str, Any]:
        return {
            "latent": self.latent.get_state(),
            "scorer": self.scorer.get_state(),
            "pile": self.pile and self.pile.get_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], settings: Settings) -> Self:
        detector = cls(LatentModel.from_state(state["latent"], settings))
        detector.scorer.set_state(state["scorer"])
        detector.pile = state["pile"] and PileModel.from_state(state["pile"])
        return detector
