"""How much of a pile is of interest, judged from its scores and the examples' held-out ones.

The pile's density over the examples' is modelled as `share + exp(intercept - slope * score)`.
The first term is the pile's matches, which score as the examples do. The second is the other
documents, which thin out as the score rises. Others that score just as the examples do cannot be
told from matches, so without marks the share is strictly an upper bound.
"""

from dataclasses import dataclass

import numpy as np

from keras_mvae.scoring.constants import CONSTANTS

# Below this chance of being of interest, nothing is a match, however poor the best F1 is.
_LOWEST_CHANCE = 0.05
_SLOPE_STEPS = np.linspace(-2.2, 2.2, 9)  # standard deviations of the slope's log-normal prior
_INTERCEPTS = np.linspace(-14, 2, 49)
_SHARES, _BINS = 160, 32


@dataclass(frozen=True)
class Mixture:
    """`interval` holds `share` at 90%, and `threshold` has the best expected F1."""

    share: float
    interval: tuple[float, float]
    threshold: float


def estimate_mixture(examples: np.ndarray, pile: np.ndarray) -> Mixture:
    """From the posterior on a grid of shares, slopes and intercepts."""
    spread = np.sqrt(examples.var() + pile.var() / len(examples)) + 1e-6
    both = np.append(examples, pile).clip(examples.min() - 1.5 * spread, examples.max())
    counts, edges = np.histogram(both, _BINS, (both.min(), both.max() + 1e-7))
    in_pile = np.histogram(both[len(examples) :], edges)[0]
    scores = (edges[1:] + edges[:-1]) / 2

    shares = np.geomspace(0.25 / len(pile), 1, _SHARES)
    slopes = CONSTANTS["share/slope"] * np.exp(0.45 * _SLOPE_STEPS)
    exponents = _INTERCEPTS[:, None] - slopes[:, None, None] * (scores - examples.mean()) / spread
    matches = shares[:, None, None, None]
    ratios = matches + np.exp(exponents.clip(max=200))  # (share, slope, intercept, score)
    odds = ratios * len(pile) / len(examples)  # that a document with that score is the pile's
    prior = CONSTANTS["share/power"] * np.log(matches[..., 0]) - _SLOPE_STEPS[:, None] ** 2 / 2
    fits = np.log(odds) @ in_pile - np.log1p(odds) @ counts + prior
    posterior = np.exp(fits - fits.max())
    posterior /= posterior.sum()
    masses = posterior.sum((1, 2))
    low, share, high = np.interp([0.05, 0.5, 0.95], masses.cumsum() - masses / 2, shares).tolist()

    # F1 is highest when the chance must be above half of that F1 (Lipton et al., 2014).
    chances = np.tensordot(posterior, matches / ratios, 3)
    found, accepted = np.cumsum([(chances * in_pile)[::-1], in_pile[::-1]], axis=1)
    best_f1 = (2 * found / (accepted + found[-1])).max()
    threshold = np.interp(max(best_f1 / 2, _LOWEST_CHANCE), chances, scores)
    return Mixture(share, (low if low * len(pile) >= 1.5 else 0.0, high), float(threshold))
