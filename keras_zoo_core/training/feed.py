"""The batches of each epoch, from arrays or from tf.data."""

import math
from collections.abc import Iterator
from itertools import chain, count, islice

import numpy as np
import tensorflow as tf

from keras_zoo_core.training.arguments import Batch, Data, count_rows, require_counts, take_rows


class Feed:
    """Cuts arrays into batches. A dataset is read lazily, with its own batches and order.

    An epoch is one sweep through the data or, with `steps`, that many batches of endless sweeps.
    """

    def __init__(self, data: Data, batch_size: int | None, steps: int | None, name: str) -> None:
        require_counts(1, batch_size=batch_size, steps=steps)
        self.data, self.limit, self.name = data, steps, name
        self.dataset = data if isinstance(data, tf.data.Dataset) else None
        if self.dataset is None:
            self.rows = count_rows(data, name)
            self.batch_size = batch_size or (math.ceil(self.rows / steps) if steps else 32)
            batches = math.ceil(self.rows / self.batch_size)
            self.spec = tf.nest.map_structure(_any_length, take_rows(data, np.arange(1)))
        else:
            batches, self.spec = int(self.dataset.cardinality()), self.dataset.element_spec
        if any(spec.shape.rank == 0 for spec in tf.nest.flatten(self.spec)):
            raise ValueError(
                f"{name} must be batched; received elements {self.spec}. "
                "Call .batch(batch_size) on it."
            )
        if batches == tf.data.INFINITE_CARDINALITY and not steps:
            raise ValueError(
                f"{name} repeats for ever, so an epoch would not end. Give the number of steps, "
                "or call .take(steps) on it."
            )
        self.steps = steps or (batches if batches >= 0 else None)
        self.may_not_end = batches < 0

    def sweep(self, seed: list[int] | None = None) -> Iterator[Batch]:
        """Each row once. A `seed` shuffles the rows of arrays."""
        if self.dataset is not None:
            return self._not_empty(iter(self.dataset))
        order = np.arange(self.rows)
        if seed is not None:
            np.random.default_rng(seed).shuffle(order)
        starts = range(0, self.rows, self.batch_size)
        return (take_rows(self.data, order[start : start + self.batch_size]) for start in starts)

    def epochs(self, first: int, done: int, seed: int | None) -> Iterator[Iterator[Batch]]:
        """The epochs of a fit that began at epoch `first`, after those that are `done`."""
        sweeps = (self.sweep(None if seed is None else [seed, number]) for number in count(first))
        if not self.limit:
            return islice(sweeps, done, None)
        batches = islice(chain.from_iterable(sweeps), done * self.limit, None)
        return (islice(batches, self.limit) for _ in count())

    def _not_empty(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        if (first := next(batches, None)) is None:
            raise ValueError(
                f"{self.name} gave no batch. Pass a dataset that has rows and can be read once for "
                "each epoch."
            )
        yield first
        yield from batches


def _any_length(rows: np.ndarray | tf.RaggedTensor) -> tf.TypeSpec:
    shape = [None, *rows.shape[1:]]
    if isinstance(rows, tf.RaggedTensor):
        return tf.RaggedTensorSpec(shape, rows.dtype, rows.ragged_rank, rows.row_splits.dtype)
    return tf.TensorSpec(shape, tf.constant(rows).dtype)
