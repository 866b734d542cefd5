"""Ridge regression of the marks on a classifier's fixed features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

Blocks = dict[str, Any]  # an array or sparse matrix for each modality, with a row for each text

_MOST_OF_A_KIND = 1_000


@dataclass(frozen=True)
class Penalties:
    """Noise variances, in units of a text's variance. `benchmarks.review.design` varies each."""

    match: float = 1.5
    other: float = 3.0
    background: float = 0.02  # for each text of the background
    background_size: int = 1_000


@dataclass(frozen=True)
class Solution:
    """Two columns each: for a target of 1 on the matches alone, and on the others alone.

    Ridge regression is linear in its targets, so any pair of targets is a sum of these.
    """

    weights: dict[str, np.ndarray]
    bias: np.ndarray
    scores: np.ndarray  # of every row, each as if it had not been trained on


def take(features: Blocks, rows: np.ndarray) -> Blocks:
    return {name: block[rows] for name, block in features.items()}


def _products(left: Blocks, right: Blocks) -> Any:
    parts = (left[name] @ right[name].T for name in left)
    return sum(part.toarray() if sparse.issparse(part) else part for part in parts)


class Head:
    """Fits labelled rows of `features`, against a background of unlabelled rows.

    The background's target is 0, so that a score says how a text differs from the average one, and
    whatever varies most across the pile counts for less. It never changes, so it is solved once,
    and a refit costs only a system as large as the labelled rows, and one pass over the features.
    """

    def __init__(self, features: Blocks, background: np.ndarray, penalties: Penalties) -> None:
        self._features, self._background, self._penalties = features, background, penalties
        self._background_features = take(features, background)
        kernel = _products(self._background_features, self._background_features).astype(np.float64)
        self._means = kernel.mean(0)
        kernel = kernel - self._means - self._means[:, None] + self._means.mean()
        noise = penalties.background * max(np.trace(kernel), 1e-6)
        inverse = linalg.inv(kernel + noise * np.eye(len(kernel)))
        # A background text's score is pulled towards its own target by this factor.
        self._shrinkage = noise * np.diag(inverse)
        self._variance = max(noise * (1 - self._shrinkage).mean(), 1e-6)
        self._inverse = inverse
        self._rows = np.zeros(0, np.int64)
        self._kernel = np.zeros((0, 0))
        self._loadings = np.zeros((0, len(background)))
        self._row_means = np.zeros(0)

    def _train_on(self, rows: np.ndarray) -> None:
        """Set the kernel of `rows` that the background leaves unexplained. Only new rows cost."""
        kept, new = np.isin(self._rows, rows), np.setdiff1d(rows, self._rows)
        new_features = take(self._features, new)
        cross = _products(new_features, self._background_features).astype(np.float64)
        means = cross.mean(1)
        cross += self._means.mean() - self._means - means[:, None]
        self._rows = np.concatenate([self._rows[kept], new])
        self._row_means = np.concatenate([self._row_means[kept], means])
        self._loadings = np.vstack([self._loadings[kept], cross @ self._inverse])
        columns = _products(take(self._features, self._rows), new_features).astype(np.float64)
        columns += self._means.mean() - self._row_means[:, None] - means
        columns -= self._loadings @ cross.T
        self._kernel = np.block([[self._kernel[kept][:, kept], columns[: kept.sum()]], [columns.T]])

    def fit(self, rows: np.ndarray, labels: np.ndarray) -> Solution:
        """Learn from `rows`, oldest first. Of very many, the latest are used."""
        matches, others = rows[labels][-_MOST_OF_A_KIND:], rows[~labels][-_MOST_OF_A_KIND:]
        self._train_on(np.concatenate([matches, others]))
        is_match = np.isin(self._rows, matches)
        noise = self._variance * np.where(is_match, self._penalties.match, self._penalties.other)
        inverse = linalg.inv(self._kernel + np.diag(noise), assume_a="pos")
        coefficients = inverse @ np.column_stack([is_match, ~is_match])
        of_background = -self._loadings.T @ coefficients
        of_background -= (coefficients.sum(0) + of_background.sum(0)) / len(self._background)
        trained = take(self._features, self._rows)
        weights = {
            name: trained[name].T @ coefficients.astype(np.float32)
            + self._background_features[name].T @ of_background.astype(np.float32)
            for name in self._features
        }
        scores: Any = sum(block @ weights[name] for name, block in self._features.items())
        bias = -scores[self._background].mean(0)
        scores = (scores + bias).astype(np.float64)
        scores[self._rows] += coefficients * (noise - 1 / np.diag(inverse))[:, None]
        scores[self._background] /= self._shrinkage[:, None]
        return Solution(weights, bias, scores)
