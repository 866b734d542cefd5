"""What the fusion networks share: named inputs, a subnetwork for each, and their config."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
from keras import layers, ops

from keras_zoo_core.tensors import Config, Shape, Tensor

Shapes = Mapping[str, int | Sequence[int | None]]


def require_vectors(input_shape: Sequence[Shape]) -> None:
    if not all(isinstance(shape, Sequence) and len(shape) == 2 for shape in input_shape):
        raise ValueError(
            f"The input must be a list of (rows, width) tensors. Received: shapes {input_shape}. "
            "Pool each sequence first."
        )


def named_inputs(shapes: Shapes) -> dict[str, keras.KerasTensor]:
    """An input for each modality: a vector (width,) or a sequence (steps, width)."""
    given = shapes.items() if isinstance(shapes, Mapping) else ()
    full = {name: tuple(size) if isinstance(size, Sequence) else (size,) for name, size in given}
    if len(full) < 2 or any(len(shape) not in (1, 2) or not shape[-1] for shape in full.values()):
        raise ValueError(
            "`shapes` must map at least two names to a width or to (steps, width). Received: "
            f'{shapes!r}. Pass, for example, {{"text": 768, "acoustic": (None, 74)}}.'
        )
    return {name: keras.Input(shape, name=name) for name, shape in full.items()}


def embed(inputs: Mapping[str, Tensor], units: int, dropout: float) -> list[Tensor]:
    """One vector for each modality: dense layers for a vector, an LSTM for a sequence."""
    embeddings = []
    for name, x in inputs.items():
        if len(x.shape) == 3:
            x = layers.Masking(name=f"{name}_masking")(x)
            # cuDNN refuses an empty sequence, and any masked frame before the last real one.
            lstm = layers.LSTM(units, use_cudnn=False, name=f"{name}_lstm")
            lstm.supports_masking = True  # It skips masked steps, though Keras warns otherwise.
            x = lstm(x)
        else:
            x = layers.Dense(units, "relu", name=f"{name}_hidden")(x)
        x = layers.Dropout(dropout, name=f"{name}_dropout")(x)
        embeddings.append(layers.Dense(units, "tanh", name=f"{name}_embedding")(x))
    return embeddings


def with_one(vectors: Tensor) -> Tensor:
    """The appended 1 keeps each smaller set of modalities among the products."""
    return ops.concatenate([vectors, ops.ones_like(vectors[..., :1])], axis=-1)


def output_layer(outputs: int, activation: str | None) -> layers.Dense:
    # Probabilities in half precision round to 0 or 1.
    return layers.Dense(outputs, activation, dtype="float32", name="output")


class FusionNetwork(keras.Model):
    """A Functional model that is saved as the arguments that built it."""

    def remember(self, **arguments: Any) -> None:
        # Pairs keep the modalities' order, on which the weights depend.
        arguments["shapes"] = [(name, x.shape[1:]) for name, x in arguments["shapes"].items()]
        self._arguments = lambda: arguments  # Keras would wrap and track a bare dict

    def get_config(self) -> Config:
        return {"name": self.name, "trainable": self.trainable, **self._arguments()}

    @classmethod
    def from_config(cls, config: Config, custom_objects: None = None) -> Self:
        config = keras.saving.deserialize_keras_object(config)
        return cls(**config | {"shapes": dict(config["shapes"])})
