"""A pile as a mixture of interest documents and others, seen through one score."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

# Below this chance of being of interest, nothing is a match, however poor the best F1 is.
_LOWEST_CHANCE = 0.25
# In standard deviations. Any pile could be read as all others that barely differ from the
# examples; the least slope rules that reading out.
_CLEAR_GAP, _LEAST_SLOPE = 3.0, 1.25


@dataclass(frozen=True)
class Mixture:
    """`share` of the pile is of interest; a document that scores `boundary` has even odds."""

    share: float
    boundary: float
    slope: float

    def chance(self, scores: np.ndarray) -> np.ndarray:
        return expit(self.slope * (scores - self.boundary))

    def best_f1_threshold(self, pile: np.ndarray) -> float:
        """F1 is highest when the chance must be above half of that F1 (Lipton et al., 2014)."""
        found = np.cumsum(np.sort(self.chance(pile))[::-1])
        best_f1 = (2 * found / (np.arange(1, len(pile) + 1) + found[-1])).max()
        return float(self.boundary + logit(max(best_f1 / 2, _LOWEST_CHANCE)) / self.slope)


def estimate_mixture(
    examples: np.ndarray, pile: np.ndarray, has_keyword: bool, cautious: bool = False
) -> Mixture:
    """From scores of documents that the scoring model did not see.

    Examples are seldom a random sample: some have quirks that nothing in the pile shares, and
    those score highest. So scores in the examples' top tenth count as equal, or those in their
    top half if that shows far more of the pile to be like them. And a pile that falls into two
    clear groups is believed before the examples' upper tail is.

    `cautious` keeps to the top tenth. It is for training, where too high a share spoils the
    ranking itself.
    """

    def levelled_above(quantile: float) -> Mixture:
        cap = np.quantile(examples, quantile)
        return _from_density_ratio(np.minimum(examples, cap), np.minimum(pile, cap))

    mixture = levelled_above(0.9)
    if not cautious and (lenient := levelled_above(0.5)).share > max(mixture.share + 0.3, 0.5):
        mixture = lenient
    by_groups = _from_two_groups(examples, pile, has_keyword)
    return by_groups if by_groups and by_groups.share > mixture.share else mixture


def _from_density_ratio(examples: np.ndarray, pile: np.ndarray) -> Mixture:
    """Fit pile density / example density = share + exp(intercept - slope * score).

    The first term is the pile's interest documents, which score as the examples do. The second
    is the others, which thin out as the score rises.
    """
    centre = examples.mean()
    spread = np.sqrt((examples.var() + pile.var()) / 2) + 1e-9
    scores = (np.concatenate([examples, pile]) - centre) / spread
    in_pile = np.arange(len(scores)) >= len(examples)
    prior_odds = np.log(len(pile) / len(examples))

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        log_share, intercept, slope = parameters
        others = intercept - slope * scores
        odds = prior_odds + np.logaddexp(log_share, others)
        residual = expit(odds) - in_pile
        of_others = residual * expit(others - log_share)
        gradient = [residual.sum() - of_others.sum(), of_others.sum(), -of_others @ scores]
        value = np.logaddexp(0, odds).sum() - odds[in_pile].sum()
        # Half a document in favour of a larger share settles a pile that looks just like the
        # examples; the slope's penalty settles one that is perfectly apart.
        value += -0.5 * log_share + 0.01 * slope**2
        return value, np.add(gradient, [-0.5, 0, 0.02 * slope])

    bounds = [(-np.log(2 * len(pile)), 0), (-50, 50), (_LEAST_SLOPE, 50)]
    fits = (
        minimize(loss, [np.log(start), -2, 2], jac=True, bounds=bounds) for start in (0.02, 0.7)
    )
    log_share, intercept, slope = min(fits, key=lambda fit: fit.fun).x
    boundary = centre + spread * (intercept - log_share) / slope
    return Mixture(float(np.exp(log_share)), float(boundary), float(slope / spread))


def _from_two_groups(examples: np.ndarray, pile: np.ndarray, has_keyword: bool) -> Mixture | None:
    """Two Gaussians fitted to the pile, if they lie well apart with the examples in the upper."""
    low, high = np.quantile(pile, 0.02), np.median(examples)
    share, variance = 0.5, pile.var() / 4 + 1e-12
    for _ in range(60):
        if high <= low or not 0 < share < 1:
            return None
        slope = (high - low) / variance
        mixture = Mixture(float(share), (low + high) / 2 - logit(share) / slope, slope)
        upper = mixture.chance(pile).clip(1e-12, 1 - 1e-12)
        low, high = np.average(pile, weights=1 - upper), np.average(pile, weights=upper)
        share = upper.mean()
        variance = np.mean(upper * (pile - high) ** 2 + (1 - upper) * (pile - low) ** 2) + 1e-12
    lowest, low_side = np.quantile(examples, [0.05, 0.2])
    if has_keyword:
        # A small upper group can be a mere tail, so it needs the wider gap.
        is_clear = high - low > (_CLEAR_GAP - share) * variance**0.5 and high > lowest
    else:
        # A small lower group may only be junk or another language, and the upper one the others.
        is_clear = high - low > (_CLEAR_GAP + share) * variance**0.5 and high > low_side
    return mixture if is_clear and mixture.boundary < low_side else None
