"""Keras callbacks as the loop uses them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras

from keras_zoo_core.cluster import is_chief

_WRITERS = (keras.callbacks.ModelCheckpoint, keras.callbacks.TensorBoard, keras.callbacks.CSVLogger)
_BATCH_HOOKS = [
    f"on_{phase}batch_{edge}" for phase in ("", "train_", "test_") for edge in ("begin", "end")
]


class VariableHolder(keras.Model):
    """What callbacks see when the variables belong to no model."""

    def __init__(self, variables: Sequence[keras.Variable]) -> None:
        super().__init__()
        self.held = list(variables)
        self.built = True


def for_this_worker(callbacks: Sequence[keras.callbacks.Callback]) -> list[Any]:
    if any(isinstance(callback, keras.callbacks.BackupAndRestore) for callback in callbacks):
        raise ValueError(
            "callbacks cannot include BackupAndRestore, which works only with Keras's own fit. "
            "Train inside `with keras_zoo_core.training.resumable(folder):` instead."
        )
    return [callback for callback in callbacks if is_chief() or not isinstance(callback, _WRITERS)]


def watches_batches(callback: keras.callbacks.Callback) -> bool:
    return any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(keras.callbacks.Callback, hook)
        for hook in _BATCH_HOOKS
    )


@contextmanager
def lend_optimizer(model: keras.Model, optimizer: keras.optimizers.Optimizer) -> Iterator[None]:
    """Callbacks reach the learning rate through `model.optimizer`."""
    own = getattr(model, "optimizer", None)
    model.optimizer = optimizer
    try:
        yield
    finally:
        model.optimizer = own
