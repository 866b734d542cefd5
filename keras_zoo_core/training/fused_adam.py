"""Adam's update as one TensorFlow kernel instead of a dozen passes over memory.

On a CPU, Keras's own update is most of a wide layer's step, and most of the time to trace one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import keras
import tensorflow as tf


@contextmanager
def overridden(owner: Any, method: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """Inside, `owner.method(...)` runs `wrapper(the original method, ...)`."""
    setattr(owner, method, partial(wrapper, getattr(owner, method)))
    try:
        yield
    finally:
        delattr(owner, method)


def fused_adam(
    optimizer: keras.optimizers.Optimizer,
    variables: Sequence[keras.Variable],
    strategy: tf.distribute.Strategy,
) -> AbstractContextManager[None]:
    """Inside, a stock Adam that was built for these `variables` uses that kernel."""
    momenta, velocities = (
        [slot for slot in optimizer.variables if slot.name.endswith(suffix)]
        for suffix in ("_momentum", "_velocity")
    )
    if (
        type(optimizer) is not keras.optimizers.Adam
        or optimizer.amsgrad
        or [slot.shape for slot in momenta] != [variable.shape for variable in variables]
    ):
        return nullcontext()
    # Under a strategy, the update is handed each replica's own copy of a variable.
    positions = {
        id(copy): position
        for position, variable in enumerate(variables)
        for copy in (variable.value, *strategy.experimental_local_results(variable.value))
    }

    def update_step(plain: Any, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
        position = positions.get(id(variable))
        is_sparse = isinstance(gradient, tf.IndexedSlices)
        if position is None or is_sparse or variable.dtype != tf.float32:
            plain(gradient, variable, learning_rate)
            return
        step = tf.cast(optimizer.iterations + 1, "float32")
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=momenta[position].value.handle,
            v=velocities[position].value.handle,
            beta1_power=optimizer.beta_1**step,
            beta2_power=optimizer.beta_2**step,
            lr=tf.cast(learning_rate, "float32"),
            beta1=optimizer.beta_1,
            beta2=optimizer.beta_2,
            epsilon=optimizer.epsilon,
            grad=gradient,
        )

    return overridden(optimizer, "update_step", update_step)
