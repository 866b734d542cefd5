"""Runs a checkpoint's frozen blocks: in TensorFlow on any device, or in LiteRT on the CPU."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import cycle
from typing import Any

import numpy as np
import tensorflow as tf

from keras_zoo_core.encoders.batching import Batch, group_by_length, pack
from keras_zoo_core.encoders.block import TransformerBlock
from keras_zoo_core.encoders.checkpoint import Checkpoint
from keras_zoo_core.encoders.litert import Converted, callers, rounded
from keras_zoo_core.encoders.sharing import local_devices

Sequences = Sequence[Sequence[int]]

# Tokens in a batch: on a CPU few enough for its cache, on a GPU enough to fill it.
_INT8_TOKENS, _CPU_TOKENS, _GPU_TOKENS = 512, 1024, 16384
# Other batches keep a device busy between the first one's matrix products.
_BATCHES_AT_ONCE = 3


class Network(ABC):
    """Blocks are built and run in threads of their own, outside any strategy's scope."""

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

    def _embed(self, ids: np.ndarray, positions: np.ndarray | slice) -> np.ndarray:
        """In NumPy, so that the token table, most of a multilingual model, stays on disk."""
        rows = self._weights.token_rows(ids)
        rows += self._positions[positions]
        rows -= rows.mean(-1, keepdims=True)
        rows /= np.sqrt(np.vecdot(rows, rows)[..., None] / rows.shape[-1] + self._epsilon)
        rows *= self._scale
        rows += self._shift
        return rows

    @abstractmethod
    def run(
        self,
        sequences: Sequences,
        layers: Sequence[int],
        reduce: Callable[..., Any],
        first_only: bool = False,
    ) -> list[Any]:
        """For each sequence, `reduce` of its states (tokens, width) after so many blocks.

        `layers` ascend. `first_only` promises that only the last one's first token is read.
        """


class FloatNetwork(Network):
    """The blocks share one traced function that takes its weights as arguments, so tracing and
    XLA's compilation cost one block, not a dozen.
    """

    def __init__(self, checkpoint: Checkpoint, dtype: str) -> None:
        super().__init__(checkpoint)
        self._dtype = dtype
        self._placed: dict[tuple[str, int], list[tf.Tensor]] = {}
        self._building = threading.Lock()

    @cached_property
    def _block(self) -> TransformerBlock:
        return TransformerBlock(**self._checkpoint.block_settings, dtype=self._dtype)

    @cached_property
    def _functions(self) -> tuple[Any, Any]:
        block = self._block
        signature = (
            [tf.TensorSpec(weight.shape, self._dtype) for weight in block.weights],
            tf.TensorSpec((None, None, self._checkpoint.width), self._dtype),
            tf.TensorSpec((None, None), "int32"),
        )
        plain = tf.function(
            lambda values, *inputs: block.stateless_call(values, [], *inputs)[0], autograph=False
        ).get_concrete_function(*signature)
        compiled = tf.function(lambda *inputs: plain(*inputs), jit_compile=True, autograph=False)
        return plain, compiled.get_concrete_function(*signature)

    def _apply(self, number: int, device: str, compiled: bool, *inputs: tf.Tensor) -> tf.Tensor:
        with self._building:
            function = self._functions[compiled]
            if (device, number) not in self._placed:
                values = self._block.pretrained(self._weights, number)
                if self._dtype == "float16":
                    # The CPU's 8-bit weights, so that "fast" gives closer answers on the two.
                    values = list(map(rounded, values))
                with tf.device(device):
                    copies = [tf.identity(value.astype(self._dtype)) for value in values]
                self._placed[device, number] = copies
        with tf.device(device):
            return function(self._placed[device, number], *inputs)

    def _states(self, batch: Batch, layers: Sequence[int], device: str) -> list[np.ndarray]:
        states = [tf.constant(self._embed(batch.ids, batch.positions), self._dtype)]
        mask = tf.constant(batch.mask)
        for number in range(layers[-1]):
            # XLA is a quarter faster but compiles for each shape, so it takes full batches only.
            states.append(self._apply(number, device, batch.is_full, states[-1], mask))
        return [np.asarray(states[layer], np.float32) for layer in layers]

    def run(
        self,
        sequences: Sequences,
        layers: Sequence[int],
        reduce: Callable[..., Any],
        first_only: bool = False,
    ) -> list[Any]:
        results: list[Any] = [None] * len(sequences)

        def run_batch(batch: Batch, device: str) -> None:
            depths = self._states(batch, layers, device)
            for index, place in batch.places.items():
                results[index] = reduce(*(states[place] for states in depths))

        devices = local_devices()
        batches = pack(sequences, _GPU_TOKENS if "GPU" in devices[0] else _CPU_TOKENS)
        with ThreadPoolExecutor(_BATCHES_AT_ONCE * len(devices)) as pool:
            list(pool.map(run_batch, batches, cycle(devices)))
        return results


class Int8Network(Network):
    """Each block is converted by itself, which keeps conversion quick and its memory small.

    A batch holds sequences of one length and needs no padding or mask. LiteRT rounds each token's
    values on that token's own scale, so a sequence's states do not depend on its neighbours.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self._blocks = {
            (number, first_only): Converted(
                f"{checkpoint.revision} block {number} head by head, "
                f"first token only: {first_only}",
                partial(self._build, number, first_only),
            )
            for number in range(checkpoint.depth)
            for first_only in (False, True)
        }

    def _build(self, number: int, first_only: bool) -> tuple[Callable[..., Any], list[Any]]:
        settings = self._checkpoint.block_settings
        block = TransformerBlock(**settings, head_by_head=True, dtype="float32")
        values = block.pretrained(self._weights, number)

        def apply(states: Any) -> Any:
            weights = [tf.constant(value) for value in values]
            return block.stateless_call(weights, [], states, first_only=first_only)[0]

        return apply, [tf.TensorSpec((None, None, self._checkpoint.width))]

    def run(
        self,
        sequences: Sequences,
        layers: Sequence[int],
        reduce: Callable[..., Any],
        first_only: bool = False,
    ) -> list[Any]:
        results: list[Any] = [None] * len(sequences)

        def run_share(batches: list[list[int]]) -> None:
            ids = [np.array([sequences[index] for index in batch]) for batch in batches]
            states = [[self._embed(one, slice(one.shape[1])) for one in ids]]
            # Block by block, so that small batches find the weights in the CPU's cache.
            for number in range(layers[-1]):
                block = self._blocks[number, first_only and number == layers[-1] - 1]
                states.append([block(batch) for batch in states[-1]])
            for batch, *depths in zip(batches, *(states[layer] for layer in layers), strict=True):
                for index, *rows in zip(batch, *depths, strict=True):
                    results[index] = reduce(*rows)

        shares = group_by_length([len(ids) for ids in sequences], _INT8_TOKENS)
        with ThreadPoolExecutor(callers()) as pool:
            list(pool.map(run_share, shares))
        return results


def load_network(checkpoint: Checkpoint, number_format: str) -> Network:
    if number_format == "int8":
        return Int8Network(checkpoint)
    return FloatNetwork(checkpoint, number_format)
