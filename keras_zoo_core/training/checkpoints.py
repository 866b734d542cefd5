"""Resuming interrupted training, however many fits it is made of."""

import hashlib
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypedDict

import keras
import numpy as np
import tensorflow as tf

from keras_zoo_core.cluster import is_chief
from keras_zoo_core.files import scratch_folder
from keras_zoo_core.saving import load_state, save_state
from keras_zoo_core.tensors import Nest
from keras_zoo_core.training.feed import Feed
from keras_zoo_core.training.step import seed_states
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


class CallbackState(TypedDict):
    kind: str
    attributes: dict[str, Nest]


@dataclass
class Progress:
    """How far a fit has come."""

    seed: int
    next_epoch: int
    stopped: bool = False
    history: dict[str, list[float]] = field(default_factory=dict)
    callbacks: list[CallbackState] = field(default_factory=list)


class EpochCheckpoint:
    """The checkpoint of one fit of a compiled `LoopModel`. Outside `resumable` it does nothing."""

    def __init__(
        self,
        model: keras.Model,
        shown_model: keras.Model,
        feeds: Sequence[Feed | None],
        settings: object,
    ) -> None:
        self.path: Path | None = None
        if (current := _current.get()) is None:
            return
        folder, written = current
        self.strategy = model.training_strategy
        state = [*model.weights, *seed_states(model), *model.optimizer.variables]
        self.variables = list({id(v): v for v in [*model.trainable_variables, *state]}.values())
        # Other data or settings give another name, so a stale checkpoint is never picked up. A fit
        # may start from what earlier ones learned, so their names count too.
        digest = _digest(
            [_digest_of_rows(feed) for feed in feeds if feed],
            [settings, _settings_of(shown_model), _settings_of(model.optimizer)],
            [tuple(variable.shape) for variable in self.variables],
            [path.name for path in written],
        )[:16]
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


def _digest(*values: object) -> str:
    """A digest of any nest of arrays, tensors, texts and numbers."""
    digest = hashlib.sha256()
    for leaf in tf.nest.flatten(values, expand_composites=True):
        array = np.asarray(leaf)
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(repr(array.tolist()).encode() if array.dtype == object else array.tobytes())
    return digest.hexdigest()


def _digest_of_rows(feed: Feed) -> str:
    """For a dataset, it is the same in whatever order the rows come."""
    if feed.dataset is None:
        return _digest(feed.data)
    total = 0
    for batch in islice(feed.batches(), feed.limit if feed.may_not_end else None):
        leaves = [leaf.numpy() for leaf in tf.nest.flatten(batch)]
        total += sum(int(_digest(row), 16) for row in zip(*leaves, strict=True))
    return f"{total:x}"


def _settings_of(thing: keras.Model | keras.optimizers.Optimizer) -> str:
    """Its Keras config, less the numbers that count or locate objects, as in "dense_3"."""
    with suppress(NotImplementedError, TypeError):  # A subclass need not have a config.
        config = keras.saving.serialize_keras_object(thing)
        return re.sub(r"_\d+(?=')|'shared_object_id': \d+", "", repr(config))
    return type(thing).__name__


def _bytes_from_chief(content: bytes, strategy: tf.distribute.Strategy) -> bytes:
    size = int(from_chief(np.int64(len(content)), strategy))
    words = np.frombuffer(content.ljust(size // 8 * 8 + 8, b"\0"), np.int64)
    return from_chief(words, strategy).tobytes()[:size]
