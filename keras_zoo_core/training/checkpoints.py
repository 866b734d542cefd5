"""Resuming interrupted training, however many fits it is made of."""

import hashlib
import json
import os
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
from keras_zoo_core.saving import load_state, save_state
from keras_zoo_core.training.strategies import from_chief

_KIND = "training checkpoint"
_current: ContextVar[tuple[Path, list[Path]] | None] = ContextVar("checkpoints", default=None)


@contextmanager
def resumable(folder: str | os.PathLike[str]) -> Iterator[None]:
    """Checkpoint each epoch of every fit inside the block, and carry on from what `folder` holds.

    Run the same program again after a crash: finished fits are restored, and the interrupted one
    goes on from its last whole epoch. Callbacks start afresh there. The checkpoints are deleted
    when the block ends without an error. Only the chief needs access to the folder.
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
    epochs_done: int = 0
    finished: bool = False
    history: dict[str, list[Any]] = field(default_factory=dict)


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
        # Other data or settings give another name, so a stale checkpoint is never picked up.
        identity = f"{describe_fit()} {[tuple(variable.shape) for variable in self.variables]}"
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        self.path = folder / f"fit-{len(written):04d}-{digest}.keras"
        written.append(self.path)

    def save(self, progress: Progress) -> None:
        if self.path is not None and is_chief():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            values = [variable.numpy() for variable in self.variables]
            save_state(self.path, _KIND, {"progress": vars(progress), "values": values})

    def restore(self, fresh: Progress) -> Progress:
        """Load the variables and return the saved progress, or `fresh` when there is none."""
        if self.path is None:
            return fresh
        saved = load_state(self.path, _KIND) if is_chief() and self.path.exists() else None
        progress = self._shared(saved and saved["progress"])
        if progress is None:
            return fresh
        for index, variable in enumerate(self.variables):
            value = saved["values"][index] if saved else variable.numpy()
            variable.assign(from_chief(np.asarray(value, variable.dtype), self.strategy))
        return Progress(**progress)

    def _shared(self, value: Any) -> Any:
        """The chief's JSON value, on every worker."""
        codes = np.frombuffer(json.dumps(value).encode(), np.uint8).astype(np.int64)
        size = int(from_chief(np.int64(codes.size), self.strategy))
        return json.loads(
            from_chief(np.resize(codes, size), self.strategy).astype(np.uint8).tobytes()
        )
