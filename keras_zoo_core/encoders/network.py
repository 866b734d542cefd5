"""The BERT family in plain Keras."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from keras_zoo_core.encoders.checkpoint import Checkpoint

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


class TransformerNetwork(keras.Model):
    """Maps {"ids", "mask"}, each (texts, tokens), to token states (texts, tokens, width)."""

    def __init__(
        self, vocabulary_size: int, max_length: int, num_layers: int, **block: Any
    ) -> None:
        super().__init__()
        width = block["hidden_dim"]
        self.token_table = self.add_weight((vocabulary_size, width), "zeros", name="tokens")
        self.position_table = self.add_weight((max_length, width), "zeros", name="positions")
        self.embedding_norm = layers.LayerNormalization(epsilon=block["epsilon"])
        self.embedding_norm.build((None, None, width))
        self.blocks = [TransformerBlock(**block) for _ in range(num_layers)]
        self.built = True

    def embed(self, ids: Any, positions: Any = None) -> Any:
        if positions is None:
            positions = ops.arange(ops.shape(ids)[1])
        tokens = ops.take(self.token_table, ids, axis=0)
        return self.embedding_norm(tokens + ops.take(self.position_table, positions, axis=0))

    def call(self, inputs: dict[str, Any]) -> Any:
        states = self.embed(inputs["ids"])
        for block in self.blocks:
            states = block(states, inputs["mask"])
        return states

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> "TransformerNetwork":
        architecture = checkpoint.architecture
        network = cls(**architecture)
        weights = checkpoint.weights()
        network.token_table.assign(weights["embeddings.word_embeddings.weight"])
        positions = weights["embeddings.position_embeddings.weight"][-architecture["max_length"] :]
        if "embeddings.token_type_embeddings.weight" in weights:
            # Every token is of the first type.
            positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
        network.position_table.assign(positions)
        named = {"embeddings.LayerNorm": network.embedding_norm}
        for index, block in enumerate(network.blocks):
            for name, layer in block.by_bert_name().items():
                named[f"encoder.layer.{index}.{name}"] = layer
        for name, layer in named.items():
            layer.set_weights([np.transpose(weights[f"{name}.weight"]), weights[f"{name}.bias"]])
        return network


def frozen_forward(network: TransformerNetwork, xla: bool) -> Callable[..., Any]:
    """A graph from (ids, positions, mask) to the token states halfway up and at the top.

    All blocks share one traced function that takes its weights as arguments, so tracing and
    XLA's compilation cost one block, not a dozen.
    """
    first = network.blocks[0]

    @tf.function(jit_compile=xla, autograph=False)
    def block(weights: list[Any], states: Any, mask: Any) -> Any:
        return first.stateless_call(weights, [], states, mask)[0]

    @tf.function(input_signature=[tf.TensorSpec((None, None), "int32")] * 3, autograph=False)
    def forward(ids: Any, positions: Any, mask: Any) -> Any:
        states = [network.embed(ids, positions)]
        for layer in network.blocks:
            states.append(block([tf.convert_to_tensor(w) for w in layer.weights], states[-1], mask))
        return states[len(network.blocks) // 2], states[-1]

    return forward.get_concrete_function()
