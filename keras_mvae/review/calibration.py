"""From held-out scores and marks to probabilities, and to the share of matches with an interval.

Texts are offered for their scores, never for their labels. The marks are therefore no random
sample of the pile, but they do show without bias how often a text with a given score is a match.
That curve is inferred here, by Bayes' rule on a grid of rising curves, and applied to the unread
texts' scores.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy import special, stats

# Scores are in standard deviations from the pile's mean.
_SCORES = np.linspace(-4, 10, 113)
_DRAWS = 4_000
_EXAMPLES_WORTH = 10


@cache
def _curves() -> tuple[np.ndarray, np.ndarray]:
    """Logistic curves that may level off above 0, and the log of each one's prior chance."""
    axes = np.linspace(-3, 9, 97), np.geomspace(0.5, 12, 12), [1e-4, 0.003, 0.01, 0.03]
    middle, slope, floor = (axis.reshape(-1, 1) for axis in np.meshgrid(*axes))
    curves = floor + (0.999 - floor) * special.expit(slope * (_SCORES - middle))
    return curves, (
        stats.norm.logpdf(np.log(slope / 2.5), scale=0.7) - 0.5 * np.log(floor / 1e-4)
    ).ravel()


def _histogram(scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    places = np.interp(scores, _SCORES, np.arange(len(_SCORES))).round().astype(int)
    return np.bincount(places, weights, len(_SCORES))


@dataclass(frozen=True)
class Calibration:
    """Curves drawn from the posterior. Each gives the chance of a match at every score."""

    curves: np.ndarray

    @classmethod
    def fit(
        cls,
        pile: np.ndarray,
        examples: np.ndarray,
        marked: np.ndarray,
        labels: np.ndarray,
        first_share: float,
    ) -> Self:
        curves, log_prior = _curves()
        shares = curves @ _histogram(pile) / len(pile)
        belief = log_prior + stats.norm.logpdf(
            special.logit(shares), special.logit(np.clip(first_share, 0.005, 0.95)), 1.0
        )
        belief += np.log(curves) @ _histogram(marked[labels])
        belief += np.log1p(-curves) @ _histogram(marked[~labels])
        worth = min(1, _EXAMPLES_WORTH / max(len(examples), 1))
        belief += worth * (np.log(curves) @ _histogram(examples) - len(examples) * np.log(shares))
        steps = (np.arange(_DRAWS) + 0.5) / _DRAWS
        return cls(curves[np.searchsorted(special.softmax(belief).cumsum(), steps)])

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return np.interp(scores, _SCORES, self.curves.mean(0))

    def count_interval(self, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """A 90% interval for the matches among groups of these scores and numbers of rows."""
        mean = self.curves @ _histogram(scores, sizes)
        variance = (self.curves * (1 - self.curves)) @ _histogram(scores, sizes**2)
        counts = np.random.default_rng(0).normal(mean, np.sqrt(variance))
        return np.quantile(counts, [0.05, 0.95]).round().clip(0, sizes.sum())
