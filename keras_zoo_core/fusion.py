"""Early fusion of any number of modalities."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import keras
from keras import ops

from keras_zoo_core.checks import require_choice

_PAIRWISE = {
    "add": ops.add,
    "subtract": ops.subtract,
    "multiply": ops.multiply,
    "average": ops.add,
    "maximum": ops.maximum,
    "minimum": ops.minimum,
}
OPERATORS = ("concatenate", *_PAIRWISE)


@keras.saving.register_keras_serializable(package="keras_zoo")
class MergeFusion(keras.layers.Layer):
    """Merge a list of tensors into one.

    Parameters
    ----------
    operator : str, default="average"
        "concatenate" joins the last axes. "add", "subtract", "multiply", "average", "maximum"
        and "minimum" work element-wise, on inputs of one shape. "subtract" is the first input
        minus all the others.
    """

    def __init__(self, operator: str = "average", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_choice(operator, OPERATORS, "operator")
        self.operator = operator

    def build(self, input_shape: Sequence[Any]) -> None:
        self.compute_output_shape(input_shape)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[int | None, ...]:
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
            return (*shapes[0][:-1], None if None in widths else sum(widths))
        return shapes[0]

    def call(self, inputs: Sequence[Any]) -> Any:
        if self.operator == "concatenate":
            return ops.concatenate(list(inputs), axis=-1)
        merged = reduce(_PAIRWISE[self.operator], inputs)
        return merged / len(inputs) if self.operator == "average" else merged

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "operator": self.operator}
