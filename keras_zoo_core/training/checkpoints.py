"""Resuming interrupted training, however many fits it is made of."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_zoo_core.cluster import is_chief
from keras_zoo_core.files import scratch_folder
from keras_zoo_core.saving import load_state, save_state
from keras_zoo_core.training.fingerprints import digest_of
from keras_zoo_core.training.strategies import from_chief

_KIND = "training checkpoint"
_current: ContextVar[tuple[Path, list[Path]] | None] = ContextVar("checkpoints", default=None)


@contextmanager
def resumable(folder: str | os.PathLike[str]) -> Iterator[None]:
    """Checkpoint each epoch of every fit inside the block, and carry on from what `folder` holds.

    Run the same program again after a crash: finished fits are restored, and the interrupted one
    goes on from its last whole epoch, with the state that early stopping had there. A fit whose
    data or settings have changed starts again. Only the user can read the checkpoints, and they are
    deleted when the block ends without an error. Only the chief needs access to the folder.
    """
    written: list[Path] = []
    token = _current.set((Path(folder), written))
    try:
        yield
    finally:
        _current.reset(token)
    if is_chief():
        for path in written:
            path.unlink(missing_ok=True)


@dataclass
class Progress:
    """How far a fit has come."""

    seed: int
    next_epoch: int
    stopped: bool = False
    history: dict[str, list[Any]] = field(default_factory=dict)
    callbacks: list[dict[str, Any]] = field(default_factory=list)


class Checkpoint:
    """The checkpoint of one fit. Outside `resumable` it does nothing."""

    def __init__(
        self,
        variables: Callable[[], Sequence[keras.Variable]],
        describe_fit: Callable[[], str],
        strategy: tf.distribute.Strategy,
    ) -> None:
        self.path: Path | None = None
        self.strategy = strategy
        if (current := _current.get()) is None:
            return
        folder, written = current
        self.variables = variables()
        # Other data or settings give another name, so a stale checkpoint is never picked up. A fit
        # may start from what earlier ones learned, so their names count too.
        shapes = [tuple(variable.shape) for variable in self.variables]
        digest = digest_of([describe_fit(), shapes, [path.name for path in written]])[:16]
        self.path = folder / f"fit-{len(written):04d}-{digest}.keras"
        if not written and not self.path.exists() and any(folder.glob("fit-0000-*.keras")):
            warnings.warn(
                f"The checkpoints in {folder} are for other data or settings, so training starts "
                "from the beginning.",
                stacklevel=2,
            )
        written.append(self.path)

    def save(self, progress: Progress) -> None:
        if self.path is None or not is_chief():
            return
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        values = [variable.numpy() for variable in self.variables]
        with scratch_folder(self.path.parent) as private:
            file = private / self.path.name
            save_state(file, _KIND, {"progress": vars(progress), "values": values})
            file.chmod(0o600)
            file.replace(self.path)

    def restore(self, fresh: Progress) -> Progress:
        """Load the variables and return the saved progress, or `fresh` when there is none."""
        if self.path is None:
            return fresh
        content = self.path.read_bytes() if is_chief() and self.path.exists() else b""
        content = _bytes_from_chief(content, self.strategy)
        if not content:
            return fresh
        with scratch_folder() as private:
            file = self.path if is_chief() else private / self.path.name
            if not is_chief():
                file.write_bytes(content)
            saved = load_state(file, _KIND)
        for variable, value in zip(self.variables, saved["values"], strict=True):
            variable.assign(np.asarray(value, variable.dtype))
        return Progress(**saved["progress"])


def _bytes_from_chief(content: bytes, strategy: tf.distribute.Strategy) -> bytes:
    size = int(from_chief(np.int64(len(content)), strategy))
    words = np.frombuffer(content.ljust(size // 8 * 8 + 8, b"\0"), np.int64)
    return from_chief(words, strategy).tobytes()[:size]
