"""Early fusion of any number of modalities."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import keras
from keras import ops

from keras_zoo_core.checks import require_choice
from keras_zoo_core.layers.masks import MaskPassingLayer
from keras_zoo_core.tensors import Config, Masks, Shape, Tensor

# Each operator, and the value that leaves its result as it is.
_PAIRWISE = {
    "add": (ops.add, 0.0),
    "subtract": (ops.subtract, 0.0),
    "multiply": (ops.multiply, 1.0),
    "average": (ops.add, 0.0),
    "maximum": (ops.maximum, -math.inf),
    "minimum": (ops.minimum, math.inf),
}
OPERATORS = ("concatenate", *_PAIRWISE)


@keras.saving.register_keras_serializable(package="keras_zoo")
class MergeFusion(MaskPassingLayer):
    """Merge a list of tensors into one.

    As with Keras's `Add`, a step of a sequence is masked in the output if it is masked in every
    input. Otherwise, the element-wise operators leave out the inputs in which it is masked.

    Parameters
    ----------
    operator : str, default="average"
        "concatenate" joins the last axes. "add", "subtract", "multiply", "average", "maximum"
        and "minimum" work element-wise, on inputs of one shape. "subtract" is the first input
        minus all the others.

    Examples
    --------
    >>> text, sound = keras.Input((16,)), keras.Input((4,))
    >>> MergeFusion("concatenate")([text, sound]).shape
    (None, 20)
    """

    def __init__(self, operator: str = "average", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_choice(operator, OPERATORS, "operator")
        self.operator = operator

    def build(self, input_shape: Sequence[Shape]) -> None:
        self.compute_output_shape(input_shape)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        is_list = isinstance(input_shape, list | tuple) and len(input_shape) > 0
        if not is_list or not isinstance(input_shape[0], list | tuple):
            raise ValueError(
                f"`inputs` must be a list of tensors. Received: shape {input_shape}. "
                "Call the layer as MergeFusion(...)([a, b])."
            )
        concatenate = self.operator == "concatenate"
        shapes = [tuple(shape) for shape in input_shape]
        axes = zip(*(shape[1 : -1 if concatenate else None] for shape in shapes), strict=False)
        if len(set(map(len, shapes))) > 1 or any(len(set(sizes) - {None}) > 1 for sizes in axes):
            raise ValueError(
                f"`inputs` must have matching shapes for {self.operator!r}. Received: {shapes}. "
                "Project each one to the same width with a Dense layer."
            )
        widths = [shape[-1] for shape in shapes]
        if concatenate:
            return (*shapes[0][:-1], None if None in widths else sum(filter(None, widths)))
        return shapes[0]

    def compute_mask(self, inputs: Sequence[Tensor], previous_mask: Masks) -> Tensor | None:
        if not previous_mask or any(mask is None for mask in previous_mask):
            return None
        return reduce(ops.logical_or, previous_mask)

    def call(self, inputs: Sequence[Tensor], mask: Masks = None) -> Tensor:
        if self.operator == "concatenate":
            return ops.concatenate(list(inputs), axis=-1)
        function, neutral = _PAIRWISE[self.operator]
        count = len(inputs)
        if self.supports_masking and mask and any(own is not None for own in mask):
            masks = [ops.ones_like(inputs[0][..., 0], "bool") if m is None else m for m in mask]
            is_padding = ~reduce(ops.logical_or, masks)
            used = [(own | is_padding)[..., None] for own in masks]
            inputs = [ops.where(*pair, neutral) for pair in zip(used, inputs, strict=True)]
            count = sum(ops.cast(own, inputs[0].dtype) for own in used)
        merged = reduce(function, inputs)
        return merged / count if self.operator == "average" else merged

    def get_config(self) -> Config:
        return {**super().get_config(), "operator": self.operator}
