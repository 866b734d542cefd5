"""Support vector data description: the smallest sphere around one class."""

import warnings
from collections.abc import Callable, Sequence
from copy import copy
from functools import lru_cache
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from keras_mvae.estimators.sampling import at_most
from keras_zoo_core.checks import require_choice

KERNELS = ("linear", "rbf", "poly", "sigmoid")
_CACHED_VALUES = 25_000_000  # 200 MB of kernel columns
_BLOCK_VALUES = 500_000


def solve_dual(
    column: Callable[[int], np.ndarray],
    diagonal: np.ndarray,
    alpha: np.ndarray,
    gradient: np.ndarray,
    bound: float,
    tol: float,
) -> int:
    """Minimise a'Ka - a'diag(K) with sum(a) = 1 and 0 <= a <= bound; return the steps taken.

    Sequential minimal optimisation with second-order pair selection. `alpha` and its `gradient`
    are updated in place.
    """
    max_steps = max(100_000, 100 * len(alpha))
    for step in range(max_steps):
        can_rise = np.where(alpha < bound, gradient, np.inf)
        rising = int(can_rise.argmin())
        gain = np.where(alpha > 0, gradient - can_rise[rising], 0.0).clip(0)
        if gain.max() <= tol:
            return step
        # The floor keeps each step downhill where the kernel is not positive definite.
        curvature = np.maximum(diagonal[rising] + diagonal - 2 * column(rising), 1e-6 * tol)
        falling = int((gain * gain / curvature).argmax())
        room = bound - alpha[rising]
        moved = min(gain[falling] / (2 * curvature[falling]), room, alpha[falling])
        alpha[rising] = bound if moved == room else alpha[rising] + moved
        alpha[falling] -= moved
        gradient += 2 * moved * (column(rising) - column(falling))
    warnings.warn("SVDD did not converge. Scale `X` or raise `tol`.", ConvergenceWarning, 3)
    return max_steps


