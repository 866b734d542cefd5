"""An expert for what two modalities say only together, such as kind words in a sour voice.

Each of its units multiplies a tanh of one modality by a tanh of the other. It learns what the
experts for single modalities left unexplained.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from scipy.optimize import minimize
from sklearn.utils.extmath import randomized_svd

from keras_sal.data.speakers import Split, clear_gain, folds_of_rows
from keras_sal.estimators.base import Training, with_weights
from keras_sal.networks.standardizing import Standardize
from keras_zoo_core.layers.fusion import MergeFusion

_COMPONENTS = 64
_MAX_UNITS = 4
_PENALTY = 0.3
_FEWEST_ROWS = 40

Weights = list[np.ndarray]  # a kernel for each side, its last row the bias, and the head


def pair_score(sides: Sequence[tuple[Any, Any]], pair: dict[str, Any], name: str) -> Any:
    """The pair's symbolic score, from the input and the scaling of each of its modalities."""
    factors = [
        with_weights(
            keras.layers.Dense(len(factor[1]), "tanh"),
            with_weights(Standardize(), features, scaling),
            factor,
        )
        for (features, scaling), factor in zip(sides, pair["factors"], strict=True)
    ]
    head = keras.layers.Dense(len(pair["head"][1]), name=f"{name}_head")
    return with_weights(head, MergeFusion("multiply")(factors), pair["head"])


def main_axes(standard: np.ndarray, seed: int) -> np.ndarray:
    """Onto the leading principal components, scaled to a mean variance of 1."""
    _, lengths, axes = randomized_svd(standard, _COMPONENTS, n_iter=2, random_state=seed)
    return axes.T / np.sqrt(max(np.mean(lengths**2) / len(standard), 1e-12))


def _first_guess(sides: list[np.ndarray], targets: np.ndarray) -> Weights:
    """The directions in which the product of the two sides goes most with the targets."""
    left, right = (side[:, :-1] for side in sides)
    moments = np.stack([(left * target[:, None]).T @ right for target in targets.T])
    units = min(_MAX_UNITS, targets.shape[1] + 1, *moments.shape[1:])
    kernels = [
        np.linalg.svd(np.hstack(list(stack)), full_matrices=False)[0][:, :units]
        for stack in (moments, moments.transpose(0, 2, 1))
    ]
    kernels = [np.pad(kernel, [(0, 1), (0, 0)]) for kernel in kernels]
    return [*kernels, np.linalg.lstsq(_products(sides, kernels), targets, rcond=1e-6)[0]]


def _products(sides: list[np.ndarray], kernels: Weights) -> np.ndarray:
    return np.tanh(sides[0] @ kernels[0]) * np.tanh(sides[1] @ kernels[1])


def _fitted(sides: list[np.ndarray], targets: np.ndarray, weights: np.ndarray) -> Weights:
    start = _first_guess(sides, targets * weights[:, None])
    edges = np.cumsum([array.size for array in start])[:-1]

    def unpacked(flat: np.ndarray) -> Weights:
        return [a.reshape(like.shape) for a, like in zip(np.split(flat, edges), start, strict=True)]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        first, second, head = unpacked(flat)
        left, right = np.tanh(sides[0] @ first), np.tanh(sides[1] @ second)
        errors = (left * right) @ head - targets
        weighted = errors * weights[:, None]
        back = weighted @ head.T
        gradients = (
            sides[0].T @ (back * right * (1 - left**2)),
            sides[1].T @ (back * left * (1 - right**2)),
            (left * right).T @ weighted,
        )
        loss = ((weighted * errors).sum() + _PENALTY * flat @ flat) / 2
        return loss, np.concatenate(gradients, axis=None) + _PENALTY * flat

    flat = np.concatenate(start, axis=None)
    found = minimize(loss_and_gradient, flat, jac=True, method="L-BFGS-B", options={"maxiter": 50})
    return unpacked(found.x)


def fit_pair(
    components: list[np.ndarray],
    axes: list[np.ndarray],
    present: np.ndarray,
    folds: list[Split],
    training: Training,
) -> tuple[dict[str, Any], np.ndarray] | None:
    """The pair's weights and each row's held-out score, or None if it predicts nothing.

    `components` are each modality's standard scores on its `axes`. The targets of `training` are
    what is left to explain.
    """
    scores, training = np.zeros(training.targets.shape), training.of_rows(present)
    if present.sum() < _FEWEST_ROWS or not training.targets.any():
        return None
    sides = [np.pad(side[present], [(0, 0), (0, 1)], constant_values=1) for side in components]
    targets = training.targets - training.targets.mean(0)
    targets /= max(targets.std(), 1e-12)

    def held_out_scores(fit: Any) -> np.ndarray:
        found = np.zeros(targets.shape)
        for kept, held_out in folds_of_rows(folds, present):
            if len(kept):
                *kernels, head = fit([side[kept] for side in sides], kept)
                found[held_out] = _products([side[held_out] for side in sides], kernels) @ head
        return found

    def predicts(found: np.ndarray, standard_errors: float) -> bool:
        agreement = (found * targets).sum(1) * training.weights
        return clear_gain(agreement, training.speakers, standard_errors)

    # Most pairs have nothing to add, which the first guess already shows.
    if not predicts(held_out_scores(lambda rows, kept: _first_guess(rows, targets[kept])), 1):
        return None
    found = held_out_scores(lambda rows, kept: _fitted(rows, targets[kept], training.weights[kept]))
    if not predicts(found, 3):
        return None
    scores[present] = found
    *kernels, head = _fitted(sides, targets, training.weights)
    factors = [
        [(own @ kernel[:-1]).astype(np.float32), kernel[-1].astype(np.float32)]
        for own, kernel in zip(axes, kernels, strict=True)
    ]
    bias = np.zeros(head.shape[1], np.float32)
    return {"factors": factors, "head": [head.astype(np.float32), bias]}, scores
