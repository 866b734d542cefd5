"""Kernel ridge regression of examples against a pile, with exact leave-one-out scores.

The pile's own matches only shorten the direction from the pile to the examples; they do not turn
it. So the whole pile can count as 0, and the examples as 1.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from keras_mvae.scoring.constants import CONSTANTS

_USUAL_EXAMPLES = 40


@dataclass
class Solution:
    """A new row scores `kernel(row, training rows) @ coefficients + intercept`."""

    coefficients: np.ndarray
    intercept: float
    held_out: np.ndarray


def held_out_ridge(
    gram: np.ndarray, targets: np.ndarray, noise: np.ndarray, pile: int = 0
) -> Solution:
    """`noise` is each row's penalty over its weight. The first `pile` rows have the target 0.

    With a pile, every score is measured from the pile's mean under the same model. Otherwise
    leaving a row out would shift the intercept against it, which matters when scores lie close.
    """
    system = gram + np.float32(1)  # the constant stands for an intercept
    system[np.diag_indices_from(system)] += noise
    inverse = linalg.inv(system, assume_a="pos", overwrite_a=True, check_finite=False)
    coefficients = inverse @ targets.astype(inverse.dtype)
    steps = (coefficients / inverse.diagonal()).astype(float)
    if not pile:
        return Solution(coefficients, float(coefficients.sum()), targets - steps)
    pile_noise = noise[:pile].astype(inverse.dtype)
    pile_total = -float(pile_noise @ coefficients[:pile])
    totals_without = pile_total + steps * (pile_noise @ inverse[:pile])
    held_out = targets - steps - totals_without / (pile - (np.arange(len(targets)) < pile))
    return Solution(coefficients, float(coefficients.sum()) - pile_total / pile, held_out)


def examples_against_pile(
    gram: np.ndarray, pile: int, targets: np.ndarray, weights: np.ndarray, examples: int
) -> Solution:
    """Rows are the pile, the examples, then other known rows; `targets` are of the known rows.

    The fewer the examples, and the more of the pile is like them, the more of the difference
    between the two is chance. The penalty grows with both.
    """
    all_targets = np.concatenate([np.zeros(pile), targets])

    def solve(penalty: float) -> Solution:
        noise = np.append(np.full(pile, 2 * pile * penalty), CONSTANTS["ridge/example"] / weights)
        return held_out_ridge(gram, all_targets, noise, pile)

    penalty = CONSTANTS["ridge/pile"] * (_USUAL_EXAMPLES / targets.sum()) ** 0.7
    solution = solve(penalty)
    if examples < 2:
        return solution
    scores = solution.held_out
    share = min(2 * np.mean(scores[:pile] > np.median(scores[pile : pile + examples])), 1)
    return solve(penalty * np.exp(CONSTANTS["ridge/share"] * share)) if share > 0.1 else solution
