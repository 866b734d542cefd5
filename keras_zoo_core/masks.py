"""Reading and setting a tensor's Keras mask, which Keras lets only layers do."""

from typing import Any

import keras
from keras import ops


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
    layer = kind(autocast=False)
    layer.built = True
    return layer
