"""Least-squares learning from positive and unlabelled rows, with exact leave-one-out scores.

Round one regresses interest (1) against the pile (0). The pile's own interest documents only
shorten that direction; they do not turn it. Round two replaces each 0 with the chance, from round
one, that the document is of interest.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from keras_mvae.mixture import Mixture

_PENALTIES = (0.015, 0.006)
# What a likely match from the pile is worth beside an example.
_TRUST = 0.5


@dataclass
class Solution:
    """The score of a row x is `kernel(x, training rows) @ coefficients + coefficients.sum()`."""

    coefficients: np.ndarray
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


def _without_each_example(
    inverse: np.ndarray, coefficients: np.ndarray, positives: int
) -> np.ndarray:
    """Row i: the pile's held-out scores in round one, had example i not been there."""
    diagonal, across = inverse.diagonal(), inverse[:positives, positives:]
    step = across / diagonal[:positives, None]
    remaining = coefficients[positives:] - step * coefficients[:positives, None]
    return -remaining / (diagonal[positives:] - step * across)


def solve(gram: np.ndarray, positives: int) -> Solution:
    """`gram` is the kernel matrix of the examples followed by the pile."""
    weights, targets = _balanced(np.zeros(len(gram) - positives, np.float32), positives)
    inverse = _inverse(gram, weights, _PENALTIES[0])
    coefficients = inverse @ targets
    held_out = targets - coefficients / inverse.diagonal()
    mixture = Mixture.fit(held_out[:positives], held_out[positives:])
    # An example must not vouch for its neighbours in the pile and then be scored through them.
    chances = mixture.chance(_without_each_example(inverse, coefficients, positives))
    _, own_targets = _balanced(chances.astype(np.float32), positives)

    weights, targets = _balanced(mixture.chance(held_out[positives:]).astype(np.float32), positives)
    inverse = _inverse(gram, weights, _PENALTIES[1])
    coefficients = inverse @ targets
    residuals = coefficients.copy()
    residuals[:positives] = np.einsum("ij,ij->i", inverse[:positives], own_targets)
    return Solution(coefficients, targets - residuals / inverse.diagonal())
