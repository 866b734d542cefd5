"""From held-out scores to the chance that a text matches, and to counts with intervals.

The unknown is a rising curve: the chance of a match at each score. Bayes' rule is applied on a grid
of logistic curves, each with a ceiling (look-alikes that score as matches do) and a floor (matches
that the model cannot see). Two things are evidence:

- Examples show where matches score, beside where the pile does. They say nothing of the ceiling,
  which is why, without marks, the share has only an upper bound.
- Texts are offered for their scores, never for their labels. So marks are no random sample of the
  pile, but they do show how often a text with a given score is a match.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from keras_mvae.constants import CONSTANTS

# Scores are in standard deviations from the pile's mean. The grid is finest where most texts lie.
_SCORES = 3 * np.sinh(np.linspace(-1.3, 2.7, 101))
_SLOPES = np.geomspace(0.6, 12, 9)
_CEILINGS, _FLOORS = np.array([0.998, 0.8, 0.55, 0.3]), np.array([1e-4, 0.003, 0.03])
# A reader may have picked rows blindly, or looked for one kind. That adds to the log-odds.
_CHANCES_OF_BIAS = {-8: 0.1, -3: 0.1, -1.25: 0.1, 0: 0.4, 1.25: 0.1, 3: 0.1, 8: 0.1}
_DRAWS = 1_000
_QUANTILES = (np.arange(_DRAWS) + 0.5) / _DRAWS


class Labelled(NamedTuple):
    """The held-out scores of marked texts."""

    matches: np.ndarray = np.zeros(0)
    others: np.ndarray = np.zeros(0)


@dataclass(frozen=True)
class Evidence:
    """Held-out scores. The review `offered` some marked texts, and the reader `picked` others."""

    pile: np.ndarray
    examples: np.ndarray
    offered: Labelled = Labelled()
    picked: Labelled = Labelled()


@cache
def _shapes() -> np.ndarray:
    """Logistic curves: (slope, midpoint, score)."""
    distances = _SCORES - _SCORES[4:-4:2, None]
    return special.expit(_SLOPES[:, None, None] * distances).clip(1e-20).astype(np.float32)


@cache
def _log_odds() -> np.ndarray:
    """Of a match, on every curve: (ceiling and floor and slope and midpoint, score)."""
    floored = _FLOORS[:, None, None, None] * (1 - _shapes()) + _shapes()
    curves = np.multiply.outer(_CEILINGS, floored)
    return special.logit(curves).reshape(-1, len(_SCORES)).astype(np.float32)


@cache
def _normal_draws(seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(special.ndtri(_QUANTILES))


def _histogram(scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    places = np.searchsorted((_SCORES[1:] + _SCORES[:-1]) / 2, scores)
    return np.bincount(places, weights, len(_SCORES)).astype(np.float32)


def _log_likelihood(
    log_odds: np.ndarray, matches: np.ndarray, others: np.ndarray, bias: float = 0
) -> np.ndarray:
    """Of two histograms."""
    used = matches + others > 0
    log_odds = log_odds[..., used] + bias
    return log_odds @ matches[used] - np.log1p(np.exp(log_odds)) @ (matches + others)[used]


def _belief_in_shapes(pile: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """The log chance of each logistic curve, before any mark."""
    counts = _shapes() @ _histogram(pile)
    # All curves that leave far less than one match in the pile are one case: there is none.
    shares = (counts.astype(float) / len(pile)).clip(0.02 / len(pile), 1 - 1e-6)
    steepness = np.log(_SLOPES / CONSTANTS["calibration/slope"])[:, None]
    prior = special.log_softmax(
        np.log(np.abs(np.gradient(special.logit(shares), axis=1)) + 1e-6)
        + CONSTANTS["calibration/share_power"] * np.log(shares)
        + np.log1p(-shares)
        - 0.5 * (steepness / CONSTANTS["calibration/slope_spread"]) ** 2
    )
    if not len(examples):
        return prior
    # If examples are drawn as the pile's matches are, these are the odds that a text with a given
    # score is an example. Half a match is added, for examples beyond the pile's highest score.
    examples = examples - CONSTANTS["calibration/easier"] * examples.std()
    of_examples = _histogram(examples) / len(examples)
    counts += 0.5 * _shapes() @ of_examples
    worth = min(CONSTANTS["calibration/examples"], len(examples))
    log_odds = np.log(_shapes()) + np.log(worth / counts)[..., None]
    evidence = _log_likelihood(log_odds, worth * of_examples, _histogram(pile))
    typical = special.log_softmax(prior + evidence)
    return np.logaddexp(typical, prior + np.log(CONSTANTS["calibration/atypical_odds"]))


@dataclass(frozen=True)
class Calibration:
    """Curves drawn from the posterior. Each gives the chance of a match at every score."""

    curves: np.ndarray

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        ceilings = np.log(CONSTANTS["calibration/ceiling_odds"]) * np.arange(len(_CEILINGS))
        floors = np.log(CONSTANTS["calibration/floor_odds"]) * np.arange(len(_FLOORS))
        shapes = _belief_in_shapes(evidence.pile, evidence.examples)
        prior = np.add.outer(np.add.outer(ceilings, floors), shapes).ravel()
        matches, others = map(_histogram, evidence.offered)
        offered = _log_likelihood(_log_odds(), matches, others)
        matches, others = map(_histogram, evidence.picked)
        picked = np.logaddexp.reduce(
            [
                _log_likelihood(_log_odds(), matches, others, bias) + np.log(chance)
                for bias, chance in _CHANCES_OF_BIAS.items()
            ]
        )
        posterior = special.softmax(prior + CONSTANTS["calibration/mark"] * (offered + picked))
        drawn = _log_odds()[np.searchsorted(posterior.cumsum(), _QUANTILES)]
        return cls(
            special.expit(drawn + CONSTANTS["calibration/error"] * _normal_draws(0)[:, None])
        )

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return np.interp(scores, _SCORES, self.curves.mean(0))

    def count_interval(self, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """A 90% interval for the matching rows among records of these scores and sizes."""
        mean = self.curves @ _histogram(scores, sizes)
        variance = (self.curves * (1 - self.curves)) @ _histogram(scores, sizes**2)
        counts = mean + np.sqrt(variance) * _normal_draws(1)
        return np.quantile(counts, [0.05, 0.95]).round().clip(0, sizes.sum()) + 0.0
