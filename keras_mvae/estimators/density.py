"""The paper's density modality: a document's silhouette under several clusterings."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from keras_mvae.estimators.sampling import at_most

_BLOCK_VALUES = 250_000


class DensityFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """One silhouette for each number of clusters (Eq. 1 and 2), against the training set only.

    A row joins its nearest k-means centroid. Its silhouette compares its mean distance to that
    cluster's training rows with that to the closest other cluster's. Other new rows play no part.
    A training row leaves itself out, so on the training set this is `silhouette_samples`.

    Parameters
    ----------
    n_clusters : int or sequence of int, default=(3, 5, 7, 9)
        The values of k. A single cluster has no silhouette, and gives 0.
    max_samples : int or None, default=5_000
        Past this many training rows, keep a random sample of this size.
    random_state : int or None, default=0
        Seeds k-means and that sample.

    Attributes
    ----------
    reference_ : array (rows, columns)
        The training rows.
    labels_ : array (rows, len(n_clusters))
        Their cluster for each k.
    cluster_centers_ : list of arrays (k, columns)

    Examples
    --------
    >>> density = DensityFeatures(2).fit([[0.0], [2.0], [10.0], [12.0]])
    >>> density.transform([[1.0], [6.0]]).round(2).ravel().tolist()  # in a cluster, and between
    [0.9, 0.0]
    """

    def __init__(
        self,
        n_clusters: int | Sequence[int] = (3, 5, 7, 9),
        *,
        max_samples: int | None = 5_000,
        random_state: int | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_samples = max_samples
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        counts = np.atleast_1d(self.n_clusters).tolist()
        if not counts or not all(isinstance(k, Integral) and int(k) >= 1 for k in counts):
            raise ValueError(
                f"`n_clusters` must be positive whole numbers. Received: {self.n_clusters!r}."
            )
        X = validate_data(self, X, dtype=np.float64)
        X = X[at_most(len(X), self.max_samples, self.random_state)]
        if len(X) <= max(counts):
            raise ValueError(
                f"`X` must have more rows than the largest of `n_clusters`, {max(counts)}. "
                f"Received: {len(X)} sample(s). Add rows or ask for fewer clusters."
            )
        self.reference_, self.cluster_centers_, labels = X, [], []
        for k in counts:
            kmeans = KMeans(k, random_state=self.random_state).fit(X)
            # Duplicate rows can leave a cluster empty.
            used, assigned = np.unique(kmeans.labels_, return_inverse=True)
            self.cluster_centers_.append(kmeans.cluster_centers_[used])
            labels.append(assigned)
        self.labels_ = np.column_stack(labels)
        return self

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def transform(self, X: Any) -> np.ndarray:
        """Return (rows, len(n_clusters)) silhouettes between -1 and 1."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        sizes = [len(centers) for centers in self.cluster_centers_]
        members = np.hstack([np.eye(k)[own] for k, own in zip(sizes, self.labels_.T, strict=True)])
        origin = self.reference_.mean(0)
        points = np.vstack([self.reference_, *self.cluster_centers_]) - origin
        point_lengths = (points**2).sum(1)
        rounding = 1e-10 * point_lengths.max()
        silhouettes = np.empty((len(X), len(sizes)))
        for rows in gen_batches(len(X), max(64, _BLOCK_VALUES // len(points))):
            block = X[rows] - origin
            # One distance matrix serves every k.
            squared = np.einsum("ij,ij->i", block, block)[:, None] + point_lengths
            squared -= 2 * block @ points.T
            squared[squared <= rounding] = 0
            to_reference, to_centers = np.split(squared, [len(members)], axis=1)
            is_training_row = (to_reference == 0).any(1)
            totals = np.sqrt(to_reference) @ members
            for index, clusters in enumerate(
                np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
            ):
                silhouettes[rows, index] = _silhouette(
                    totals[:, clusters],
                    members[:, clusters].sum(0),
                    to_centers[:, clusters].argmin(1),
                    is_training_row,
                )
        return silhouettes


def _silhouette(
    totals: np.ndarray, sizes: np.ndarray, own: np.ndarray, is_training_row: np.ndarray
) -> np.ndarray:
    rows = np.arange(len(own))
    companions = sizes[own] - is_training_row
    within = totals[rows, own] / np.maximum(companions, 1)
    means = totals / sizes
    means[rows, own] = np.inf
    nearest = means.min(1) if len(sizes) > 1 else within
    larger = np.maximum(within, nearest)
    defined = (companions > 0) & (larger > 0)
    return np.divide(nearest - within, larger, out=np.zeros(len(own)), where=defined)
