"""Feeding batches to a step inside the graph, from arrays or from tf.data."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_zoo_core.training.fingerprints import digest_of, digest_of_rows

# Takes the running totals and a batch, and returns the new totals.
StepFunction = Callable[[tf.Tensor, Any], tf.Tensor]

# Whole arrays stay in host memory; only batches travel to an accelerator.
_HOST = "/device:CPU:0"


class ArrayFeed:
    """Arrays in memory, gathered by index. One trace serves any row count and batch size."""

    def __init__(self, data: Any, batch_size: int | None, steps: int | None, name: str) -> None:
        with tf.device(_HOST):
            self.data = tf.nest.map_structure(_as_tensor, data)
        self.rows = count_rows(self.data, name)
        self.batch_size = batch_size or (math.ceil(self.rows / steps) if steps else 32)
        self.batches = math.ceil(self.rows / self.batch_size)
        self.steps = steps or self.batches
        self._step = 0
        self.signature = (
            tf.nest.map_structure(_any_length, self.data),
            tf.TensorSpec([None], tf.int32),
            tf.TensorSpec([], tf.int32),
        )

    def first_rows(self) -> Any:
        return tf.nest.map_structure(lambda leaf: leaf[:2], self.data)

    def start(self, first_epoch: int, epochs_done: int) -> None:
        """Go to where a fit that began at `first_epoch` stands after so many epochs."""
        self._step = first_epoch * self.batches + epochs_done * self.steps

    def rewind(self) -> None:
        """Go to the start of an evaluation, which counts no row twice."""
        self._step, self.steps = 0, min(self.steps, self.batches)

    def calls(self, steps_per_call: int, seed: int | None) -> Iterator[tuple]:
        """The arguments of each call of `run` in an epoch. It goes on where the last one ended."""
        step, end, ordered = self._step, self._step + self.steps, None
        self._step = end
        while step < end:
            sweep, batch = divmod(step, self.batches)
            if sweep != ordered:
                order, ordered = np.arange(self.rows, dtype=np.int32), sweep
                if seed is not None:
                    np.random.default_rng([seed, sweep]).shuffle(order)
            steps = min(steps_per_call, self.batches - batch, end - step)
            rows = order[batch * self.batch_size : (batch + steps) * self.batch_size]
            yield self.data, tf.constant(rows), tf.constant(self.batch_size, tf.int32)
            step += steps

    @staticmethod
    def run(step: StepFunction, totals: Any, data: Any, rows: Any, batch_size: Any) -> tuple:
        def body(done: tf.Tensor, totals: tf.Tensor) -> tuple:
            with tf.device(_HOST):
                chosen = rows[done * batch_size : (done + 1) * batch_size]
                batch = tf.nest.map_structure(lambda leaf: tf.gather(leaf, chosen), data)
            return done + 1, step(totals, batch)

        return _loop(lambda done, _: done * batch_size < tf.size(rows), body, totals)

    def fingerprint(self) -> str:
        return digest_of([self.data, self.batch_size, self.steps])


class DatasetFeed:
    """A batched tf.data.Dataset, read one batch at a time."""

    def __init__(self, dataset: tf.data.Dataset, steps: int | None, name: str) -> None:
        if any(spec.shape.rank == 0 for spec in tf.nest.flatten(dataset.element_spec)):
            raise ValueError(
                f"{name} must be batched; received elements {dataset.element_spec}. "
                "Call .batch(batch_size) on it."
            )
        self.batches = int(dataset.cardinality())
        if self.batches == tf.data.INFINITE_CARDINALITY and not steps:
            raise ValueError(
                f"{name} repeats for ever, so an epoch would not end. Give the number of steps, "
                "or call .take(steps) on it."
            )
        self.dataset, self.name, self.limit = dataset, name, steps
        self.steps = steps or (self.batches if self.batches >= 0 else None)
        self.signature = (tf.data.IteratorSpec(dataset.element_spec), tf.TensorSpec([], tf.int32))

    def first_rows(self) -> Any:
        for batch in self.dataset.take(1):
            return tf.nest.map_structure(lambda leaf: _to_floatx(leaf[:2]), batch)
        raise no_batch(self.name)

    def start(self, first_epoch: int, epochs_done: int) -> None:
        if self.limit:
            self._iterator = iter(self.dataset.repeat().skip(epochs_done * self.limit))
            return
        for _ in range(epochs_done):
            iter(self.dataset)  # moves a seeded shuffle on to its next order

    def rewind(self) -> None:
        if self.limit:
            self._iterator = iter(self.dataset)

    def calls(self, steps_per_call: int, seed: int | None) -> Iterator[tuple]:
        """The arguments of each call of `run`; the caller stops at one that takes no step."""
        if not self.limit:
            self._iterator = iter(self.dataset)
        left = self.limit or math.inf
        while left > 0:
            yield self._iterator, tf.constant(min(steps_per_call, left), tf.int32)
            left -= steps_per_call

    @staticmethod
    def run(step: StepFunction, totals: Any, iterator: Any, steps: Any) -> tuple:
        def body(done: tf.Tensor, totals: tf.Tensor, _: tf.Tensor) -> tuple:
            batch = iterator.get_next_as_optional()
            found = batch.has_value()
            after = tf.cond(
                found,
                lambda: step(totals, tf.nest.map_structure(_to_floatx, batch.get_value())),
                lambda: totals,
            )
            return done + tf.cast(found, tf.int32), after, found

        return _loop(lambda done, _, found: found & (done < steps), body, totals, tf.constant(True))

    def fingerprint(self) -> str:
        may_not_end = self.limit and self.batches < 0
        batches = self.dataset.take(self.limit) if may_not_end else self.dataset
        return f"{digest_of_rows(batches)} {self.steps}"


Feed = ArrayFeed | DatasetFeed


def make_feed(data: Any, batch_size: int | None, steps: int | None, name: str) -> Feed:
    if isinstance(data, tf.data.Dataset):
        return DatasetFeed(data, steps, name)
    return ArrayFeed(data, batch_size, steps, name)


def no_batch(name: str) -> ValueError:
    return ValueError(
        f"{name} gave no batch. Pass a dataset that has rows and can be read once for each epoch."
    )


def count_rows(data: Any, name: str) -> int:
    shapes: list[Any] = [getattr(leaf, "shape", ()) for leaf in tf.nest.flatten(data)]
    lengths = [shape[0] if len(shape) else 0 for shape in shapes]
    if len(set(lengths)) != 1 or not lengths[0]:
        raise ValueError(
            f"{name} must hold arrays with the same number of rows, at least one; "
            f"received lengths {lengths[:10]}. Pass arrays with a row for each example."
        )
    return lengths[0]


def _loop(condition: Callable, body: Callable, totals: tf.Tensor, *flags: tf.Tensor) -> tuple:
    """Return the number of steps taken and the totals after them."""
    # How many totals a step keeps is known only once it is traced.
    shapes = (tf.TensorShape([]), tf.TensorShape([None]), *(flag.shape for flag in flags))
    start = (tf.constant(0), totals, *flags)
    return tuple(tf.while_loop(condition, body, start, shapes, parallel_iterations=1)[:2])


def _as_tensor(leaf: Any) -> Any:
    if tf.is_tensor(leaf):
        return _to_floatx(leaf)
    array = np.asarray(leaf)
    if array.dtype.kind == "f":
        array = array.astype(keras.config.floatx(), copy=False)
    return tf.constant(array)


def _to_floatx(tensor: Any) -> Any:
    return tf.cast(tensor, keras.config.floatx()) if tensor.dtype.is_floating else tensor


def _any_length(tensor: Any) -> tf.TypeSpec:
    shape = [None, *tensor.shape[1:]]
    if isinstance(tensor, tf.RaggedTensor):
        return tf.RaggedTensorSpec(shape, tensor.dtype, tensor.ragged_rank, tensor.row_splits.dtype)
    return tf.TensorSpec(shape, tensor.dtype)
