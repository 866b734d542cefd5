"""Kernel ridge regression of examples against a pile, with leave-one-out scores.

The pile's own matches only shorten the direction from the pile to the examples; they do not turn
it. So the whole pile can count as 0, and the examples as 1.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from keras_mvae.scoring.constants import CONSTANTS


@dataclass
class Solution:
    """A new row scores `kernel(row, training rows) @ coefficients + intercept`."""

    coefficients: np.ndarray
    intercept: float
    held_out: np.ndarray


def held_out_ridge(gram: np.ndarray, targets: np.ndarray, noise: np.ndarray, pile: int) -> Solution:
    """`noise` is each row's penalty. The mean of the first `pile` rows scores 0."""
    means = gram[:pile].mean(0)
    system = gram - means - (means - means[:pile].mean())[:, None]
    system[np.diag_indices_from(system)] += noise
    inverse = linalg.inv(system, assume_a="pos", overwrite_a=True, check_finite=False)
    coefficients = inverse @ targets.astype(inverse.dtype)
    held_out = targets - coefficients / inverse.diagonal().astype(float)
    # A row of the pile also pulls the mean towards itself. This undoes that, to first order.
    pull = coefficients.sum() / pile
    held_out[:pile] += pull * (1 / inverse.diagonal() - noise)[:pile]
    coefficients[:pile] -= pull
    return Solution(coefficients, -float(means @ coefficients), held_out)


def examples_against_pile(gram: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Solution:
    """Rows are the pile, then the known rows, of which `targets` and `weights` speak.

    The pile as a whole weighs a fixed part of what the examples weigh, whatever the two sizes.
    """
    pile = len(gram) - len(targets)
    pile_noise = np.full(pile, CONSTANTS["ridge/pile"] * pile / targets.sum())
    noise = np.append(pile_noise, CONSTANTS["ridge/example"] / weights)
    return held_out_ridge(gram, np.append(np.zeros(pile), targets), noise, pile)
