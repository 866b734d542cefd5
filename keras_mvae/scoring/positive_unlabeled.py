"""Least-squares learning from positive and unlabelled rows, with exact leave-one-out scores.

Round one regresses interest (1) against the pile (0). The pile's own interest documents only
shorten that direction; they do not turn it. Each later round replaces the 0s with the chance,
from the round before, that the document is of interest.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from keras_mvae.scoring.mixture import estimate_mixture

# The first is high: a freer model learns the examples' quirks, and later rounds never recover.
_PENALTIES = (0.02, 0.005, 0.003)
# What a likely match from the pile is worth beside an example.
_TRUST = 0.3
_PRIOR_WEIGHT = 0.06


@dataclass
class Solution:
    """A score is `(kernel(row, training rows) + 1) @ coefficients + prior_weight * prior`."""

    coefficients: np.ndarray
    prior_weight: float
    held_out: np.ndarray


def _inverse(gram: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    system = gram + np.float32(1)  # the constant stands for an intercept
    system[np.diag_indices_from(system)] += penalty / weights
    return linalg.inv(system, assume_a="pos", overwrite_a=True, check_finite=False)


def _balanced(chance: np.ndarray, positives: int) -> tuple[np.ndarray, np.ndarray]:
    """Weights and targets that give both classes half the weight. The last axis is the pile's."""
    examples = np.ones((*chance.shape[:-1], positives), chance.dtype)
    positive = np.concatenate([examples, _TRUST * chance], axis=-1)
    # The floor keeps a pile that is nearly all of interest from resting on a few documents.
    negative = np.concatenate([0 * examples, np.maximum(1 - chance, 0.05)], axis=-1)
    positive /= 2 * positive.sum(-1, keepdims=True)
    negative /= 2 * negative.sum(-1, keepdims=True)
    return positive + negative, positive / (positive + negative)


def _without_each_example(inverse: np.ndarray, targets: np.ndarray) -> list[np.ndarray]:
    """Held-out scores when example i is gone and the targets are `targets[i]`.

    Returns example i's own score, and a row of the pile's scores, for each i.
    """
    positives = len(targets)
    coefficients = targets @ inverse
    own, diagonal = coefficients.diagonal(), inverse.diagonal()
    across = inverse[:positives, positives:]
    step = across / diagonal[:positives, None]
    remaining = coefficients[:, positives:] - step * own[:, None]
    pile = targets[:, positives:] - remaining / (diagonal[positives:] - step * across)
    return [1 - own / diagonal[:positives], pile]


def solve(gram: np.ndarray, positives: int, prior: np.ndarray, has_keyword: bool) -> Solution:
    """`gram` is the kernel matrix of the examples followed by the pile.

    `prior` is a standardised score from elsewhere. A pile that is nearly all of interest teaches
    little, so the fuller the pile seems, the more of that score is added unfitted.
    """
    chance = np.zeros(len(gram) - positives, np.float32)
    # An example must not vouch for its neighbours in the pile and then be scored through them,
    # so each has the pile's chances as they would be without it.
    chances_without = np.tile(chance, (positives, 1))
    share = 0.0
    for penalty in _PENALTIES:
        weights, targets = _balanced(chance, positives)
        inverse = _inverse(gram, weights, penalty)
        coefficients = inverse @ targets
        pile = (targets - coefficients / inverse.diagonal())[positives:]
        examples, pile_without = _without_each_example(
            inverse, _balanced(chances_without, positives)[1]
        )
        prior_weight = _PRIOR_WEIGHT * share**4
        examples += prior_weight * prior[:positives]
        pile += prior_weight * prior[positives:]
        pile_without += prior_weight * prior[positives:]
        mixture = estimate_mixture(
            examples.astype(float), pile.astype(float), has_keyword, cautious=True
        )
        share = mixture.share
        chance = mixture.chance(pile).astype(np.float32)
        chances_without = mixture.chance(pile_without).astype(np.float32)
    return Solution(coefficients, prior_weight, np.concatenate([examples, pile]))
