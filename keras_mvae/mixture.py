"""A pile as a mixture of interest documents and others, seen through one score."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

# Below this chance of being of interest, nothing is a match, however poor the best F1 is.
_LOWEST_CHANCE = 0.25


@dataclass(frozen=True)
class Mixture:
    """Models pile density / interest density as `share + exp(intercept - slope * score)`.

    The first term is the pile's interest documents, which score as the examples do. The second
    is the others, which thin out as the score rises.
    """

    share: float
    intercept: float
    slope: float

    @classmethod
    def fit(cls, interest: np.ndarray, pile: np.ndarray) -> Self:
        """Maximum likelihood, from scores of documents that the scoring model did not see."""
        centre = interest.mean()
        spread = np.sqrt((interest.var() + pile.var()) / 2) + 1e-9
        scores = (np.concatenate([interest, pile]) - centre) / spread
        in_pile = np.arange(len(scores)) >= len(interest)
        prior_odds = np.log(len(pile) / len(interest))

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            log_share, intercept, slope = parameters
            others = intercept - slope * scores
            odds = prior_odds + np.logaddexp(log_share, others)
            residual = expit(odds) - in_pile
            of_others = residual * expit(others - log_share)
            gradient = [residual.sum() - of_others.sum(), of_others.sum(), -of_others @ scores]
            # Half a document in favour of a larger share settles a pile that looks just like
            # the examples; the slope's penalty settles one that is perfectly apart.
            value = np.logaddexp(0, odds).sum() - odds[in_pile].sum()
            value += -0.5 * log_share + 0.01 * slope**2
            return value, np.add(gradient, [-0.5, 0, 0.02 * slope])

        bounds = [(-np.log(2 * len(pile)), 0), (-50, 50), (0.5, 50)]
        fits = (
            minimize(loss, [np.log(start), -2, 2], jac=True, bounds=bounds) for start in (0.02, 0.7)
        )
        log_share, intercept, slope = min(fits, key=lambda fit: fit.fun).x
        return cls(float(np.exp(log_share)), intercept + slope * centre / spread, slope / spread)

    def chance(self, scores: np.ndarray) -> np.ndarray:
        """The chance that a document of the pile with this score is of interest."""
        return expit(np.log(self.share) - self.intercept + self.slope * scores)

    def best_f1_threshold(self, pile: np.ndarray) -> float:
        """F1 is highest when the chance must be above half of that F1 (Lipton et al., 2014)."""
        found = np.cumsum(np.sort(self.chance(pile))[::-1])
        best_f1 = (2 * found / (np.arange(1, len(pile) + 1) + found[-1])).max()
        chance = max(best_f1 / 2, _LOWEST_CHANCE)
        log_odds = np.log(chance / (1 - chance))
        return float((log_odds - np.log(self.share) + self.intercept) / self.slope)
