"""Weighs held-out scores into calibrated predictions."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import huber, logsumexp

from keras_sal.estimators.task import SentimentTraining, Task


@dataclass(frozen=True)
class ExpertWeights:
    """A weight for each expert, a bias for each output, and each row's error under them."""

    weights: np.ndarray
    bias: np.ndarray
    errors: np.ndarray


def _losses(task: Task, logits: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cross-entropy, or Huber's loss for intensities, and its gradient."""
    if not task.classes:
        return huber(1, logits - targets)[:, 0], np.clip(logits - targets, -1, 1)
    totals = np.logaddexp(0, logits[:, 0]) if task.classes == 2 else logsumexp(logits, 1)
    return totals - (logits * targets).sum(1), task.expected_targets(logits) - targets


def calibrate(scores: np.ndarray, training: SentimentTraining) -> ExpertWeights:
    """The best sum of `scores` (experts, rows, outputs) in which no expert counts negatively."""
    task, targets, experts = training.task, training.targets, len(scores)
    shares = training.weights / training.weights.sum()
    spread = np.sqrt((scores**2).mean((1, 2)))
    inverse = np.divide(1, spread, np.zeros(experts), where=spread > 1e-12)
    if task.classes:  # one made-up row of each class keeps separable data from giving certainty
        targets = (targets * len(targets) + 1) / (len(targets) + task.classes)

    def logits(parameters: np.ndarray) -> np.ndarray:
        return np.tensordot(parameters[:experts] * inverse, scores, 1) + parameters[experts:]

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        losses, slopes = _losses(task, logits(parameters), targets)
        by_expert = np.tensordot(scores, slopes * shares[:, None]) * inverse
        return shares @ losses, np.concatenate([by_expert, shares @ slopes])

    bounds = [(0, np.inf)] * experts + [(-np.inf, np.inf)] * task.outputs
    best = minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return ExpertWeights(best[:experts] * inverse, best[experts:], training.errors(logits(best)))
