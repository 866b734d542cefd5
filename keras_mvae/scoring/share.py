"""How much of a pile is of interest, judged from its scores and the examples' held-out ones.

The pile's density over the examples' is modelled as `share + exp(intercept - slope * score)`.
The first term is the pile's matches, which score as the examples do. The second is the other
documents, which thin out as the score rises. Others that score just as the examples do cannot be
told from matches, so without marks the share is strictly an upper bound.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.special import expit, logit
from scipy.stats import chi2

# Below this chance of being of interest, nothing is a match, however poor the best F1 is.
_LOWEST_CHANCE = 0.25
# Any pile could be read as all others that barely differ from the examples. The least slope,
# for a standard deviation of the scores, rules that reading out.
_LEAST_SLOPE = 1.25
_DROP_FOR_90_PERCENT = chi2.ppf(0.9, 1) / 2
_BINS = 200


@dataclass(frozen=True)
class Mixture:
    """`interval` holds `share` at 90%. A document that scores `boundary` has even odds."""

    share: float
    interval: tuple[float, float]
    boundary: float
    slope: float

    def best_f1_threshold(self, pile: np.ndarray) -> float:
        """F1 is highest when the chance must be above half of that F1 (Lipton et al., 2014)."""
        found = np.cumsum(np.sort(expit(self.slope * (pile - self.boundary)))[::-1])
        best_f1 = (2 * found / (np.arange(1, len(pile) + 1) + found[-1])).max()
        return float(self.boundary + logit(max(best_f1 / 2, _LOWEST_CHANCE)) / self.slope)


def estimate_mixture(examples: np.ndarray, pile: np.ndarray) -> Mixture:
    """By maximum likelihood, with a profile-likelihood interval."""
    centre = examples.mean()
    spread = np.sqrt((examples.var() + pile.var()) / 2) + 1e-9
    # Examples are seldom a random sample, and those with a quirk of their own score highest.
    cap = np.quantile(examples, CAP)
    both = (np.minimum(np.concatenate([examples, pile]), cap) - centre) / spread
    counts, edges = np.histogram(both, _BINS)
    in_pile, scores = np.histogram(both[len(examples) :], edges)[0], (edges[1:] + edges[:-1]) / 2
    prior_odds = np.log(len(pile) / len(examples))

    def loss(parameters: np.ndarray, log_share: float) -> tuple[float, np.ndarray]:
        intercept, slope = parameters
        others = intercept - slope * scores
        odds = prior_odds + np.logaddexp(log_share, others)
        residual = (counts * expit(odds) - in_pile) * expit(others - log_share)
        # The slope's penalty settles a pile that lies perfectly apart from the examples.
        value = counts @ np.logaddexp(0, odds) - in_pile @ odds + 0.01 * slope**2
        return value, np.array([residual.sum(), 0.02 * slope - residual @ scores])

    @cache
    def best_for(log_share: float) -> tuple[float, float, float]:
        bounds = [(-50, 50), (_LEAST_SLOPE, 50)]
        fit = minimize(loss, [-2, 2], (log_share,), jac=True, bounds=bounds)
        return fit.fun, *fit.x

    least = float(-np.log(2 * len(pile)))  # half a document
    options = {"xatol": 0.005}
    found = minimize_scalar(lambda at: best_for(at)[0], bounds=(least, 0), options=options)
    log_share = float(found.x)

    def end(limit: float) -> float:
        def excess(at: float) -> float:
            return best_for(at)[0] - found.fun - _DROP_FOR_90_PERCENT

        return brentq(excess, limit, log_share, xtol=0.005) if excess(limit) > 0 else limit

    low, high = end(least), end(0.0)
    interval = 0.0 if low == least else float(np.exp(low)), float(np.exp(high))
    _, intercept, slope = best_for(log_share)
    boundary = centre + spread * (intercept - log_share) / slope
    return Mixture(float(np.exp(log_share)), interval, float(boundary), float(slope / spread))


CAP = 0.9
