"""What a model predicts, and the labelled rows that it learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import keras
import numpy as np
import tensorflow as tf
from scipy.special import expit, softmax

_INTENSITY_LEVELS = 5


@dataclass(frozen=True)
class Task:
    """One of `classes` classes or, when that is 0, a number with this mean and scale."""

    classes: int
    mean: float = 0.0
    scale: float = 1.0

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1

    @property
    def activation(self) -> str:
        return {0: "linear", 2: "sigmoid"}.get(self.classes, "softmax")

    def targets(self, y: np.ndarray) -> np.ndarray:
        """Class numbers or intensities as (rows, outputs)."""
        if self.classes > 2:
            return np.eye(self.classes)[y]
        return ((y - self.mean) / self.scale)[:, None]

    def expected_targets(self, scores: np.ndarray) -> np.ndarray:
        if not self.classes:
            return scores
        return expit(scores) if self.classes == 2 else softmax(scores, 1)

    def in_label_units(self, outputs: keras.KerasTensor) -> keras.KerasTensor:
        layer = keras.layers.Rescaling(self.scale, self.mean, name="label_units", dtype="float32")
        return layer(outputs)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """Logits as probabilities (rows, classes), or standard scores as intensities (rows,)."""
        if not self.classes:
            return scores[:, 0] * self.scale + self.mean
        return self.expected_targets(np.hstack([-scores, scores]) if self.classes == 2 else scores)


@dataclass(frozen=True)
class SentimentTraining:
    """The checked labels, speakers and weights of one fit, and how to run it."""

    task: Task
    targets: np.ndarray
    speakers: np.ndarray
    weights: np.ndarray
    sal: bool | str = True
    reweight: bool = True
    seed: int = 0
    strategy: tf.distribute.Strategy = tf.distribute.get_strategy()
    callbacks: Sequence[keras.callbacks.Callback] = ()
    verbose: int = 0

    def of_rows(self, rows: np.ndarray) -> Self:
        own = {name: getattr(self, name)[rows] for name in ("targets", "speakers", "weights")}
        return replace(self, **own)

    @property
    def classes(self) -> np.ndarray:
        """Each row's class, numbered without gaps. Intensities are cut into levels."""
        targets = self.targets
        if not self.task.classes:
            low, high = np.quantile(targets, [0.01, 0.99])
            targets = np.digitize(targets, np.linspace(low, high, _INTENSITY_LEVELS + 1)[1:-1])
        return np.unique(targets, axis=0, return_inverse=True)[1]

    @property
    def negligible(self) -> float:
        """A gain in mean error that decides nothing: a thousandth of a constant answer's error."""
        return 1e-3 * self.targets.var(0).sum()

    def errors(self, scores: np.ndarray) -> np.ndarray:
        """Each row's weighted squared error, by which all choices are made."""
        return ((self.task.expected_targets(scores) - self.targets) ** 2).sum(1) * self.weights
