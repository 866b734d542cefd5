"""Low-rank Multimodal Fusion."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import layers, ops

from keras_sal.networks.fusion.base import (
    FusionNetwork,
    Shapes,
    embed,
    named_inputs,
    output_layer,
    require_vectors,
    with_one,
)
from keras_zoo_core.tensors import Config, Shape, Tensor
from keras_zoo_core.training.arguments import require_counts


@keras.saving.register_keras_serializable(package="keras_sal")
class LowRankFusion(layers.Layer):
    """A dense layer on `TensorFusion`'s output, whose kernel has a low rank.

    Each modality is multiplied by its own factors, the results are multiplied together and summed
    over the rank. The outer product is never formed, so the cost is linear in the modalities.

    Examples
    --------
    >>> LowRankFusion(8, rank=4)([keras.Input((30,)), keras.Input((50,))]).shape
    (None, 8)
    """

    def __init__(self, units: int, rank: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_counts(1, units=units, rank=rank)
        self.units = units
        self.rank = rank

    def build(self, input_shape: Sequence[tuple[int, ...]]) -> None:
        require_vectors(input_shape)
        self.factors = [
            self.add_weight(
                (shape[1] + 1, self.rank, self.units),
                keras.initializers.RandomNormal(stddev=(shape[1] + 1) ** -0.5),
                name=f"factor_{number}",
            )
            for number, shape in enumerate(input_shape)
        ]
        self.bias = self.add_weight((self.units,), "zeros", name="bias")

    def compute_output_shape(self, input_shape: Sequence[tuple[int, ...]]) -> Shape:
        return (input_shape[0][0], self.units)

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        pairs = zip(inputs, self.factors, strict=True)
        terms = math.prod(ops.einsum("bi,iru->bru", with_one(x), factor) for x, factor in pairs)
        return ops.sum(terms, axis=1) + self.bias

    def get_config(self) -> Config:
        return {**super().get_config(), "units": self.units, "rank": self.rank}


@keras.saving.register_keras_serializable(package="keras_sal")
class LMF(FusionNetwork):
    """Low-rank Multimodal Fusion (Liu et al., 2018).

    Each modality becomes a vector in the layer "<name>_embedding". The layer "fusion" is a
    `LowRankFusion` of them, and "output" is a dense layer on that.

    Parameters
    ----------
    shapes, outputs, activation, dropout
        As in `TFN`.
    units : int, default=32
        The width of each embedding and of the fused vector.
    rank : int, default=4

    Examples
    --------
    >>> LMF({"text": 768, "acoustic": 74}, outputs=3, activation="softmax").output_shape
    (None, 3)
    """

    def __init__(
        self,
        shapes: Shapes,
        outputs: int = 1,
        activation: str | None = "sigmoid",
        units: int = 32,
        rank: int = 4,
        dropout: float = 0.15,
        **kwargs: Any,
    ) -> None:
        sizes = {"outputs": outputs, "units": units, "rank": rank}
        require_counts(1, **sizes)
        inputs = named_inputs(shapes)
        fused = LowRankFusion(units, rank, name="fusion")(embed(inputs, units, dropout))
        super().__init__(inputs=inputs, outputs=output_layer(outputs, activation)(fused), **kwargs)
        self.remember(shapes=inputs, activation=activation, dropout=dropout, **sizes)
