"""What the estimators ask of a preset."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sal.data.schema import Pooling, Values
from keras_sal.estimators.adaptation import Adaptation
from keras_sal.estimators.task import SentimentTraining, Task
from keras_zoo_core.encoders import TextEncoder

Inputs = dict[str, np.ndarray]
Setting = dict[str, str | float]
Stored = dict[str, Any]  # JSON values and arrays, as a model file holds them


@dataclass(frozen=True)
class TextSources:
    """The pretrained parts, as the estimators' parameters of these names describe them."""

    encoder: TextEncoder | None = None
    word_vectors: str | os.PathLike[str] | None = None
    fine_tune: str | os.PathLike[str] | None = None
    pretrained: bool = False


class Preset(ABC):
    """Keeps what it learned as arrays, from which `network` is built after fit and load alike.

    Its layers are float32, so that it scores alike under every mixed-precision policy.
    """

    pooling: Pooling
    adaptation: Adaptation | None = None

    def __init__(self, task: Task, sources: TextSources) -> None:
        self.task = task
        self.sources = sources
        self.settings: dict[str, Setting] = {}

    @abstractmethod
    def fit(self, values: dict[str, Values], training: SentimentTraining) -> None:
        """Learn from what `Schema.read` gave, and say in `settings` what was chosen."""

    @abstractmethod
    def inputs(self, values: dict[str, Values], verbose: int = 0) -> Inputs:
        """The network's input for these rows."""

    @abstractmethod
    def build_network(self) -> keras.Model:
        """From `inputs` to predictions."""

    @abstractmethod
    def scores(self, values: dict[str, Values], verbose: int = 0) -> np.ndarray:
        """What `Task.predictions` takes: (rows, outputs)."""

    @abstractmethod
    def stored(self) -> Stored:
        """All that was learned."""

    @abstractmethod
    def restore(self, stored: Stored) -> None:
        """Take up what `stored` gave."""

    @property
    def modalities(self) -> list[str]:
        """Those that the network reads."""
        return list(self.network.input)

    @property
    def required_modalities(self) -> list[str]:
        """Those that count in a row that has them all."""
        return self.modalities

    @cached_property
    def network(self) -> keras.Model:
        return self.build_network()

    def __getstate__(self) -> dict[str, object]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }


def traced(model: keras.Model) -> Callable[[Inputs], np.ndarray]:
    """`model` as one graph, for any number of rows. Inputs that it lacks are passed over."""
    signature = {name: tf.TensorSpec(x.shape) for name, x in model.input.items()}
    # A concrete function, since TensorFlow logs a warning when many models trace on a call.
    forward = tf.function(lambda inputs: model.call(inputs), autograph=False)
    graph = forward.get_concrete_function(signature)
    return lambda inputs: np.asarray(graph({name: inputs[name] for name in signature}), float)
