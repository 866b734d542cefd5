"""Adam's update as one TensorFlow kernel instead of a dozen passes over memory.

On a CPU, Keras's own update is most of a wide layer's step, and most of the time to trace one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf


@contextmanager
def fused_adam(optimizer: keras.optimizers.Optimizer, variables: int) -> Iterator[None]:
    """Inside, a stock Adam that was built for so many `variables` uses that kernel."""
    momenta, velocities = (
        [slot for slot in optimizer.variables if slot.name.endswith(suffix)]
        for suffix in ("_momentum", "_velocity")
    )
    if (
        type(optimizer) is not keras.optimizers.Adam
        or optimizer.amsgrad
        or len(momenta) != variables
    ):
        yield
        return
    plain = optimizer.update_step

    def update_step(gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
        if isinstance(gradient, tf.IndexedSlices) or variable.dtype != tf.float32:
            plain(gradient, variable, learning_rate)
            return
        index, step = (
            optimizer._get_variable_index(variable),
            tf.cast(optimizer.iterations + 1, "float32"),
        )
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=momenta[index].value.handle,
            v=velocities[index].value.handle,
            beta1_power=optimizer.beta_1**step,
            beta2_power=optimizer.beta_2**step,
            lr=tf.cast(learning_rate, "float32"),
            beta1=optimizer.beta_1,
            beta2=optimizer.beta_2,
            epsilon=optimizer.epsilon,
            grad=gradient,
        )

    optimizer.update_step = update_step
    try:
        yield
    finally:
        del optimizer.update_step