class SVDD(OutlierMixin, BaseEstimator):
    """The smallest sphere in a kernel's feature space that holds all but a share `nu` of the rows.

    Tax and Duin's method, Eq. 6 and 7 of the MVAE paper. It equals a one-class SVM only where
    k(x, x) is constant, as with the RBF kernel.

    Parameters
    ----------
    kernel : {"linear", "rbf", "poly", "sigmoid"}, default="rbf"
        The sigmoid problem is not convex, so its solution is a local one.
    nu : float in (0, 1], default=0.05
        At most this share of the training rows lies outside the sphere.
    gamma : "scale", "auto" or float, default="scale"
        "scale" is 1 / (columns * X.var()) and "auto" is 1 / columns.
    degree, coef0
        As in scikit-learn's `OneClassSVM`.
    tol : float, default=1e-6
        Stopping tolerance, relative to the spread of the rows in feature space.
    max_samples : int or None, default=20_000
        Past this many rows, fit on a random sample of this size. No n x n matrix is ever held.
    random_state : int or None, default=0
        Draws that sample.

    Attributes
    ----------
    support_, support_vectors_, dual_coef_
        The rows that define the centre, and their weights, which sum to 1.
    offset_ : float
        Minus the squared radius.

    Examples
    --------
    >>> sphere = SVDD("linear").fit([[-1.0, 0.0], [1.0, 0.0], [0.0, 0.5]])
    >>> sphere.predict([[0.0, -0.9], [0.0, 1.1]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        nu: float = 0.05,
        gamma: str | float = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-6,
        max_samples: int | None = 20_000,
        random_state: int | None = 0,
    ) -> None:
        self.kernel = kernel
        self.nu = nu
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.max_samples = max_samples
        self.random_state = random_state

    def check_settings(self) -> None:
        require_choice(self.kernel, KERNELS, "kernel")
        if not 0 < self.nu <= 1:
            raise ValueError(f"`nu` must be above 0 and at most 1. Received: {self.nu}.")
        if isinstance(self.gamma, str):
            require_choice(self.gamma, ("scale", "auto"), "gamma")
        elif not self.gamma > 0:
            raise ValueError(f"`gamma` must be above 0. Received: {self.gamma}.")

    def _kernel(self, products: np.ndarray, left: Any, right: Any) -> np.ndarray:
        """Kernel values from dot products and the squared lengths of both sides."""
        if self.kernel == "rbf":
            return np.exp(self.gamma_ * (2 * products - left - right))
        if self.kernel == "linear":
            return products
        affine = self.gamma_ * products + self.coef0
        return np.tanh(affine) if self.kernel == "sigmoid" else affine**self.degree

    def _weighted_kernel(self, X: np.ndarray, vectors: np.ndarray, weights: Any) -> np.ndarray:
        """K(X, vectors) @ weights, a block at a time."""
        lengths, result = _squared_lengths(vectors), np.empty((len(X), *weights.shape[1:]))
        for rows in gen_batches(len(X), max(64, _BLOCK_VALUES // len(vectors))):
            block = X[rows]
            kernel = self._kernel(block @ vectors.T, _squared_lengths(block)[:, None], lengths)
            result[rows] = kernel @ weights
        return result

    def fit(self, X: Any, y: Any = None) -> Self:
        self.check_settings()
        X = validate_data(self, X, dtype=np.float64)
        sample = at_most(len(X), self.max_samples, self.random_state)
        X = X[sample]
        if isinstance(self.gamma, str):
            variance = (X.var() or 1.0) if self.gamma == "scale" else 1.0
            self.gamma_ = float(1 / (X.shape[1] * variance))
        else:
            self.gamma_ = float(self.gamma)
        lengths = _squared_lengths(X)
        diagonal = self._kernel(lengths, lengths, lengths)

        @lru_cache(maxsize=max(2, _CACHED_VALUES // len(X)))
        def column(row: int) -> np.ndarray:
            return self._kernel(X @ X[row], lengths, lengths[row])

        # The rows farthest from the mean are the likeliest to end up outside: start with those.
        bound = 1 / (self.nu * len(X))
        alpha = np.zeros(len(X))
        farthest = np.argsort(-_squared_lengths(X - X.mean(0)), kind="stable")
        alpha[farthest] = np.clip(1 - bound * np.arange(len(X)), 0, bound)
        gradient = 2 * self._weighted_kernel(X, X[alpha > 0], alpha[alpha > 0]) - diagonal
        spread = np.abs(diagonal + diagonal[0] - 2 * column(0)).mean()
        tol = max(self.tol * spread, 1e-13 * np.abs(diagonal).max(), 1e-100)
        self.n_iter_ = solve_dual(column, diagonal, alpha, gradient, bound, tol)

        self.support_ = sample[alpha > 0]
        self.support_vectors_, self.dual_coef_ = X[alpha > 0], alpha[alpha > 0]
        self.centre_norm_ = float(alpha @ (gradient + diagonal) / 2)
        distances = self.centre_norm_ - gradient
        inside = distances[alpha < bound]
        # The margin puts rows on the sphere inside it, whichever way they are rounded.
        self.offset_ = -float((inside.max() if len(inside) else distances.min()) + tol)
        return self

    def _raw_scores(self, X: Any, vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Minus the squared distance to each centre, but for the centre's own norm."""
        X = validate_data(self, X, dtype=np.float64, reset=False)
        lengths = _squared_lengths(X)
        return 2 * self._weighted_kernel(X, vectors, weights).T - self._kernel(*[lengths] * 3)

    def score_samples(self, X: Any) -> np.ndarray:
        """Minus the squared distance to the centre: higher is more like the training rows."""
        check_is_fitted(self)
        return self._raw_scores(X, self.support_vectors_, self.dual_coef_) - self.centre_norm_

    def decision_function(self, X: Any) -> np.ndarray:
        """The squared radius minus the squared distance: above 0 inside the sphere."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """+1 inside the sphere and -1 outside."""
        return np.where(self.decision_function(X) > 0, 1, -1)

    def decision_path(self, train: Any, X: Any, nus: Sequence[float]) -> np.ndarray:
        """For each of `nus`, the `decision_function` of `X` after a fit on `train`: (nus, rows).

        The kernel between the two is computed once. This estimator is left as it is.
        """
        if not len(nus):
            raise ValueError("`nus` must hold at least one value. Received: none.")
        models = [copy(self).set_params(nu=nu).fit(train) for nu in nus]
        weights = np.zeros((len(train), len(models)))
        for column, model in zip(weights.T, models, strict=True):
            column[model.support_] = model.dual_coef_
        used = weights.any(1)
        scores = models[0]._raw_scores(X, np.asarray(train, np.float64)[used], weights[used])
        return scores - [[model.centre_norm_ + model.offset_] for model in models]


def _squared_lengths(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)
