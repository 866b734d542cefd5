"""The Tensor Fusion Network."""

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
from keras_zoo_core.tensors import Tensor
from keras_zoo_core.training.arguments import require_counts

_MOST_PRODUCTS = 2**20


@keras.saving.register_keras_serializable(package="keras_sal")
class TensorFusion(layers.Layer):
    """The outer product of several vectors, each with a 1 appended, flattened.

    Examples
    --------
    >>> import numpy as np
    >>> TensorFusion()([np.array([[2.0]]), np.array([[3.0]])]).numpy().tolist()
    [[6.0, 2.0, 3.0, 1.0]]
    """

    def build(self, input_shape: Sequence[tuple[int, ...]]) -> None:
        require_vectors(input_shape)
        if (products := self.compute_output_shape(input_shape)[-1]) > _MOST_PRODUCTS:
            raise ValueError(
                f"Tensor fusion can make at most {_MOST_PRODUCTS:,} products. Received: inputs "
                f"that make {products:,}. Use narrower inputs, or low-rank fusion."
            )

    def compute_output_shape(
        self, input_shape: Sequence[tuple[int, ...]]
    ) -> tuple[int | None, int]:
        return (input_shape[0][0], math.prod(shape[-1] + 1 for shape in input_shape))

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        fused, *others = map(with_one, inputs)
        for other in others:
            products = fused[:, :, None] * other[:, None, :]
            fused = ops.reshape(products, (-1, fused.shape[1] * other.shape[1]))
        return fused


@keras.saving.register_keras_serializable(package="keras_sal")
class TFN(FusionNetwork):
    """The Tensor Fusion Network (Zadeh et al., 2017).

    Each modality becomes a vector in the layer "<name>_embedding". The layer "fusion" takes
    their outer product, and two hidden layers lead to "output".

    Parameters
    ----------
    shapes : dict
        Each input's width or, for a sequence, (steps, width). Steps may be None, and frames of
        zeros are padding. Give the features as standard scores.
    outputs : int, default=1
    activation : str or None, default="sigmoid"
    units : int, default=16
        The width of each embedding. The fused vector has (units + 1) ** modalities values.
    hidden_units : int, default=64
    dropout : float, default=0.15

    Examples
    --------
    >>> model = TFN({"text": 768, "acoustic": (None, 74)})
    >>> model.get_layer("fusion").output.shape
    (None, 289)
    """

    def __init__(
        self,
        shapes: Shapes,
        outputs: int = 1,
        activation: str | None = "sigmoid",
        units: int = 16,
        hidden_units: int = 64,
        dropout: float = 0.15,
        **kwargs: Any,
    ) -> None:
        sizes = {"outputs": outputs, "units": units, "hidden_units": hidden_units}
        require_counts(1, **sizes)
        inputs = named_inputs(shapes)
        x = TensorFusion(name="fusion")(embed(inputs, units, dropout))
        x = layers.Dropout(dropout, name="fusion_dropout")(x)
        for number in 1, 2:
            x = layers.Dense(hidden_units, "relu", name=f"hidden_{number}")(x)
        super().__init__(inputs=inputs, outputs=output_layer(outputs, activation)(x), **kwargs)
        self.remember(shapes=inputs, activation=activation, dropout=dropout, **sizes)
