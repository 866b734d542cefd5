"""Keras masks: passing them on, and reading and setting them outside a layer."""

from typing import Any, Self

import keras
from keras import ops


class MaskPassingLayer(keras.layers.Layer):
    """Passes masks on, unless it was saved by a version that dropped them and trained that way."""

    def __init__(self, supports_masking: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = supports_masking

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "supports_masking": self.supports_masking}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{"supports_masking": False, **config})


class _ReadMask(keras.layers.Layer):
    def call(self, inputs: Any, mask: Any = None) -> Any:
        return mask

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        return None


class _SetMask(keras.layers.Layer):
    def call(self, inputs: Any) -> Any:
        return ops.copy(inputs[0])

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Any:
        return inputs[1]


def mask_of(tensor: Any) -> Any:
    """The tensor's mask, or None."""
    return _built(_ReadMask)(tensor)


def with_mask(tensor: Any, mask: Any) -> Any:
    """A copy of the tensor that carries this mask."""
    return tensor if mask is None else _built(_SetMask)([tensor, mask])


def _built(kind: type) -> keras.layers.Layer:
    layer = kind(autocast=False, name="mask")
    layer.built = True
    return layer
