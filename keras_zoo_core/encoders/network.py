"""Runs a checkpoint's frozen blocks: in TensorFlow on any device, or in LiteRT on the CPU."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from keras_zoo_core.encoders.batching import Batch, pack
from keras_zoo_core.encoders.block import TransformerBlock
from keras_zoo_core.encoders.checkpoint import Checkpoint
from keras_zoo_core.encoders.litert import Converted, callers


class Network(ABC):
    """The token table, most of a multilingual model, stays on disk."""

    tokens_per_batch: int
    batches_at_once: int

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._weights = weights = checkpoint.weights()
        self._positions = weights["embeddings.position_embeddings.weight"][-checkpoint.max_length :]
        if "embeddings.token_type_embeddings.weight" in weights:
            # Every token is of the first type.
            self._positions += weights["embeddings.token_type_embeddings.weight"][0]
        self._scale = weights["embeddings.LayerNorm.weight"]
        self._shift = weights["embeddings.LayerNorm.bias"]
        self._epsilon = checkpoint.block_settings["epsilon"]

    def _embed(self, batch: Batch) -> np.ndarray:
        rows = self._weights.token_rows(batch.ids)
        rows += self._positions[batch.positions]
        rows -= rows.mean(-1, keepdims=True)
        variance = np.vecdot(rows, rows)[..., None] / rows.shape[-1]
        rows *= self._scale / np.sqrt(variance + self._epsilon)
        rows += self._shift
        return rows

    @abstractmethod
    def _states(self, batch: Batch, layers: Sequence[int]) -> list[np.ndarray]:
        """The states after each of these numbers of blocks: float32 (rows, tokens, width)."""

    def run(
        self, sequences: Sequence[Sequence[int]], layers: Sequence[int], reduce: Callable[..., Any]
    ) -> list[Any]:
        """For each sequence, `reduce` of its states (tokens, width) at each of `layers`."""
        results: list[Any] = [None] * len(sequences)

        def run(batch: Batch) -> None:
            depths = self._states(batch, layers)
            for index, place in batch.places.items():
                results[index] = reduce(*(states[place] for states in depths))

        with ThreadPoolExecutor(self.batches_at_once) as pool:
            list(pool.map(run, pack(sequences, self.tokens_per_batch)))
        return results


class FloatNetwork(Network):
    """The blocks share one traced function that takes its weights as arguments, so tracing and
    XLA's compilation cost one block, not a dozen.
    """

    tokens_per_batch = 1024  # small enough for the CPU's cache
    batches_at_once = 3  # The others keep the cores busy between the first one's products.

    def __init__(self, checkpoint: Checkpoint, dtype: str) -> None:
        super().__init__(checkpoint)
        block = TransformerBlock(**checkpoint.block_settings, dtype=dtype)
        self._blocks = [
            [tf.constant(weight, dtype) for weight in block.pretrained(self._weights, number)]
            for number in range(checkpoint.depth)
        ]
        signature = (
            [tf.TensorSpec(weight.shape, dtype) for weight in block.weights],
            tf.TensorSpec((None, None, checkpoint.width), dtype),
            tf.TensorSpec((None, None), "int32"),
        )
        self._plain = tf.function(
            lambda values, *inputs: block.stateless_call(values, [], *inputs)[0], autograph=False
        ).get_concrete_function(*signature)
        self._compiled = tf.function(
            lambda *inputs: self._plain(*inputs), jit_compile=True, autograph=False
        ).get_concrete_function(*signature)
        self._dtype = dtype

    def _states(self, batch: Batch, layers: Sequence[int]) -> list[np.ndarray]:
        # XLA is a quarter faster but compiles for each shape, so it takes the full batches only.
        block = self._compiled if batch.is_full else self._plain
        states, mask = [tf.constant(self._embed(batch), self._dtype)], tf.constant(batch.mask)
        for weights in self._blocks[: max(layers)]:
            states.append(block(weights, states[-1], mask))
        return [np.asarray(states[layer], np.float32) for layer in layers]


class Int8Network(Network):
    """Each block is converted by itself, which keeps conversion quick and its memory small."""

    tokens_per_batch = 1  # one row, as long as its texts need

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.batches_at_once = callers()
        self._blocks = [
            Converted(f"block {number} of {checkpoint.revision}", partial(self._build, number))
            for number in range(checkpoint.depth)
        ]

    def _build(self, number: int) -> tuple[Callable[..., Any], list[tf.TensorSpec]]:
        block = TransformerBlock(**self._checkpoint.block_settings, dtype="float32")
        values = block.pretrained(self._weights, number)

        def apply(states: Any, mask: Any) -> Any:
            return block.stateless_call([tf.constant(v) for v in values], [], states, mask)[0]

        return apply, [tf.TensorSpec((1, None, self._checkpoint.width)), tf.TensorSpec((1, None))]

    def _states(self, batch: Batch, layers: Sequence[int]) -> list[np.ndarray]:
        states, mask = [self._embed(batch)], batch.mask.astype(np.float32)
        for block in self._blocks[: max(layers)]:
            states.append(block(states[-1], mask))
        return [states[layer] for layer in layers]


def load_network(checkpoint: Checkpoint, number_format: str) -> Network:
    if number_format == "int8":
        return Int8Network(checkpoint)
    return FloatNetwork(checkpoint, number_format)


def FrozenNetwork(checkpoint: Checkpoint, depth: int) -> Any:
    network = FloatNetwork(checkpoint, "float32")
    return lambda batch: network._states(batch, (depth // 2, depth))
