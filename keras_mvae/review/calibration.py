"""From held-out scores and marks to probabilities, and to a count of matches with an interval.

Texts are offered for their scores, never for their labels. Their marks are no random sample of the
pile, but they do show how often a text with a given score is a match. That curve is inferred here,
by Bayes' rule on a grid of rising curves, and applied to the unread texts' scores.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy import special, stats

# Scores are in standard deviations from the pile's mean. The grid is finest where most texts lie.
_SCORES = 3 * np.sinh(np.linspace(-1.3, 2.7, 101))
_DRAWS = 1_000


@dataclass(frozen=True)
class Prior:
    """What is believed before any mark. `benchmarks.review.design` varies each of these."""

    # Examples are often easier or more alike than the pile's matches. This is the chance that they
    # are typical, and even then they count as this many at most.
    typical: float = 0.75
    examples_worth: float = 10
    # Standard deviations in log-odds: of the share from its first estimate, and of the real curve
    # from the nearest one on the grid.
    share_error: float = 1.5
    curve_error: float = 0.2


@dataclass(frozen=True)
class Evidence:
    """Held-out scores. Those of marks come as a pair: the matches', then the others'."""

    pile: np.ndarray
    examples: np.ndarray
    offered: tuple[np.ndarray, np.ndarray]
    picked: tuple[np.ndarray, np.ndarray]  # by the reader


@cache
def _shapes() -> tuple[np.ndarray, np.ndarray]:
    """Logistic curves and their squares, which fall off sooner, with their log prior chances."""
    axes = _SCORES[8:-4], np.geomspace(0.6, 12, 9), [1, 2]
    middle, slope, power = (axis.reshape(-1, 1) for axis in np.meshgrid(*axes))
    shapes = special.expit(slope * (_SCORES - middle)) ** power
    belief = stats.norm.logpdf(np.log(slope[:, 0] / 2.5), 0, 0.7)
    return shapes.clip(1e-9).astype(np.float32), belief


def _histogram(scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    places = np.searchsorted((_SCORES[1:] + _SCORES[:-1]) / 2, scores)
    return np.bincount(places, weights, len(_SCORES)).astype(np.float32)


def _shifted(chances: np.ndarray, log_odds: float | np.ndarray) -> np.ndarray:
    odds = chances / (1 - chances) * np.exp(log_odds, dtype=np.float32)
    return odds / (1 + odds)


def _log_likelihood(
    curves: np.ndarray, marks: tuple[np.ndarray, np.ndarray], shift: float = 0
) -> np.ndarray:
    matches, others = map(_histogram, marks)
    used = matches + others > 0
    odds = curves[:, used] / (1 - curves[:, used]) * np.float32(np.exp(shift))
    return np.log(odds) @ matches[used] - np.log1p(odds) @ (matches + others)[used]


def _log_likelihood_of_picks(
    curves: np.ndarray, marks: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """A reader may have picked rows blindly, or looked for one kind. That multiplies the odds."""
    chances = {-8: 0.1, -3: 0.1, -1.25: 0.1, 0: 0.4, 1.25: 0.1, 3: 0.1, 8: 0.1}
    each = [_log_likelihood(curves, marks, shift) + np.log(p) for shift, p in chances.items()]
    return np.logaddexp.reduce(each)


def _belief_before_marks(
    evidence: Evidence, shares: np.ndarray, first_share: float, prior: Prior
) -> np.ndarray:
    """The log chance of each shape, given the share of matches that it would mean."""
    shapes, belief = _shapes()
    errors = special.logit(shares) - special.logit(np.clip(first_share, 0.002, 0.9))
    vague = special.log_softmax(belief - 0.5 * (errors / prior.share_error) ** 2)
    if not (count := len(evidence.examples)):
        return vague
    # A typical example is a match drawn from the pile, or from beyond the pile's highest score.
    examples = _histogram(evidence.examples) / count
    totals = shares + shapes @ examples / len(evidence.pile)
    fits = np.log(shapes[:, examples > 0]) @ examples[examples > 0] - np.log(totals)
    informed = special.log_softmax(belief + min(count, prior.examples_worth) * fits)
    chances = np.array([[prior.typical], [1 - prior.typical]])
    return special.logsumexp([informed, vague], axis=0, b=chances)


@dataclass(frozen=True)
class Calibration:
    """Curves drawn from the posterior. Each gives the chance of a match at every score."""

    curves: np.ndarray

    @classmethod
    def fit(cls, evidence: Evidence, first_share: float, prior: Prior) -> Self:
        shapes = _shapes()[0]
        shares = shapes @ _histogram(evidence.pile) / len(evidence.pile)
        belief = _belief_before_marks(evidence, shares, first_share, prior)
        # No curve quite reaches 0 or 1, so that one surprising mark cannot outweigh the rest.
        curves = 0.999 * (0.998 * shapes + 0.002 * shares[:, None])
        belief += _log_likelihood(curves, evidence.offered)
        if any(map(len, evidence.picked)):
            belief += _log_likelihood_of_picks(curves, evidence.picked)
        steps = (np.arange(_DRAWS) + 0.5) / _DRAWS
        drawn = curves[np.searchsorted(special.softmax(belief).cumsum(), steps)]
        return cls(_shifted(drawn, prior.curve_error * _normal_draws(0)[:, None]))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return np.interp(scores, _SCORES, self.curves.mean(0))

    def count_interval(self, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """A 90% interval for the matching rows among groups of these scores and sizes."""
        mean = self.curves @ _histogram(scores, sizes)
        variance = (self.curves * (1 - self.curves)) @ _histogram(scores, sizes**2)
        counts = mean + np.sqrt(variance) * _normal_draws(1)
        return np.quantile(counts, [0.05, 0.95]).round().clip(0, sizes.sum())


@cache
def _normal_draws(seed: int) -> np.ndarray:
    quantiles = special.ndtri((np.arange(_DRAWS) + 0.5) / _DRAWS)
    return np.random.default_rng(seed).permutation(quantiles)
