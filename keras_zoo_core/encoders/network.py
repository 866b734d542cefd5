"""Runs a checkpoint's frozen blocks: in TensorFlow on any device, or in LiteRT on the CPU."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import cycle

import numpy as np
import tensorflow as tf

from keras_zoo_core.encoders.batching import PackedBatch, group_by_length, pack
from keras_zoo_core.encoders.block import DisentangledBlock, TransformerBlock
from keras_zoo_core.encoders.checkpoint import TextCheckpoint
from keras_zoo_core.encoders.litert import Converted, callers, rounded
from keras_zoo_core.encoders.sharing import local_devices

Sequences = Sequence[Sequence[int]]
Reduce = Callable[..., np.ndarray]

# Tokens in a batch: on a CPU few enough for its cache, on a GPU enough to fill it.
_INT8_TOKENS, _CPU_TOKENS, _GPU_TOKENS = 512, 1024, 16384
# Other batches keep a device busy between the first one's matrix products.
_BATCHES_AT_ONCE = 3


class Network(ABC):
    """Blocks are built and run in threads of their own, outside any strategy's scope."""

    def __init__(self, checkpoint: TextCheckpoint) -> None:
        self._checkpoint = checkpoint
        self._weights = weights = checkpoint.weights()
        self._block_type: type[TransformerBlock | DisentangledBlock] = TransformerBlock
        self._positions = np.zeros((checkpoint.max_length, checkpoint.width), np.float32)
        self._offsets: list[np.ndarray] = []
        if checkpoint.has_relative_positions:
            self._block_type, self._offsets = DisentangledBlock, [self._offset_table()]
        else:
            self._positions += weights["embeddings.position_embeddings.weight"][
                -len(self._positions) :
            ]
        if "embeddings.token_type_embeddings.weight" in weights:
            # Every token is of the first type.
            self._positions += weights["embeddings.token_type_embeddings.weight"][0]
        self._norm = [weights[f"embeddings.LayerNorm.{part}"] for part in ("weight", "bias")]

    def _normalized(self, rows: np.ndarray, scale: np.ndarray, shift: np.ndarray) -> np.ndarray:
        epsilon = self._checkpoint.block_settings["epsilon"]
        rows -= rows.mean(-1, keepdims=True)
        rows /= np.sqrt(np.vecdot(rows, rows)[..., None] / rows.shape[-1] + epsilon)
        rows *= scale
        rows += shift
        return rows

    def _offset_table(self) -> np.ndarray:
        """DeBERTa's embedding of each offset. Distant ones share logarithmic buckets."""
        table, longest = self._weights["encoder.rel_embeddings.weight"], self._checkpoint.max_length
        exact = len(table) // 4
        # A packed row may be up to twice as long as the longest sequence, and has at least 128.
        reach = max(2 * longest, 128)
        offsets = np.arange(-reach, reach + 1)
        far = np.log(np.maximum(abs(offsets), exact) / exact) / np.log((longest - 1) / exact)
        buckets = np.minimum(abs(offsets), exact) + np.ceil(far * (exact - 1)).astype(int)
        rows = table.take(2 * exact - np.sign(offsets) * buckets, axis=0, mode="clip")
        norm = (self._weights[f"encoder.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self._normalized(rows, *norm)

    def _offsets_within(self, length: int) -> list[np.ndarray]:
        """What a block takes after the states: nothing, unless positions are relative."""
        return [
            table[None, len(table) // 2 - length :][:, : 2 * length + 1] for table in self._offsets
        ]

    def _embed(self, ids: np.ndarray, positions: np.ndarray | slice) -> np.ndarray:
        """In NumPy, so that the token table, most of a multilingual model, stays on disk."""
        rows = self._weights.token_rows(ids)
        rows += self._positions[positions]
        return self._normalized(rows, *self._norm)

    def _specs(self, dtype: str) -> list[tf.TensorSpec]:
        """A block's states and offsets."""
        texts = [None, 1][: 1 + len(self._offsets)]
        return [tf.TensorSpec((count, None, self._checkpoint.width), dtype) for count in texts]

    @abstractmethod
    def run(
        self,
        sequences: Sequences,
        layers: Sequence[int],
        reduce: Reduce,
        first_only: bool = False,
    ) -> list[np.ndarray]:
        """For each sequence, `reduce` of its states (tokens, width) after so many blocks.

        `layers` ascend. `first_only` promises that only the last one's first token is read.
        """


class FloatNetwork(Network):
    """The blocks share one traced function that takes its weights as arguments, so tracing and
    XLA's compilation cost one block, not a dozen.
    """

    def __init__(self, checkpoint: TextCheckpoint, dtype: str) -> None:
        super().__init__(checkpoint)
        self._dtype = dtype
        self._placed: dict[tuple[str, int], list[tf.Tensor]] = {}
        self._building = threading.Lock()

    @cached_property
    def _block(self) -> TransformerBlock:
        return self._block_type(**self._checkpoint.block_settings, dtype=self._dtype)

    @cached_property
    def _functions(self) -> tuple[Callable[..., tf.Tensor], ...]:
        block = self._block
        signature = (
            [tf.TensorSpec(weight.shape, self._dtype) for weight in block.weights],
            *self._specs(self._dtype),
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

    def _states(self, batch: PackedBatch, layers: Sequence[int], device: str) -> list[np.ndarray]:
        states = [tf.constant(self._embed(batch.ids, batch.positions), self._dtype)]
        offsets = [
            tf.constant(rows, self._dtype) for rows in self._offsets_within(batch.ids.shape[1])
        ]
        others = *offsets, tf.constant(batch.mask)
        for number in range(layers[-1]):
            # XLA is a quarter faster but compiles for each shape, so it takes full batches only.
            states.append(self._apply(number, device, batch.is_full, states[-1], *others))
        return [np.asarray(states[layer], np.float32) for layer in layers]

    def run(
        self,
        sequences: Sequences,
        layers: Sequence[int],
        reduce: Reduce,
        first_only: bool = False,
    ) -> list[np.ndarray]:
        results: dict[int, np.ndarray] = {}

        def run_batch(batch: PackedBatch, device: str) -> None:
            depths = self._states(batch, layers, device)
            for index, place in batch.places.items():
                results[index] = reduce(*(states[place] for states in depths))

        devices = local_devices()
        batches = pack(sequences, _GPU_TOKENS if "GPU" in devices[0] else _CPU_TOKENS)
        with ThreadPoolExecutor(_BATCHES_AT_ONCE * len(devices)) as pool:
            list(pool.map(run_batch, batches, cycle(devices)))
        return [results[index] for index in range(len(sequences))]


class Int8Network(Network):
    """Each block is converted by itself, which keeps conversion quick and its memory small.

    A batch holds sequences of one length and needs no padding or mask. LiteRT rounds each token's
    values on that token's own scale, so a sequence's states do not depend on its neighbours.
    """

    def __init__(self, checkpoint: TextCheckpoint) -> None:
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

    def _build(
        self, number: int, first_only: bool
    ) -> tuple[Callable[..., tf.Tensor], list[tf.TensorSpec]]:
        settings = self._checkpoint.block_settings
        block = self._block_type(**settings, head_by_head=True, dtype="float32")
        values = block.pretrained(self._weights, number)

        def apply(*inputs: tf.Tensor) -> tf.Tensor:
            weights = [tf.constant(value) for value in values]
            return block.stateless_call(weights, [], *inputs, first_only=first_only)[0]

        return apply, self._specs("float32")

    def run(
        self,
        sequences: Sequences,
        layers: Sequence[int],
        reduce: Reduce,
        first_only: bool = False,
    ) -> list[np.ndarray]:
        results: dict[int, np.ndarray] = {}

        def run_share(batches: list[list[int]]) -> None:
            ids = [np.array([sequences[index] for index in batch]) for batch in batches]
            states = [[self._embed(one, slice(one.shape[1])) for one in ids]]
            # Block by block, so that small batches find the weights in the CPU's cache.
            for number in range(layers[-1]):
                block = self._blocks[number, first_only and number == layers[-1] - 1]
                states.append(
                    [block(one, *self._offsets_within(one.shape[1])) for one in states[-1]]
                )
            for batch, *depths in zip(batches, *(states[layer] for layer in layers), strict=True):
                for index, *rows in zip(batch, *depths, strict=True):
                    results[index] = reduce(*rows)

        shares = group_by_length([len(ids) for ids in sequences], _INT8_TOKENS)
        with ThreadPoolExecutor(callers()) as pool:
            list(pool.map(run_share, shares))
        return [results[index] for index in range(len(sequences))]


def load_network(checkpoint: TextCheckpoint, number_format: str) -> Network:
    if number_format == "int8":
        return Int8Network(checkpoint)
    return FloatNetwork(checkpoint, number_format)
