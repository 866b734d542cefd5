"""Three other ways to keep a model off the speaker, written from their papers."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

RowLoss = Callable[[dict[str, Any], bool], Any]


def leace(features: np.ndarray, speakers: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The least change that gives every speaker the same mean (Belrose et al. 2023)."""
    mean = features.mean(0, dtype=float)
    centred = features - mean
    values, axes = np.linalg.eigh(centred.T @ centred)
    kept = values > 1e-9 * values[-1]
    whiten, restore = axes[:, kept] / values[kept] ** 0.5, (axes[:, kept] * values[kept] ** 0.5).T
    identity = speakers[:, None] == np.unique(speakers)
    basis, strengths, _ = np.linalg.svd((centred @ whiten).T @ identity, full_matrices=False)
    basis = basis[:, strengths > 1e-7 * strengths[0]]
    erase = whiten @ basis @ basis.T @ restore
    return lambda rows: rows - (rows - mean) @ erase


def _label_loss(batch: dict[str, Any], outputs: Any) -> Any:
    return keras.losses.binary_crossentropy(batch["y"], outputs)


def plain(model: keras.Model) -> RowLoss:
    return lambda batch, _: _label_loss(batch, model(batch["x"]))


def gradient_reversal(model: keras.Sequential, adversary: keras.Model, strength: float) -> RowLoss:
    """The first layer learns to defeat a speaker classifier (Ganin and Lempitsky 2015)."""

    def loss(batch: dict[str, Any], training: bool) -> Any:
        outputs = hidden = model.layers[0](batch["x"])
        for layer in model.layers[1:]:
            outputs = layer(outputs)
        if not training:
            return _label_loss(batch, outputs)
        # The same value as `hidden`, with its gradient times -strength.
        reversed_ = ops.stop_gradient((1 + strength) * hidden) - strength * hidden
        guess = keras.losses.sparse_categorical_crossentropy(
            batch["speaker"], adversary(reversed_), from_logits=True
        )
        return _label_loss(batch, outputs) + guess

    return loss


def group_dro(model: keras.Model, log_weights: keras.Variable, step: float) -> RowLoss:
    """Weight moves to the groups that do worst (Sagawa et al. 2020).

    A group is a speaker and a label, as in that paper: `log_weights` has two for each speaker.
    """

    def loss(batch: dict[str, Any], training: bool) -> Any:
        losses = _label_loss(batch, model(batch["x"]))
        if not training:
            return losses
        group = 2 * batch["speaker"] + ops.cast(batch["y"][:, 0], "int32")
        members = ops.one_hot(group, log_weights.shape[0])
        sizes = ops.sum(members, 0)
        shares = members / ops.maximum(sizes, 1)
        log_weights.assign_add(step * ops.stop_gradient(ops.sum(shares * losses[:, None], 0)))
        weights = ops.sum(shares * ops.softmax(log_weights), 1)
        return losses * weights / ops.mean(weights)

    return loss
