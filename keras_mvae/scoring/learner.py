"""The one learner with a pile: ridge regression of the labels on fixed features.

Features are measured from the pile's mean, so a single example already gives a direction. Matches
are fitted closely and the others loosely, and there is an intercept. The direction is then that
from the pile to what the matches have in common, turned a little away from each text that is known
not to match.

In a pile of several sorts of text, that direction mostly says which sort the matches are of.
Damping the pile's principal axes then brings out what sets them apart within their sort. It does
harm where an axis is that of the matches, so it is used only if held-out examples clearly gain.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from keras_mvae.constants import CONSTANTS
from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.tfidf import gram
from keras_mvae.networks.inputs import take_rows
from keras_mvae.scoring.scorer import Parts

_FIRST_AND_LAST, _AT_ONCE, _AXES = 1_000, 32, 4


@dataclass(frozen=True)
class LinearFit:
    """Scores are in standard deviations of the pile, and given for every row of the features."""

    weights: Parts
    intercept: float
    scores: np.ndarray
    held_out: np.ndarray  # each as if that row had not been labelled
    corrections: np.ndarray  # in both, for the sample: what a row lost by being in the mean


class _Axes(NamedTuple):
    """The sample's principal axes, a column each. Lengths are in units of a text's."""

    directions: Parts
    coordinates: np.ndarray  # of every row
    damping: np.ndarray  # the part of the kernel along each that is taken off


def _ridge(
    kernel: np.ndarray, is_match: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's coefficient, and its leave-one-out score without the intercept."""
    noise = np.where(is_match, CONSTANTS["ridge/match"], CONSTANTS["ridge/other"]) / weights
    prior, targets = CONSTANTS["ridge/intercept"], np.where(is_match, 1.0, -1.0)
    inverse = linalg.inv(kernel + prior + np.diag(noise), assume_a="pos", check_finite=False)
    coefficients = inverse @ targets
    residuals = coefficients / inverse.diagonal()
    intercepts = prior * (coefficients.sum() - inverse.sum(0) * residuals)
    return coefficients, targets - residuals - intercepts


def _products(left: Views, right: Views) -> np.ndarray:
    """A sparse matrix multiplies a few dense columns several times as fast as sparse ones."""
    counts = [next(iter(views.values())).shape[0] for views in (left, right)]
    products = np.zeros(counts)
    for start in range(0, counts[1], _AT_ONCE):
        some = slice(start, start + _AT_ONCE)
        for name, rows in take_rows(right, some).items():
            columns = rows.T if isinstance(rows, np.ndarray) else rows.T.toarray("C")
            products[:, some] += left[name] @ columns
    return products


def _times(features: Views, weights: Parts) -> np.ndarray:
    return np.sum([rows @ weights[name] for name, rows in features.items()], axis=0, dtype=float)


def _first_and_last(places: np.ndarray) -> np.ndarray:
    return np.union1d(places[:_FIRST_AND_LAST], places[-_FIRST_AND_LAST:])


class Learner:
    """Fits labelled rows of `features`, whose first `sampled` rows stand for the pile."""

    def __init__(self, features: Views, sampled: int) -> None:
        self.features, self._sample = features, slice(sampled)
        of_pile = take_rows(features, self._sample)
        self._mean = {name: rows.mean(0).astype(np.float32) for name, rows in of_pile.items()}
        self._along_mean = _times(features, self._mean)
        self._square = self._along_mean[self._sample].mean()
        squares = sum((rows * rows).sum(1) for rows in of_pile.values())
        from_mean = squares - 2 * self._along_mean[self._sample] + self._square
        self._variance = max(from_mean.mean(), 1e-6)
        self._pull_on_mean = from_mean / self._variance / (sampled - 1)
        self._rows, self._products = np.zeros(0, np.int64), np.zeros((0, 0))

    def _kernel(self, rows: np.ndarray, trained: Views) -> np.ndarray:
        """Centred and scaled. Only the rows that the last fit did not have cost anything."""
        _, kept, before = np.intersect1d(rows, self._rows, return_indices=True)
        new, products = np.delete(np.arange(len(rows)), kept), np.empty((len(rows), len(rows)))
        products[np.ix_(kept, kept)] = self._products[np.ix_(before, before)]
        products[:, new] = _products(trained, take_rows(trained, new))
        products[new] = products[:, new].T
        self._rows, self._products = rows, products
        return self._centred(products, rows)

    def _centred(self, products: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        along = self._along_mean[rows]
        return (products - along - along[:, None] + self._square) / self._variance

    @cached_property
    def _axes(self) -> _Axes:
        of_pile = take_rows(self.features, self._sample)
        products = np.sum([gram(rows) for rows in of_pile.values()], axis=0)
        kernel = self._centred(products, self._sample)
        vectors, squares, _ = randomized_svd(kernel, _AXES, random_state=0)
        directions = self._combined(of_pile, vectors / np.sqrt(squares + 1e-3))
        # As if every row of the sample had been labelled as average, with this much noise.
        damping = squares / (squares + CONSTANTS["ridge/pile"])
        return _Axes(directions, self._along(directions), damping)

    def _combined(self, rows: Views, coefficients: np.ndarray) -> Parts:
        """The weights that give the kernel's sum over `rows`, for each column of `coefficients`."""
        scaled = (coefficients / self._variance).astype(np.float32)
        return {
            name: block.T @ scaled - np.multiply.outer(self._mean[name], scaled.sum(0))
            for name, block in rows.items()
        }

    def _along(self, direction: Parts) -> np.ndarray:
        return _times(self.features, direction) - _times(self._mean, direction)

    def fit(
        self, rows: np.ndarray, is_match: np.ndarray, weights: np.ndarray, damped: bool = False
    ) -> LinearFit:
        """Learn from distinct `rows`, oldest first. Of very many, the first and last are used."""
        used = np.concatenate([_first_and_last(np.flatnonzero(is_match == k)) for k in (1, 0)])
        rows, trained = rows[used], take_rows(self.features, rows[used])
        kernel = self._kernel(rows, trained)
        if damped:
            axes = self._axes
            shortening = axes.coordinates[rows] * axes.damping
            kernel -= shortening @ axes.coordinates[rows].T
        coefficients, left_out = _ridge(kernel, is_match[used], weights[used])
        direction = self._combined(trained, coefficients)
        if damped:
            for name, values in direction.items():
                values -= axes.directions[name] @ (coefficients @ shortening)
        scores = self._along(direction)
        held_out, corrections = scores.copy(), coefficients.sum() * self._pull_on_mean
        held_out[rows] = left_out
        held_out[self._sample] += corrections
        scores[self._sample] += corrections
        mean, spread = held_out[self._sample].mean(), max(held_out[self._sample].std(), 1e-6)
        return LinearFit(
            {name: values / np.float32(spread) for name, values in direction.items()},
            float(-(_times(self._mean, direction) + mean) / spread),
            (scores - mean) / spread,
            (held_out - mean) / spread,
            corrections / spread,
        )

    def gains_by_damping(self, examples: np.ndarray) -> bool:
        """Whether clearly fewer rows of the pile then outscore these matches, each held out.

        Marked matches cannot tell, since they were picked for their scores.
        """
        if len(examples) < 2:
            return False
        ones, ahead = np.ones(len(examples)), []
        for damped in False, True:
            scores = self.fit(examples, ones > 0, ones, damped).held_out
            ahead.append(1 + (scores[self._sample] > scores[examples, None]).sum(1).mean())
        return bool(ahead[1] < (1 - CONSTANTS["ridge/least_gain"]) * ahead[0])
