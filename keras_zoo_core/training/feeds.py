"""Feeding batches to a step inside the graph, from arrays or from tf.data."""

import hashlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

StepFunction = Callable[[Any, tf.Tensor], tf.Tensor]

# Whole arrays stay in host memory; only batches travel to an accelerator.
_HOST = "/device:CPU:0"


class ArrayFeed:
    """Arrays in memory, gathered by index. One trace serves any row count and batch size."""

    def __init__(self, data: Any, weights: Any, batch_size: int, names: tuple[str, str]) -> None:
        name, weight_name = names
        with tf.device(_HOST):
            self.data = tf.nest.map_structure(_as_tensor, data)
            lengths = [
                leaf.shape[0] if leaf.shape.rank else 0 for leaf in tf.nest.flatten(self.data)
            ]
            if len(set(lengths)) != 1 or not lengths[0]:
                raise ValueError(
                    f"{name} must hold arrays with the same number of rows, at least one; "
                    f"received lengths {lengths[:10]}. Pass arrays with a row for each example."
                )
            self.rows = lengths[0]
            self.weights = tf.constant(_checked_weights(weights, self.rows, weight_name))
        self.batch_size = batch_size
        self.steps: int | None = math.ceil(self.rows / batch_size)
        self.signature = (
            tf.nest.map_structure(_any_length, self.data),
            _any_length(self.weights),
            tf.TensorSpec([None], tf.int32),
            tf.TensorSpec([], tf.int32),
        )

    def calls(self, steps_per_call: int, rng: np.random.Generator | None) -> Iterator[tuple]:
        """The arguments of each call of `run` in one epoch."""
        order = np.arange(self.rows) if rng is None else rng.permutation(self.rows)
        span = steps_per_call * self.batch_size
        for start in range(0, self.rows, span):
            rows = order[start : start + span].astype(np.int32)
            yield self.data, self.weights, tf.constant(rows), tf.constant(self.batch_size, tf.int32)

    @staticmethod
    def run(step: StepFunction, data: Any, weights: Any, rows: Any, batch_size: Any) -> tuple:
        def body(done: tf.Tensor, sums: tf.Tensor) -> tuple:
            with tf.device(_HOST):
                chosen = rows[done * batch_size : (done + 1) * batch_size]
                batch = tf.nest.map_structure(lambda leaf: tf.gather(leaf, chosen), (data, weights))
            return done + 1, sums + step(*batch)

        return _loop(lambda done, _: done * batch_size < tf.size(rows), body)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(str(self.batch_size).encode())
        for leaf in tf.nest.flatten((self.data, self.weights), expand_composites=True):
            digest.update(
                repr(leaf.numpy().tolist()).encode()
                if leaf.dtype == tf.string
                else leaf.numpy().tobytes()
            )
        return digest.hexdigest()


class DatasetFeed:
    """A batched tf.data.Dataset, read one batch at a time."""

    def __init__(self, dataset: tf.data.Dataset, weights: Any, names: tuple[str, str]) -> None:
        name, weight_name = names
        if weights is not None:
            raise ValueError(
                f"{weight_name} cannot be matched to the rows of a tf.data.Dataset. Put the "
                'weights in the dataset and return them from loss_fn under the key "sample_weight".'
            )
        if any(spec.shape.rank == 0 for spec in tf.nest.flatten(dataset.element_spec)):
            raise ValueError(
                f"{name} must be batched; received elements {dataset.element_spec}. "
                "Call .batch(batch_size) on it."
            )
        steps = int(dataset.cardinality())
        if steps == tf.data.INFINITE_CARDINALITY:
            raise ValueError(
                f"{name} repeats for ever, so an epoch would not end. Call .take(steps) on it."
            )
        self.dataset = dataset
        self.steps = steps if steps >= 0 else None
        self.signature = (tf.data.IteratorSpec(dataset.element_spec), tf.TensorSpec([], tf.int32))

    def calls(self, steps_per_call: int, rng: np.random.Generator | None) -> Iterator[tuple]:
        """The arguments of each call of `run`; the caller stops when a call falls short."""
        arguments = iter(self.dataset), tf.constant(steps_per_call, tf.int32)
        while True:
            yield arguments

    @staticmethod
    def run(step: StepFunction, iterator: Any, steps: Any) -> tuple:
        def take_step(batch: Any) -> tf.Tensor:
            rows = tf.shape(tf.nest.flatten(batch)[0])[0]
            return step(
                tf.nest.map_structure(_to_floatx, batch), tf.ones([rows], keras.config.floatx())
            )

        def body(done: tf.Tensor, sums: tf.Tensor, _: tf.Tensor) -> tuple:
            batch = iterator.get_next_as_optional()
            found = batch.has_value()
            sums = tf.cond(found, lambda: sums + take_step(batch.get_value()), lambda: sums)
            return done + tf.cast(found, tf.int32), sums, found

        return _loop(lambda done, _, found: found & (done < steps), body, tf.constant(True))

    def fingerprint(self) -> str:
        return f"{self.dataset.element_spec} {self.steps}"


Feed = ArrayFeed | DatasetFeed


def make_feed(data: Any, weights: Any, batch_size: int, names: tuple[str, str]) -> Feed:
    if isinstance(data, tf.data.Dataset):
        return DatasetFeed(data, weights, names)
    return ArrayFeed(data, weights, batch_size, names)


def _loop(condition: Callable, body: Callable, *flags: tf.Tensor) -> tuple:
    """Return the number of steps taken and the total of their sums."""
    # How many sums a step has is known only once it is traced; a single zero broadcasts to them.
    start = (tf.constant(0), tf.zeros([1], tf.float64), *flags)
    shapes = (tf.TensorShape([]), tf.TensorShape([None]), *(flag.shape for flag in flags))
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


def _checked_weights(weights: Any, rows: int, name: str) -> np.ndarray:
    if weights is None:
        return np.ones(rows, keras.config.floatx())
    weights = np.asarray(weights, keras.config.floatx())
    if weights.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"{name} must have shape ({rows},); received {weights.shape}. Give one weight a row."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise ValueError(
            f"{name} must be finite, not negative and not all zero; received values from "
            f"{weights.min()} to {weights.max()}. Correct them."
        )
    return weights.reshape(rows)
