"""Which experts count, and how much, for each subset of the modalities that a row may have."""

from functools import cache
from itertools import product

import keras
import numpy as np
from keras import KerasTensor, ops

from keras_sal.data.speakers import clear_gain
from keras_sal.estimators.presets.default.calibration import ExpertWeights, calibrate
from keras_sal.estimators.task import SentimentTraining

_FEWEST_ROWS = 20


@keras.saving.register_keras_serializable(package="keras_sal")
class ExpertMixture(keras.layers.Layer):
    """Maps scores (rows, experts, outputs) and presence (rows, modalities) to logits.

    Each subset of the modalities has its own weights, so a modality that adds nothing beside the
    text still counts where the text is missing.
    """

    def build(self, scores_shape: tuple[int, ...], present_shape: tuple[int, ...]) -> None:
        _, experts, outputs = scores_shape
        subsets = 2 ** present_shape[1]
        self.kernel = self.add_weight((subsets, experts), "zeros", name="kernel")
        self.bias = self.add_weight((subsets, outputs), "zeros", name="bias")
        self.gate = self.add_weight((subsets, experts), "ones", trainable=False, name="gate")

    def call(self, scores: KerasTensor, present: KerasTensor) -> KerasTensor:
        subset = ops.sum(ops.cast(present, "int32") * place_values(present.shape[1]), 1)
        weights = ops.take(self.kernel * self.gate, subset, axis=0)
        return ops.sum(scores * weights[:, :, None], 1) + ops.take(self.bias, subset, axis=0)


def place_values(modalities: int) -> np.ndarray:
    """A subset's number is binary, with a digit for each modality. The last one has them all."""
    return 2 ** np.arange(modalities, dtype="int32")[::-1]


def subsets_of(modalities: int) -> np.ndarray:
    return np.array(list(product([False, True], repeat=modalities)))


def fit_mixture(
    scores: np.ndarray, modality_of: np.ndarray, present: np.ndarray, training: SentimentTraining
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and bias of an `ExpertMixture`, from held-out `scores` (experts, rows, outputs).

    The best modality always counts. Each other one, best first, must clearly add to those before.
    """

    @cache  # most subsets have the same rows
    def calibrated(mask: bytes, modalities: frozenset[int]) -> ExpertWeights:
        rows, counts = np.frombuffer(mask, bool), np.isin(modality_of, list(modalities))
        return calibrate(scores[:, rows] * counts[:, None, None], training.of_rows(rows))

    def alone(modality: int) -> float:
        return calibrated(np.ones(len(present), bool).tobytes(), frozenset({modality})).errors.sum()

    ranked, chosen = sorted(range(present.shape[1]), key=alone), []
    for subset in subsets_of(present.shape[1]):
        rows = present[:, subset].all(1)
        rows |= rows.sum() < _FEWEST_ROWS
        mask, kept = rows.tobytes(), frozenset[int]()
        for modality in (number for number in ranked if subset[number]):
            gain = calibrated(mask, kept).errors - calibrated(mask, kept | {modality}).errors
            if modality == ranked[0] or clear_gain(
                gain - training.negligible, training.speakers[rows]
            ):
                kept |= {modality}
        chosen.append(calibrated(mask, kept))
    return np.array([one.weights for one in chosen]), np.array([one.bias for one in chosen])
