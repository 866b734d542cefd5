"""Spares the encoder most of a large pile, by reading first what n-grams say is promising."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_mvae.documents.reading import Documents
from keras_mvae.modalities.featurizer import Featurizer
from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.scaling import Scaling
from keras_mvae.scoring.ridge import held_out_ridge

SMALLEST_PILE = 20_000
_NOISE = 1.0
_ROUNDS = 25
# Reading stops when a round adds less than this share to the matches found so far.
_NEGLIGIBLE = 0.002


@dataclass
class Screen:
    """A linear imitation of the full score. `held_out` is its guess for each training row."""

    scaling: Scaling
    weights: dict[str, np.ndarray]
    intercept: float
    held_out: np.ndarray

    @classmethod
    def fit(cls, scaling: Scaling, scaled: Views, scores: np.ndarray, pile: int) -> Self:
        kernel = np.sum(list(scaling.grams.values()), 0)
        solution = held_out_ridge(kernel, scores, np.full(len(scores), _NOISE), pile)
        weights = {name: scaled[name].T @ solution.coefficients for name in scaling.grams}
        return cls(scaling, weights, solution.intercept, solution.held_out)

    def guess(self, featurizer: Featurizer, documents: Documents, task: str) -> np.ndarray:
        guesses = [
            sum(rows @ self.weights[name] for name, rows in self.scaling(views).items())
            for _, views in featurizer.only(list(self.weights)).batches(documents, task)
        ]
        return np.concatenate(guesses).astype(float) + self.intercept


def score_promising(
    guesses: np.ndarray, score: Callable[[np.ndarray], np.ndarray], threshold: float, floor: float
) -> np.ndarray:
    """Replace the best guesses by `score(rows)`, until that finds hardly any more matches.

    Every guess above `floor` is replaced in any case. Those that remain stay below the threshold.
    """
    scores, found = np.minimum(guesses, threshold), 0
    for rows in np.array_split(np.argsort(-guesses, kind="stable"), _ROUNDS):
        scores[rows] = score(rows)
        added = int((scores[rows] > threshold).sum())
        found += added
        if added <= _NEGLIGIBLE * found and guesses[rows[-1]] < floor:
            break
    return scores
