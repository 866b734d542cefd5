"""What the presets share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf
from scipy.special import expit, softmax

from keras_sal.data.schema import is_present
from keras_zoo_core.encoders import TextEncoder
from keras_zoo_core.huggingface import MPNET

MODEL_KIND = "sentiment model"
SENTIMENT_ENCODER = MPNET


@dataclass(frozen=True)
class Task:
    """What the network predicts: one of `classes` classes or, when that is 0, a number."""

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
        """Class numbers or scores as (rows, outputs)."""
        if self.classes > 2:
            return np.eye(self.classes)[y]
        return ((y - self.mean) / self.scale)[:, None]

    def loss(self, targets: Any, logits: Any) -> Any:
        if not self.classes:
            return keras.losses.huber(targets, logits)
        if self.classes == 2:
            return keras.losses.binary_crossentropy(targets, logits, from_logits=True)
        return keras.losses.categorical_crossentropy(targets, logits, from_logits=True)

    def in_label_units(self, outputs: Any) -> Any:
        return keras.layers.Rescaling(self.scale, self.mean, name="label_units")(outputs)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """Logits as probabilities (rows, classes), or standard scores as intensities (rows,)."""
        if not self.classes:
            return scores[:, 0] * self.scale + self.mean
        return expit(np.hstack([-scores, scores])) if self.classes == 2 else softmax(scores, 1)


@dataclass(frozen=True)
class Training:
    """The checked labels, speakers and weights of one fit, and how to run it."""

    targets: np.ndarray
    speakers: np.ndarray
    weights: np.ndarray
    sal: bool | str
    seed: int
    strategy: Any
    callbacks: Sequence[keras.callbacks.Callback] = ()
    verbose: int = 0

    def of_rows(self, rows: np.ndarray) -> "Training":
        own = {name: getattr(self, name)[rows] for name in ("targets", "speakers", "weights")}
        return replace(self, **own)


@dataclass(frozen=True)
class TextSources:
    """The pretrained parts, as the estimators' parameters of these names describe them."""

    encoder: TextEncoder | None = None
    word_vectors: Any = None
    fine_tune: Any = None
    pretrained: bool = False


@contextmanager
def full_precision() -> Iterator[None]:
    """Build layers in float32, so that a model scores alike under every mixed-precision policy."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)


class Preset(ABC):
    """Everything learned is in `state`, from which `network` is built after fit and load alike."""

    pooling: ClassVar[Any]
    ignore_wild: ClassVar[bool] = True

    def __init__(self, task: Task, sources: TextSources) -> None:
        self.task = task
        self.sources = sources
        self.state: dict[str, Any] = {}

    @abstractmethod
    def fit(self, values: dict[str, Any], training: Training) -> None:
        """Fill `state`, whose "settings" say what was chosen, from what `Schema.read` gave."""

    @abstractmethod
    def inputs(self, values: dict[str, Any], verbose: int = 0) -> dict[str, np.ndarray]:
        """The network's input for these rows."""

    @abstractmethod
    def build_network(self) -> keras.Model:
        """From `inputs` to predictions."""

    @abstractmethod
    def scores(self, values: dict[str, Any], verbose: int = 0) -> np.ndarray:
        """What `Task.predictions` takes: (rows, outputs)."""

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
        with full_precision():
            return self.build_network()

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("task", "sources", "state")}


def traced(model: keras.Model) -> Callable[[dict[str, np.ndarray]], np.ndarray]:
    """`model` as one graph, for any number of rows. Inputs that it lacks are passed over."""
    signature = {name: tf.TensorSpec(x.shape) for name, x in model.input.items()}
    # A concrete function, since TensorFlow logs a warning when many models trace on a call.
    forward = tf.function(lambda inputs: model.call(inputs), autograph=False)
    graph = forward.get_concrete_function(signature)
    return lambda inputs: np.asarray(graph({name: inputs[name] for name in signature}), float)


def for_present_texts(texts: list[str], width: int, compute: Callable[..., Any]) -> np.ndarray:
    """`compute`'s vector for each text, and NaN for the empty ones; `width` is for when all are."""
    present = is_present(texts)
    vectors = compute([text for text in texts if text]) if present.any() else np.zeros((0, width))
    filled = np.full((len(texts), vectors.shape[1]), np.nan, np.float32)
    filled[present] = vectors
    return filled


def as_vectors(values: Any, encoder: Any, width: int = 0, verbose: int = 0) -> np.ndarray:
    """One modality from `Schema.read` as (rows, features), NaN where a row lacks it."""
    if not isinstance(values, list):
        return values.reshape(len(values), -1)
    return for_present_texts(values, width, lambda texts: encoder.encode(texts, bool(verbose)))


def with_weights(layer: keras.Layer, inputs: Any, weights: Sequence[np.ndarray]) -> Any:
    """Apply a new layer to symbolic `inputs`, and give it these weights."""
    outputs = layer(inputs)
    layer.set_weights(weights)
    return outputs
