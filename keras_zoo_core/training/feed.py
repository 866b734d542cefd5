"""The batches of each epoch, from arrays or from tf.data, in one form."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, count, islice
from typing import NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from keras_zoo_core.tensors import Tensor
from keras_zoo_core.training.arguments import Batch, Data, count_rows, require_counts, take_rows

# Whole arrays stay in host memory; only batches travel to an accelerator.
HOST = "/device:CPU:0"
# A dataset's batches are held and joined only while that takes little memory.
_VALUES_PER_GROUP = 2**20

Sweep: TypeAlias = Iterator[Batch | np.ndarray]  # a dataset's batches, or row numbers of arrays


class Group(NamedTuple):
    """Batches for one call of the graph. Batch i is `rows[edges[i] : edges[i + 1]]` of `leaves`."""

    leaves: list[Tensor]
    rows: Tensor
    edges: Tensor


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
            first = tf.nest.map_structure(tf.type_spec_from_value, take_rows(data, np.arange(1)))
            self.spec = tf.nest.map_structure(any_length, first)
        else:
            batches, self.spec = int(self.dataset.cardinality()), self.dataset.element_spec
        if any(part.shape.rank == 0 for part in tf.nest.flatten(self.spec)):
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

    def batches(self, seed: list[int] | None = None) -> Iterator[Batch]:
        """Each row once. A `seed` shuffles the rows of arrays."""
        for part in self.sweep(seed):
            yield take_rows(self.data, part) if isinstance(part, np.ndarray) else part

    def sweep(self, seed: list[int] | None = None) -> Sweep:
        if self.dataset is not None:
            return self._not_empty(iter(self.dataset))
        order = np.arange(self.rows)
        if seed is not None:
            np.random.default_rng(seed).shuffle(order)
        return (order[i : i + self.batch_size] for i in range(0, self.rows, self.batch_size))

    def epochs(self, first: int, done: int, seed: int | None) -> Iterator[Sweep]:
        """The epochs of a fit that began at epoch `first`, after those that are `done`."""
        sweeps = (self.sweep(None if seed is None else [seed, number]) for number in count(first))
        if not self.limit:
            return islice(sweeps, done, None)
        batches = islice(chain.from_iterable(sweeps), done * self.limit, None)
        return (islice(batches, self.limit) for _ in count())

    def groups(self, sweep: Sweep, most: int) -> Iterator[Group]:
        """Up to `most` batches at a time. Those whose rows may differ in shape come singly."""
        row_sizes = [
            spec.shape[1:].num_elements() or math.inf for spec in tf.nest.flatten(self.spec)
        ]
        for first in sweep:
            with tf.device(HOST):
                if isinstance(first, np.ndarray):
                    leaves, parts = self._leaves, [first, *islice(sweep, most - 1)]
                    rows, sizes = np.hstack(parts), list(map(len, parts))  # type: ignore[arg-type]
                else:
                    room = _VALUES_PER_GROUP // (count_rows(first, self.name) * sum(row_sizes))
                    parts = [first, *islice(sweep, min(most - 1, int(room)))]
                    columns = zip(*map(tf.nest.flatten, parts), strict=True)
                    leaves = [tf.concat(column, axis=0) for column in columns]
                    sizes = [count_rows(part, self.name) for part in parts]
                    rows = np.arange(sum(sizes))
                edges = np.cumsum([0, *sizes])
                group = Group(leaves, tf.constant(rows, tf.int64), tf.constant(edges, tf.int64))
            yield group

    @cached_property
    def _leaves(self) -> list[Tensor]:
        return list(map(as_tensor, tf.nest.flatten(self.data)))

    def _not_empty(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        if (first := next(batches, None)) is None:
            raise ValueError(
                f"{self.name} gave no batch. Pass a dataset that has rows and can be read once for "
                "each epoch."
            )
        yield first
        yield from batches


def as_tensor(leaf: np.ndarray | Tensor) -> Tensor:
    return tf.constant(leaf) if isinstance(leaf, np.ndarray) else leaf


def any_length(spec: tf.TypeSpec) -> tf.TypeSpec:
    shape = tf.TensorShape([None]).concatenate(spec.shape[1:])
    if isinstance(spec, tf.RaggedTensorSpec):
        return tf.RaggedTensorSpec(shape, spec.dtype, spec.ragged_rank, spec.row_splits_dtype)
    return tf.TensorSpec(shape, spec.dtype)
