"""Weighs the experts' scores into calibrated predictions, from held-out speakers alone."""

import math
from itertools import product
from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.optimize import nnls

from keras_sal.data.speakers import clear_gain
from keras_sal.estimators.base import Task, Training
from keras_zoo_core.training import train

_FEWEST_ROWS = 20
_STEPS = 250
_BATCH_SIZE = 2048


@keras.saving.register_keras_serializable(package="keras_sal")
class ExpertMixture(keras.layers.Layer):
    """Maps scores (rows, experts, outputs) and presence (rows, modalities) to logits.

    Each subset of the modalities has its own weights, so a modality that adds nothing beside the
    text still counts where the text is missing.
    """

    def build(self, scores_shape: Any, present_shape: Any) -> None:
        _, experts, outputs = scores_shape
        subsets = 2 ** present_shape[1]
        self.gate = self.add_weight((subsets, experts), "zeros", trainable=False, name="gate")
        self.kernel = self.add_weight(
            (subsets, experts), "zeros", constraint=keras.constraints.NonNeg(), name="kernel"
        )
        self.bias = self.add_weight((subsets, outputs), "zeros", name="bias")

    def call(self, scores: Any, present: Any) -> Any:
        bits = 2 ** np.arange(present.shape[1], dtype="int32")[::-1]
        subset = ops.one_hot(ops.sum(ops.cast(present, "int32") * bits, 1), self.gate.shape[0])
        weights = ops.matmul(subset, self.kernel * self.gate)
        return ops.sum(scores * weights[:, :, None], 1) + ops.matmul(subset, self.bias)


def _useful_experts(
    scores: np.ndarray, targets: np.ndarray, speakers: np.ndarray, modality_of: dict[int, int]
) -> list[int]:
    """Take the best modality's experts, then each other modality's that clearly adds to them."""
    scores, targets = scores - scores.mean(0), targets - targets.mean(0)

    def errors(modalities: list[int]) -> np.ndarray:
        chosen = scores[:, [e for e, modality in modality_of.items() if modality in modalities]]
        design = chosen.transpose(0, 2, 1).reshape(targets.size, -1)
        fitted = design @ nnls(design, targets.ravel())[0]
        return ((targets - fitted.reshape(targets.shape)) ** 2).sum(1)

    kept: list[int] = []
    for modality in sorted(set(modality_of.values()), key=lambda m: errors([m]).sum()):
        if not kept or clear_gain(errors(kept) - errors([*kept, modality]), speakers):
            kept.append(modality)
    return [expert for expert, modality in modality_of.items() if modality in kept]


def fit_mixture(
    scores: np.ndarray, present: np.ndarray, modality_of: list[int], task: Task, training: Training
) -> list[np.ndarray]:
    """The weights of an `ExpertMixture`. `modality_of` gives each expert's column of `present`."""
    subsets = np.array(list(product([False, True], repeat=present.shape[1])))
    spread = np.sqrt((scores**2).mean((0, 2)))
    inverse = np.divide(1, spread, np.zeros_like(spread), where=spread > 1e-12)
    scores, targets = scores * inverse[:, None], training.targets
    gate = np.zeros((len(subsets), len(modality_of)))
    members = []
    for index, subset in enumerate(subsets):
        rows = np.flatnonzero(present[:, subset].all(1))
        members.append(rows if len(rows) >= _FEWEST_ROWS else np.arange(len(scores)))
        rows = members[-1]
        usable = {e: modality for e, modality in enumerate(modality_of) if subset[modality]}
        gate[
            index, _useful_experts(scores[rows], targets[rows], training.speakers[rows], usable)
        ] = 1
    if task.classes:
        # One made-up row of each class keeps separable data from giving certainty.
        targets = (targets * len(targets) + 1) / (len(targets) + task.classes)
    rows = np.concatenate(members)
    data = {
        "scores": scores[rows],
        "present": np.repeat(subsets, list(map(len, members)), axis=0).astype(float),
        "targets": targets[rows],
    }
    steps_per_epoch = math.ceil(len(rows) / _BATCH_SIZE)
    epochs = math.ceil(_STEPS / steps_per_epoch)
    with training.strategy.scope():
        inputs = [keras.Input(data[name].shape[1:]) for name in ("scores", "present")]
        mixture = ExpertMixture()
        model = keras.Model(inputs, mixture(*inputs))
        mixture.gate.assign(gate)
        rate = keras.optimizers.schedules.CosineDecay(0.15, epochs * steps_per_epoch)
        optimizer = keras.optimizers.Adam(rate, beta_2=0.99)
    train(
        lambda batch, _: task.loss(batch["targets"], mixture(batch["scores"], batch["present"])),
        mixture.trainable_weights,
        data,
        optimizer=optimizer,
        model=model,
        epochs=epochs,
        batch_size=_BATCH_SIZE,
        callbacks=training.callbacks,
        seed=training.seed,
    )
    mixture.kernel.assign(mixture.kernel.numpy() * gate * inverse)
    return mixture.get_weights()
