"""The layer through which SAL adds its noise."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_zoo_core.layers.masks import MaskPassingLayer
from keras_zoo_core.noise import replica_normal
from keras_zoo_core.tensors import Config, Masks, Shape, Tensor


@keras.saving.register_keras_serializable(package="keras_sal")
class GaussianSamplingLayer(MaskPassingLayer):
    """Maps `[g, h]` to `g + h * noise` in training, and to `g` otherwise (the paper's Eq. 2).

    The output keeps the mask of `g`.

    Parameters
    ----------
    stddev : float, default=1.0
        Standard deviation of the noise.
    shared : bool, default=False
        Draw one number for each row instead of one for each dimension. The noise then runs
        along the direction of `h`, which need not be an axis.
    seed : int, optional

    Examples
    --------
    >>> g, h = keras.Input((8,)), keras.Input((8,))
    >>> GaussianSamplingLayer(stddev=3.0)([g, h]).shape
    (None, 8)
    """

    def __init__(
        self, stddev: float = 1.0, shared: bool = False, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if not 0 <= stddev < float("inf"):
            raise ValueError(f"`stddev` must be finite and 0 or more. Received: {stddev}.")
        self.stddev = stddev
        self.shared = shared
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)

    def build(self, input_shape: Sequence[Shape]) -> None:
        self.compute_output_shape(input_shape)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        is_pair = len(input_shape) == 2 and all(isinstance(s, list | tuple) for s in input_shape)
        if not is_pair or tuple(input_shape[0][1:]) != tuple(input_shape[1][1:]):
            raise ValueError(
                f"`inputs` must be two tensors of one shape. Received: {input_shape}. "
                "Call the layer as GaussianSamplingLayer()([g, h])."
            )
        return tuple(input_shape[0])

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Masks) -> Tensor | None:
        return previous_mask[0] if previous_mask else None

    def call(self, inputs: Sequence[Tensor], training: bool = False) -> Tensor:
        features, scale = inputs
        if not training or self.stddev == 0:
            return features
        shape = ops.shape(features)
        if self.shared:
            shape = (shape[0], *[1] * (len(shape) - 1))
        noise = replica_normal(shape, self.seed_generator, dtype=self.compute_dtype)
        return features + scale * (self.stddev * noise)

    def get_config(self) -> Config:
        own = {"stddev": self.stddev, "shared": self.shared, "seed": self.seed}
        return {**super().get_config(), **own}
