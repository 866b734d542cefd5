"""Makes an optimizer's update one pass over memory instead of a dozen."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

# Below this many weights, compiling takes longer than it saves.
_WORTH_COMPILING = 1_000_000


def fuse_updates(optimizer: keras.Optimizer, variables: Sequence[keras.Variable]) -> None:
    """Have XLA compile `optimizer.apply`. On a CPU, Adam is otherwise most of a wide layer's step.

    Compiling the whole step would lose more than this gains: XLA draws noise slowly.
    """
    if sum(np.prod(variable.shape) for variable in variables) < _WORTH_COMPILING:
        return
    apply = optimizer.apply

    def fused(gradients: list[Any], trained: list[keras.Variable]) -> None:
        if tf.distribute.has_strategy() or not all(isinstance(g, tf.Tensor) for g in gradients):
            apply(gradients, trained)
        else:
            update = tf.function(lambda g: apply(g, trained), jit_compile=True, autograph=False)
            update.get_concrete_function(gradients)(gradients)

    optimizer.apply = fused
