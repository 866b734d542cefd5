"""From a training set to a scorer and a decision, for each way of fitting."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from keras_mvae.documents.reading import Documents
from keras_mvae.documents.training_set import TrainingSet
from keras_mvae.modalities.embeddings import origins
from keras_mvae.modalities.featurizer import Featurizer, stack_views
from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.scaling import Scaling
from keras_mvae.networks.inputs import take_rows
from keras_mvae.presets import Settings
from keras_mvae.scoring import screening, sphere
from keras_mvae.scoring.constants import constant
from keras_mvae.scoring.decision import FEWEST_TO_JUDGE, Decision, decide, decide_alone
from keras_mvae.scoring.familiarity import FamiliarityScorer
from keras_mvae.scoring.latent import LatentModel
from keras_mvae.scoring.pile import PileScorer
from keras_mvae.scoring.quirks import shared_quirks
from keras_mvae.scoring.ridge import examples_against_pile
from keras_mvae.scoring.scorer import Scorer, content

_HARDLY_ANY = 0.005
_OF_CONTENT = ("semantic", "density", "vocabulary", "characters")


@dataclass
class Fitted:
    """`pile_scores` are held out, and NaN for a blank text."""

    scorer: Scorer
    decision: Decision
    pile_scores: np.ndarray | None = None


def scores_of(featurizer: Featurizer, scorer: Any, documents: Documents, task: str) -> np.ndarray:
    """NaN for a blank text."""
    batches = featurizer.batches(documents, task)
    scores = np.concatenate([scorer.score(views, batch.keys) for batch, views in batches])
    return np.where(documents.is_blank, np.nan, scores)


def content_views(featurizer: Featurizer, texts: Documents, widths: dict[str, int]) -> Views:
    """Views of a description, which says what the matches are about but not how they look.

    `widths` are those of all the modalities.
    """
    views = featurizer.only(_OF_CONTENT)(texts)
    if not views:
        raise ValueError(f"A description needs one of the modalities {_OF_CONTENT}.")
    for name, kind in featurizer.kinds.items():
        shape = len(texts), widths[name]
        if name not in views:
            absent = sparse.csr_array(shape) if kind == "counts" else np.full(shape, np.nan)
            views[name] = absent.astype(np.float32)
    return views


@dataclass
class Fit:
    """One run of training."""

    data: TrainingSet
    featurizer: Featurizer
    settings: Settings
    recall: float | None = None
    seed: int = 0
    strategy: Any = None
    callbacks: Any = None
    verbose: bool = False

    def run(self) -> Fitted:
        pile = self.data.pile.take(self.data.pile_rows)
        alone = {"familiarity": self._familiarity, "sphere": self._sphere}[self.settings.scorer]
        fitted = self._against_pile(pile) if len(pile) else alone()
        interval = fitted.decision.interval or (0, 1)
        caveat = shared_quirks(self.data.examples.texts, pile.texts, interval[0] < _HARDLY_ANY)
        return replace(fitted, decision=fitted.decision.with_caveat(caveat))

    def _task(self, name: str) -> str:
        return name if self.verbose else ""

    def _views(self, documents: Documents, what: str) -> Views:
        return self.featurizer.views(documents, self._task(f"Reading {what}"))

    def _latent(self) -> LatentModel:
        weights = {name: constant("input", name) for name in self.featurizer.kinds}
        return LatentModel(self.settings, self.seed, self.strategy, weights)

    def _scaling(self, views: Views, origins: Any = None) -> Scaling:
        kinds, n_clusters = self.featurizer.kinds, self.settings.n_clusters
        return Scaling.standard(views, kinds, n_clusters, self.seed, origins)

    def _sphere(self) -> Fitted:
        counts = [name for name, kind in self.featurizer.kinds.items() if kind == "counts"]
        if counts or len(self.data.counter_examples):
            unusable = f"the modality {counts[0]!r}" if counts else "counter-examples"
            raise ValueError(
                f"Without a pile, the paper preset cannot use {unusable}. Give a pile, or choose "
                "another preset."
            )
        views = self._views(self.data.examples, "the examples")
        latent = LatentModel(self.settings, self.seed, self.strategy)
        held_out = sphere.held_out_scores(latent, views) if self.recall else None
        scorer = sphere.SphereScorer.fit(latent, views, self.callbacks)
        return Fitted(scorer, decide_alone(held_out, self.recall))

    def _familiarity(self) -> Fitted:
        views = self._views(self.data.examples, "the examples")
        scaling = self._scaling(views, origins(self.featurizer.encoder))
        others = self.data.counter_examples
        wrong = self._views(others, "counter-examples") if len(others) else None
        latent = self._latent()
        scorer, held_out = FamiliarityScorer.fit(latent, scaling, views, wrong, self.callbacks)
        return Fitted(scorer, decide_alone(held_out, self.recall))

    def _against_pile(self, sample: Documents) -> Fitted:
        data, size, count = self.data, len(sample), len(self.data.examples)
        if self.recall and count < FEWEST_TO_JUDGE:
            raise ValueError(
                f"`recall` needs at least {FEWEST_TO_JUDGE} different examples to set a threshold "
                f"from. Received: {count}. Add examples, or leave it out."
            )
        parts = [self._views(sample, "the pile")]
        if count:
            parts.append(self._views(data.examples, "the examples"))
        if len(data.description):
            widths = {name: rows.shape[1] for name, rows in parts[0].items()}
            parts.append(content_views(self.featurizer, data.description, widths))
        if len(data.counter_examples):
            parts.append(self._views(data.counter_examples, "counter-examples"))
        views = stack_views(parts)
        scaling = self._scaling(views)
        scaled = scaling(views)
        scorer, features = PileScorer.untrained(self._latent(), scaling, scaled, self.callbacks)
        scorer.examples = content(scaling, take_rows(scaled, slice(size, size + count)))

        others = len(data.description) + len(data.counter_examples)
        targets = np.arange(count + others) < count + len(data.description)
        weights = np.append(data.weights, np.ones(others))
        solution = examples_against_pile(scorer.kernel(features), targets, weights)
        corrections = scorer.adopt(features, solution)[:size]
        # A near-copy of a training row takes that row's correction, and so is held out with it.
        place = np.full(data.groups.max() + 1, -1)
        place[data.groups[data.pile_rows]] = np.arange(size)
        copies = np.flatnonzero(place[data.groups] >= 0)
        keys, originals = data.pile.keys[copies], place[data.groups[copies]]
        scorer.correct(keys, corrections[originals])

        examples = solution.held_out[size : size + count]
        scores = np.full(len(data.pile), np.nan)
        scores[data.pile_rows] = solution.held_out[:size]
        rest = np.flatnonzero(np.isnan(scores) & ~data.pile.is_blank)
        if len(rest):
            scores[rest] = self._score_rest(scorer, rest, scaled, solution.held_out)
        if not data.pile.columns:  # what was added to a copy must not hide that it matches
            lift = (solution.held_out[originals] - scores[copies]).clip(0)
            scores[copies] += lift
            scorer.correct(keys, corrections[originals] + lift)
        scaling.grams.clear()
        is_unknown = (data.known == 0) & ~data.pile.is_blank
        decision = decide(examples, scores[is_unknown], self.recall)
        known = int((data.known > 0).sum()), int((data.known < 0).sum()), int(is_unknown.sum())
        return Fitted(scorer, decision.with_known(*known), scores)

    def _score_rest(
        self, scorer: PileScorer, rest: np.ndarray, scaled: Views, held_out: np.ndarray
    ) -> np.ndarray:
        """The rows of the pile that were not trained on."""
        documents, scaling = self.data.pile.take(rest), scorer.latent.scaling

        def score(part: Documents) -> np.ndarray:
            return scores_of(self.featurizer, scorer, part, self._task("Scoring"))

        if len(rest) < screening.SMALLEST_PILE or not (self.featurizer.encoder and scaling.grams):
            return score(documents)
        size, count = len(self.data.pile_rows), len(self.data.examples)
        threshold = decide(held_out[size : size + count], held_out[:size], self.recall).threshold
        screen = screening.Screen.fit(scaling, scaled, held_out, size)
        guesses = screen.guess(self.featurizer, documents, self._task("Screening"))
        accepted = screen.held_out[held_out > threshold]
        floor = np.quantile(accepted, 0.02) if len(accepted) else np.inf
        return screening.score_promising(
            guesses, lambda rows: score(documents.take(rows)), threshold, floor
        )
