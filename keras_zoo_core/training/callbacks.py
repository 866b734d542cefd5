"""Keras callbacks as the loop uses them."""

import sys
from collections.abc import Sequence

import keras
import numpy as np
from keras.callbacks import Callback

from keras_zoo_core.cluster import is_chief
from keras_zoo_core.tensors import Nest
from keras_zoo_core.training.checkpoints import CallbackState, Progress
from keras_zoo_core.training.step import Logs

_WRITERS = (keras.callbacks.ModelCheckpoint, keras.callbacks.TensorBoard, keras.callbacks.CSVLogger)
# These judge progress, so they start afresh whenever what is being trained changes.
_JUDGES = (keras.callbacks.EarlyStopping, keras.callbacks.ReduceLROnPlateau)
_REMEMBERED = ("best", "best_epoch", "best_weights", "wait", "stopped_epoch", "cooldown_counter")
_BATCH_HOOKS = [
    f"on_{phase}batch_{edge}" for phase in ("", "train_", "test_") for edge in ("begin", "end")
]


class Events(keras.callbacks.CallbackList):
    """The user's callbacks, with a history, a progress display, and a state that can be resumed."""

    def __init__(
        self,
        callbacks: Sequence[Callback] | None,
        model: keras.Model,
        verbose: int | str,
        training: bool,
        **params: int | None,
    ) -> None:
        self.given = keras.tree.flatten(getattr(callbacks, "callbacks", callbacks or []))
        if any(isinstance(callback, keras.callbacks.BackupAndRestore) for callback in self.given):
            raise ValueError(
                "callbacks cannot include BackupAndRestore, which works only with Keras's own fit. "
                "Train inside `with keras_zoo_core.training.resumable(folder):` instead."
            )
        self.history = keras.callbacks.History()
        self.watches_batches = any(map(_watches_batches, self.given))
        listeners = [one for one in self.given if is_chief() or not isinstance(one, _WRITERS)]
        verbose = display_mode(verbose)
        super().__init__(
            [*listeners, self.history] if training else listeners,
            add_progbar=verbose != 0,
            model=model,
            verbose=verbose,
            **params,
        )

    def begin(self, progress: Progress, first_epoch: int, opens: bool) -> None:
        """Begin training, from where `progress` says."""
        is_resumed = progress.next_epoch > first_epoch
        for callback in self.callbacks:
            if isinstance(callback, keras.callbacks.CSVLogger) and is_resumed:
                callback.append = True
            if isinstance(callback, _JUDGES) and not opens:
                callback.best = None
            if opens or self._starts_afresh(callback):
                callback.on_train_begin({})
        for callback, state in zip(self.given, progress.callbacks, strict=False):
            if state["kind"] == type(callback).__name__:
                vars(callback).update(state["attributes"])
                if weights := state["attributes"].get("best_weights"):
                    callback.best_weights = list(map(np.asarray, weights))  # scalars among them
        self.history.history = progress.history
        self.history.epoch = list(range(first_epoch, progress.next_epoch))
        self.model.stop_training = progress.stopped

    def record(self, progress: Progress) -> Progress:
        """Note in `progress` what `begin` needs in order to go on from here."""
        progress.stopped = bool(self.model.stop_training)
        progress.callbacks = [
            CallbackState(kind=type(callback).__name__, attributes=_remembered(callback))
            for callback in self.given
        ]
        return progress

    def end(self, logs: Logs, closes: bool) -> None:
        for callback in self.callbacks:
            if closes or self._starts_afresh(callback):
                callback.on_train_end(logs)

    def _starts_afresh(self, callback: Callback) -> bool:
        return isinstance(callback, _JUDGES) or not any(callback is one for one in self.given)


def display_mode(verbose: int | str) -> int:
    """Keras's `verbose`, with one line in place of a progress bar where output is redirected."""
    if not verbose or not is_chief():
        return 0
    is_watched = sys.stdout.isatty() or "ipykernel" in sys.modules
    return 1 if is_watched and verbose != 2 else 2


def _watches_batches(callback: Callback) -> bool:
    if isinstance(callback, keras.callbacks.ModelCheckpoint) and callback.save_freq == "epoch":
        return False
    return any(
        getattr(getattr(callback, hook), "__func__", None) is not getattr(Callback, hook)
        for hook in _BATCH_HOOKS
    )


def _remembered(callback: Callback) -> dict[str, Nest]:
    kinds = (int, float, np.number, np.ndarray, type(None))
    return {
        name: value
        for name, value in vars(callback).items()
        if name in _REMEMBERED and all(isinstance(v, kinds) for v in keras.tree.flatten(value))
    }
