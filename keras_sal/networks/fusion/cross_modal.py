"""The Multimodal Transformer."""

import warnings
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from keras_sal.networks.fusion.base import (
    FusionNetwork,
    Shapes,
    named_inputs,
    output_layer,
)
from keras_zoo_core.tensors import Config, Masks, Shape, Tensor
from keras_zoo_core.training.arguments import require_counts


@keras.saving.register_keras_serializable(package="keras_sal")
class TemporalEmbedding(layers.Layer):
    """A convolution over time plus sinusoidal positions. Frames of zeros are masked as padding.

    Positions count real frames only, so padding on either side changes nothing.
    """

    def __init__(self, units: int, kernel_size: int = 3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.kernel_size = kernel_size
        self.convolution = layers.Conv1D(
            units, kernel_size, padding="same", use_bias=False, dtype=self.dtype_policy
        )

    def build(self, input_shape: Shape) -> None:
        self.convolution.build(input_shape)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:2], self.units)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None = None) -> Tensor:
        return ops.any(ops.not_equal(inputs, 0), axis=-1)

    def call(self, inputs: Tensor) -> Tensor:
        positions = ops.cumsum(ops.cast(self.compute_mask(inputs), "float32"), axis=1)
        index = np.arange(self.units)
        rates, phases = 10_000.0 ** (-(index - index % 2) / self.units), index % 2 * np.pi / 2
        waves = ops.sin(positions[..., None] * np.float32(rates) + np.float32(phases))
        return self.convolution(inputs) + ops.cast(waves, self.compute_dtype)

    def get_config(self) -> Config:
        return {**super().get_config(), "units": self.units, "kernel_size": self.kernel_size}


@keras.saving.register_keras_serializable(package="keras_sal")
class CrossModalBlock(layers.Layer):
    """One sequence attends to another, which may have a different length.

    With LN for layer normalisation, it maps [target, source] to feed_forward(LN(z)) + LN(z), where
    z = attention(LN(target), LN(source)) + LN(target). Masked steps of the source are not read,
    and the target's mask passes through.

    Examples
    --------
    >>> words, sound = keras.Input((12, 16)), keras.Input((300, 16))
    >>> CrossModalBlock(heads=4)([words, sound]).shape
    (None, 12, 16)
    """

    def __init__(self, heads: int = 4, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_counts(1, heads=heads)
        self.heads = heads
        self.dropout = dropout

    def build(self, input_shape: Sequence[tuple[int, ...]]) -> None:
        target, source = input_shape
        width, policy = target[-1], self.dtype_policy
        if width % self.heads:
            raise ValueError(f"`heads` must divide the width, {width}. Received: {self.heads}.")
        self.target_norm, self.source_norm, self.middle_norm = (
            layers.LayerNormalization(epsilon=1e-5, dtype=policy) for _ in range(3)
        )
        self.attention = layers.MultiHeadAttention(
            self.heads, width // self.heads, dropout=self.dropout, dtype=policy
        )
        self.expand = layers.Dense(4 * width, "relu", dtype=policy)
        self.contract = layers.Dense(width, dtype=policy)
        for layer in self.target_norm, self.middle_norm, self.expand:
            layer.build(target)
        self.source_norm.build(source)
        self.attention.build(target, source)
        self.contract.build((*target[:-1], 4 * width))

    def compute_output_shape(self, input_shape: Sequence[tuple[int, ...]]) -> Shape:
        return tuple(input_shape[0])

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Masks = None) -> Tensor:
        return previous_mask[0] if previous_mask else None

    def call(
        self, inputs: Sequence[Tensor], mask: Masks = None, training: bool | None = None
    ) -> Tensor:
        target, source = self.target_norm(inputs[0]), self.source_norm(inputs[1])
        value_mask = mask[1] if mask else None
        with warnings.catch_warnings():  # A source of one step is meant to get all the attention.
            warnings.filterwarnings("ignore", "You are using a softmax over axis")
            attended = self.attention(target, source, value_mask=value_mask, training=training)
        middle = self.middle_norm(attended + target)
        return self.contract(self.expand(middle)) + middle

    def get_config(self) -> Config:
        return {**super().get_config(), "heads": self.heads, "dropout": self.dropout}


@keras.saving.register_keras_serializable(package="keras_sal")
class LastStep(layers.Layer):
    """The last step that is not masked, or zeros where all are."""

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], input_shape[2])

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None = None) -> None:
        return None

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is None:
            return inputs[:, -1]
        seen = ops.cumsum(ops.cast(mask, "int32"), axis=1)
        is_last = ops.logical_and(mask, ops.equal(seen, seen[:, -1:]))
        return ops.sum(inputs * ops.cast(is_last, inputs.dtype)[..., None], axis=1)


@keras.saving.register_keras_serializable(package="keras_sal")
class MulT(FusionNetwork):
    """The Multimodal Transformer for sequences that are not aligned (Tsai et al., 2019).

    Each modality, after its layer "<name>_embedding", attends to each other one through a stack
    of `CrossModalBlock`s, and then to itself. The layer "fusion" joins their last steps.

    Parameters
    ----------
    shapes, outputs, activation, dropout
        As in `TFN`. A vector counts as a sequence of one step.
    units : int, default=32
    heads : int, default=4
        Must divide `units`.
    depth : int, default=1
        The number of blocks in each stack.

    Examples
    --------
    >>> MulT({"text": (None, 300), "acoustic": (None, 74)}).get_layer("fusion").output.shape
    (None, 64)
    """

    def __init__(
        self,
        shapes: Shapes,
        outputs: int = 1,
        activation: str | None = "sigmoid",
        units: int = 32,
        heads: int = 4,
        depth: int = 1,
        dropout: float = 0.15,
        **kwargs: Any,
    ) -> None:
        sizes = {"outputs": outputs, "units": units, "heads": heads, "depth": depth}
        require_counts(1, **sizes)
        inputs, embedded = named_inputs(shapes), {}
        for name, x in inputs.items():
            is_vector = len(x.shape) == 2
            x = layers.Reshape((1, x.shape[1]), name=f"{name}_as_step")(x) if is_vector else x
            kernel_size = 1 if is_vector else 3
            embedded[name] = TemporalEmbedding(units, kernel_size, name=f"{name}_embedding")(x)

        def stack(x: Tensor, source: Tensor | None, name: str) -> Tensor:
            for number in range(1, depth + 1):
                block = CrossModalBlock(heads, dropout, name=f"{name}_{number}")
                x = block([x, x if source is None else source])
            return x

        summaries = []
        for name, x in embedded.items():
            others = [other for other in embedded if other != name]
            views = [stack(x, embedded[other], f"{name}_from_{other}") for other in others]
            x = layers.Concatenate(name=f"{name}_joined")(views) if len(views) > 1 else views[0]
            summaries.append(LastStep(name=f"{name}_summary")(stack(x, None, f"{name}_self")))
        x = layers.Concatenate(name="fusion")(summaries)
        x = layers.Dropout(dropout, name="fusion_dropout")(x)
        x = layers.Dense(x.shape[1], "relu", name="hidden")(x)
        super().__init__(inputs=inputs, outputs=output_layer(outputs, activation)(x), **kwargs)
        self.remember(shapes=inputs, activation=activation, dropout=dropout, **sizes)
