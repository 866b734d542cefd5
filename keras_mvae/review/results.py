"""The last fit with the newest marks laid over it."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from keras_mvae.classifier import OneClassTextClassifier
from keras_mvae.review.learning import Fit, Learner, cut_off
from keras_mvae.scoring.pile import PileScorer

_CLEAR_F1 = 0.7


@dataclass(frozen=True)
class Results:
    """`labels` holds 1, 0 or NaN for each row. Before the first mark, the first model answers."""

    learner: Learner
    fit: Fit
    labels: np.ndarray

    @cached_property
    def _is_unread(self) -> np.ndarray:
        return np.isnan(self.labels) & ~self.learner.pile.is_blank

    @property
    def _is_untouched(self) -> bool:
        return bool(np.isnan(self.labels).all())

    @cached_property
    def scores(self) -> np.ndarray:
        if self._is_untouched:
            return np.array(self.learner.model.pile_scores_)
        scores = (self.fit.scores - self.fit.threshold)[self.learner.pile.groups]
        beyond = np.ceil(np.abs(scores).max()) + 1
        return np.where(self._is_unread, scores, np.where(self.labels > 0, beyond, -beyond))

    @cached_property
    def probabilities(self) -> np.ndarray:
        guesses = self.fit.probabilities[self.learner.pile.groups]
        return np.where(self._is_unread, guesses, self.labels > 0)

    @property
    def share(self) -> float:
        if self._is_untouched:
            return cast(float, self.learner.model.pile_share_)
        return float(self.probabilities[~self.learner.pile.is_blank].mean())

    @cached_property
    def share_interval(self) -> tuple[float, float]:
        if self._is_untouched:
            return cast(tuple[float, float], self.learner.model.pile_share_interval_)
        pile = self.learner.pile
        unread = np.bincount(pile.groups, self._is_unread)
        counts = self.fit.calibration.count_interval(self.fit.scores, unread)
        low, high = ((counts + (self.labels[~pile.is_blank] > 0).sum()) / pile.sizes.sum()).tolist()
        return min(low, self.share), max(high, self.share)

    @property
    def verdict(self) -> str:
        if self._is_untouched:
            return self.learner.model.verdict_
        if not self._is_unread.any():
            return "Every text has been read, so the answers are your own."
        return self._judge(self.probabilities, self.scores > 0, "In this pile")[0]

    def _judge(self, chances: np.ndarray, accepted: np.ndarray, where: str) -> tuple[str, str]:
        """The verdict and the level of trust, for accepting rows with these chances."""
        if self.share_interval[0] == 0:
            return "You have marked no match so far, and there may be none.", "cannot tell"
        right = chances[accepted].sum()
        precision, recall = right / max(accepted.sum(), 1), right / chances.sum()
        text = (
            f"{where}, {_roughly(precision)} of the texts counted as matches should be right, and "
            f"they should hold {_roughly(recall)} of the true matches."
        )
        if 2 * right / (accepted.sum() + chances.sum()) >= _CLEAR_F1:
            return text, "clear"
        return f"{text} More marks would help.", "uncertain"

    def explain(self, texts: Any) -> pd.DataFrame:
        """It skips the share's interval and the verdict, which are slow on a large pile."""
        model, fit = self.learner.model, self.fit
        if not self._is_untouched:
            unused: Any = dict.fromkeys(["pile_scores", "share", "share_interval", "verdict"])
            model = model.with_head(fit.weights, fit.bias - fit.threshold, **unused)
        return model.explain(texts)

    @property
    def classifier(self) -> OneClassTextClassifier:
        """New texts come without marks, so their threshold is the best one for an unread pile."""
        model, fit, pile = self.learner.model, self.fit, self.learner.pile
        if self._is_untouched:
            return copy.copy(model)
        threshold = cut_off(fit.scores, fit.probabilities, pile.sizes, 0, model.recall)
        groups = pile.groups[~pile.is_blank]
        accepted = fit.scores[groups] > threshold
        verdict, trust = self._judge(fit.probabilities[groups], accepted, "Among new texts")
        learned = model.with_head(
            fit.weights,
            fit.bias - threshold,
            pile_scores=self.scores,
            share=self.share,
            share_interval=self.share_interval,
            verdict=verdict,
            trust=trust,
        )
        # A mark wins here too: a marked text is moved further than any text lies from the line.
        marked = ~np.isnan(self.labels) & ~pile.is_blank
        beyond = 2 * np.abs(fit.scores - threshold).max()
        moves = beyond * (2 * self.labels[marked] - 1)
        cast(PileScorer, learned.scorer_).correct(self.learner.keys[marked], moves)
        return learned


def _roughly(share: float) -> str:
    percent = 5 * round(20 * share)
    return {0: "hardly any", 100: "nearly all"}.get(percent, f"about {percent}%")
