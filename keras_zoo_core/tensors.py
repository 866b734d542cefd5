"""The types that layers and the training loop pass around."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

Tensor: TypeAlias = tf.Tensor
Shape: TypeAlias = tuple[int | None, ...]
Masks: TypeAlias = Sequence[Tensor | None] | None  # those of a list of inputs
Nest: TypeAlias = np.ndarray | Tensor | Sequence["Nest"] | Mapping[str, "Nest"]
Config: TypeAlias = dict[str, Any]  # a Keras object's arguments, as JSON can hold them
