"""Keras masks: passing them on, and reading and setting them outside a layer."""

from typing import Any, Self

import keras
from keras import ops

from keras_zoo_core.layers.migrations import upgraded_masking
from keras_zoo_core.tensors import Config, Tensor


class MaskPassingLayer(keras.layers.Layer):
    """Passes masks on, unless `supports_masking` is false."""

    def __init__(self, supports_masking: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = supports_masking

    def get_config(self) -> Config:
        return {**super().get_config(), "supports_masking": self.supports_masking}

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(**upgraded_masking(config))


class _Mask(keras.layers.Layer):
    """Keras has no public function for a tensor's mask, but hands it to layers."""

    def __init__(self, new_mask: Tensor | None = None) -> None:
        super().__init__(autocast=False, name="mask")
        self.new_mask, self.built = new_mask, True

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor | None:
        return mask if self.new_mask is None else ops.copy(inputs)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> Tensor | None:
        return self.new_mask


def mask_of(tensor: Tensor) -> Tensor | None:
    return _Mask()(tensor)


def with_mask(tensor: Tensor, mask: Tensor | None) -> Tensor:
    """A copy of the tensor that carries this mask."""
    return tensor if mask is None else _Mask(ops.convert_to_tensor(mask))(tensor)
