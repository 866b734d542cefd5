"""The BERT family in plain Keras."""

from typing import Any

import numpy as np
import tensorflow as tf
from keras import layers, ops

from keras_zoo_core.encoders.batching import Batch
from keras_zoo_core.encoders.checkpoint import Checkpoint, Weights

_MASKED = -1e9


def _dense(units: int, **kwargs: Any) -> layers.Dense:
    # Pretrained weights replace these at once; drawing random ones would only take time.
    return layers.Dense(units, kernel_initializer="zeros", **kwargs)


class TransformerBlock(layers.Layer):
    """Self-attention and a feed-forward network, each followed by a residual normalisation."""

    def __init__(
        self,
        hidden_dim: int,
        intermediate_dim: int,
        num_heads: int,
        activation: str,
        epsilon: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_heads = num_heads
        self.head_dim = hidden_dim // num_heads
        self.query = _dense(hidden_dim)
        self.key = _dense(hidden_dim)
        self.value = _dense(hidden_dim)
        self.attention_output = _dense(hidden_dim)
        self.attention_norm = layers.LayerNormalization(epsilon=epsilon)
        self.expand = _dense(intermediate_dim, activation=activation)
        self.contract = _dense(hidden_dim)
        self.output_norm = layers.LayerNormalization(epsilon=epsilon)
        for layer in self.by_bert_name().values():
            layer.build((None, intermediate_dim if layer is self.contract else hidden_dim))
        self.built = True

    def by_bert_name(self) -> dict[str, layers.Layer]:
        return {
            "attention.self.query": self.query,
            "attention.self.key": self.key,
            "attention.self.value": self.value,
            "attention.output.dense": self.attention_output,
            "attention.output.LayerNorm": self.attention_norm,
            "intermediate.dense": self.expand,
            "output.dense": self.contract,
            "output.LayerNorm": self.output_norm,
        }

    def pretrained(self, weights: Weights, number: int) -> list[tf.Tensor]:
        """What a checkpoint's block of this number holds, in the order of `self.weights`."""
        return [
            tf.transpose(weights[f"encoder.layer.{number}.{name}.{part}"])
            for name in self.by_bert_name()
            for part in ("weight", "bias")
        ]

    def call(self, states: Any, token_mask: Any) -> Any:
        """`states` is (texts, tokens, width) and `token_mask` (texts, tokens), 0 at padding.

        Tokens attend to those with the same mask value, so one row can hold several texts.
        """
        texts, tokens, _ = ops.shape(states)
        width = self.num_heads * self.head_dim
        # Two-dimensional products let TensorFlow fuse each bias into its product.
        rows = ops.reshape(states, (-1, width))

        def heads(values: Any) -> Any:
            split = ops.reshape(values, (texts, tokens, self.num_heads, self.head_dim))
            return ops.transpose(split, (0, 2, 1, 3))

        queries = heads(self.query(rows) * self.head_dim**-0.5)
        logits = ops.einsum("bhqd,bhkd->bhqk", queries, heads(self.key(rows)))
        same_text = ops.equal(token_mask[:, None, :, None], token_mask[:, None, None, :])
        logits += ops.where(same_text, 0.0, _MASKED)
        attended = ops.matmul(ops.softmax(logits), heads(self.value(rows)))
        attended = ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, width))
        rows = self.attention_norm(rows + self.attention_output(attended))
        rows = self.output_norm(rows + self.contract(self.expand(rows)))
        return ops.reshape(rows, (texts, tokens, width))


class FrozenNetwork:
    """A checkpoint's first `depth` blocks, by default all, for inference.

    The blocks share one traced function that takes its weights as arguments, so tracing and XLA's
    compilation cost one block, not a dozen. The token table, most of a multilingual model, stays
    on disk.
    """

    def __init__(self, checkpoint: Checkpoint, depth: int | None = None) -> None:
        self._weights = weights = checkpoint.weights()
        block = TransformerBlock(**checkpoint.block_settings)
        numbers = range(checkpoint.depth if depth is None else depth)
        self._blocks = [block.pretrained(weights, number) for number in numbers]
        self._positions = weights["embeddings.position_embeddings.weight"][-checkpoint.max_length :]
        if "embeddings.token_type_embeddings.weight" in weights:
            # Every token is of the first type.
            self._positions += weights["embeddings.token_type_embeddings.weight"][0]
        scale, shift = (weights[f"embeddings.LayerNorm.{part}"] for part in ("weight", "bias"))
        self._normalize = tf.function(
            lambda rows: block.output_norm.stateless_call([scale, shift], [], rows)[0],
            autograph=False,
        ).get_concrete_function(tf.TensorSpec((None, checkpoint.width)))
        signature = (
            [tf.TensorSpec(weight.shape) for weight in block.weights],
            tf.TensorSpec((None, None, checkpoint.width)),
            tf.TensorSpec((None, None), "int32"),
        )
        self._plain = tf.function(
            lambda values, *inputs: block.stateless_call(values, [], *inputs)[0], autograph=False
        ).get_concrete_function(*signature)
        self._compiled = tf.function(
            lambda *inputs: self._plain(*inputs), jit_compile=True, autograph=False
        ).get_concrete_function(*signature)

    def __call__(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The token states halfway up and at the top, each (rows, tokens, width)."""
        # XLA is a quarter faster but compiles for each shape, so it takes the full batches only.
        block = self._compiled if batch.is_full else self._plain
        rows = (
            self._weights.token_rows(batch.ids.ravel()) + self._positions[batch.positions.ravel()]
        )
        middle = states = tf.reshape(self._normalize(rows), (*batch.ids.shape, -1))
        mask = tf.constant(batch.mask)
        for done, weights in enumerate(self._blocks, 1):
            states = block(weights, states, mask)
            if done == len(self._blocks) // 2:
                middle = states
        return middle.numpy(), states.numpy()
