"""Shares the encoding out among a strategy's replicas and workers."""

import hashlib
import json
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import tensorflow as tf

_strategy: ContextVar["tf.distribute.Strategy | None"] = ContextVar("strategy", default=None)


@contextmanager
def share_encoding(strategy: "str | tf.distribute.Strategy | None") -> Iterator[None]:
    """Within this block, encoders use all the devices and workers of `strategy`.

    `strategy` is "mirrored", "multi_worker", a `tf.distribute.Strategy`, or None for the one in
    scope. Every worker must make the same calls in the same order, and each gets all the vectors.
    """
    from keras_zoo_core.training.strategies import resolve_strategy

    resolved = resolve_strategy(strategy)
    token = _strategy.set(resolved if resolved.num_replicas_in_sync > 1 else None)
    try:
        yield
    finally:
        _strategy.reset(token)


def local_devices() -> Sequence[str]:
    """The devices of this process's replicas. Without a strategy, the first GPU or the CPU."""
    import tensorflow as tf

    if strategy := _strategy.get():
        return strategy.extended.worker_devices
    return ["/GPU:0" if tf.config.get_visible_devices("GPU") else "/CPU:0"]


@dataclass(frozen=True)
class Workers:
    """The workers that have the same texts to encode. Often this process is the only one."""

    index: int = 0
    count: int = 1

    @classmethod
    def for_job(cls, identity: str, texts: list[str]) -> "Workers":
        if _strategy.get() is None:
            return cls()
        from keras_zoo_core.training.strategies import worker_position

        workers = cls(*worker_position(_strategy.get()))
        if workers.count == 1:
            return workers
        digests = np.zeros((workers.count, 32))
        digest = hashlib.sha256(json.dumps([identity, texts]).encode()).digest()
        digests[workers.index] = list(digest)
        # Workers with different texts, or different kinds of device, each encode their own.
        return workers if len(np.unique(workers._sum(digests), axis=0)) == 1 else cls()

    def _sum(self, array: np.ndarray) -> np.ndarray:
        from keras_zoo_core.training.strategies import sum_across_workers

        # GPUs refuse to all-reduce int32, and float32 holds these small whole numbers exactly.
        return sum_across_workers(array.astype(np.float32), _strategy.get())

    def missing_anywhere(self, texts: list[str], found: Container[str]) -> list[str]:
        """The texts that some worker has not found. Each may have a cache of its own."""
        missing = np.array([text not in found for text in texts])
        if self.count > 1 and texts:
            missing = self._sum(missing)
        return [texts[row] for row in np.flatnonzero(missing)]

    def share_out(
        self, compute: Callable[[list[str]], list[np.ndarray]], texts: list[str]
    ) -> list[np.ndarray]:
        """A vector for each text, of which this worker computes only its share."""
        if self.count == 1:
            return compute(texts)
        own = range(self.index, len(texts), self.count)
        vectors = compute([texts[row] for row in own])
        sizes = np.zeros(len(texts))
        sizes[own] = [len(vector) for vector in vectors]
        ends = np.cumsum(self._sum(sizes).astype(int))
        joined = np.zeros(ends[-1], np.float32)
        for row, vector in zip(own, vectors, strict=True):
            joined[ends[row] - len(vector) : ends[row]] = vector
        return np.split(self._sum(joined), ends[:-1])
