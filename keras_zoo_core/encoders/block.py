"""The transformer block of the BERT family and of Whisper, in plain Keras."""

from functools import partial
from typing import Any

import numpy as np
from keras import layers, ops

from keras_zoo_core.encoders.checkpoint import Weights

_MASKED = -3e4  # fits in half precision


class TransformerBlock(layers.Layer):
    """Self-attention and a feed-forward network, each with a residual and a normalisation.

    BERT normalises after each of the two. With `norm_first` it comes before, as in Whisper.
    """

    def __init__(
        self,
        hidden_dim: int,
        intermediate_dim: int,
        num_heads: int,
        activation: str,
        epsilon: float,
        norm_first: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_heads = num_heads
        self.norm_first = norm_first
        # Pretrained weights replace these at once; drawing random ones would only take time.
        dense = partial(layers.Dense, kernel_initializer="zeros", dtype=self.dtype_policy)
        norm = partial(layers.LayerNormalization, epsilon=epsilon, dtype=self.dtype_policy)
        self.head_dim = hidden_dim // num_heads
        self.query = dense(hidden_dim)
        self.key = dense(hidden_dim)
        self.value = dense(hidden_dim)
        self.attention_output = dense(hidden_dim)
        self.attention_norm = norm()
        self.expand = dense(intermediate_dim, activation=activation)
        self.contract = dense(hidden_dim)
        self.output_norm = norm()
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

    def pretrained(self, weights: Weights, number: int) -> list[np.ndarray]:
        """What a checkpoint's block of this number holds, in the order of `self.weights`."""
        return [
            weights[f"encoder.layer.{number}.{name}.{part}"].T
            for name in self.by_bert_name()
            for part in ("weight", "bias")
        ]

    def _attend(self, rows: Any, texts: Any, token_mask: Any, key_bias: Any) -> Any:
        def heads(values: Any) -> Any:
            split = ops.reshape(values, (texts, -1, self.num_heads, self.head_dim))
            return ops.transpose(split, (0, 2, 1, 3))

        queries = heads(self.query(rows) * self.head_dim**-0.5)
        logits = ops.matmul(queries, ops.transpose(heads(self.key(rows)), (0, 1, 3, 2)))
        if token_mask is not None:
            # Arithmetic, since LiteRT's fast kernels have no comparisons.
            mask = ops.cast(token_mask, self.compute_dtype)
            apart = ops.reshape(mask, (texts, 1, -1, 1)) - ops.reshape(mask, (texts, 1, 1, -1))
            logits += ops.minimum(ops.abs(apart), 1.0) * _MASKED
        if key_bias is not None:
            logits += ops.reshape(key_bias, (texts, 1, 1, -1))
        attended = ops.matmul(ops.softmax(logits), heads(self.value(rows)))
        attended = ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, rows.shape[1]))
        return self.attention_output(attended)

    def call(self, states: Any, token_mask: Any = None, key_bias: Any = None) -> Any:
        """`states` is (texts, tokens, width) and `token_mask` (texts, tokens), 0 at padding.

        Tokens attend to those with the same mask value, so one row can hold several texts.
        `key_bias` (texts, tokens) is added to the attention logits for each token.
        """
        texts, width = ops.shape(states)[0], self.num_heads * self.head_dim
        # Two-dimensional products let TensorFlow fuse each bias into its product.
        rows = ops.reshape(states, (-1, width))
        if self.norm_first:
            rows += self._attend(self.attention_norm(rows), texts, token_mask, key_bias)
            rows += self.contract(self.expand(self.output_norm(rows)))
        else:
            rows = self.attention_norm(rows + self._attend(rows, texts, token_mask, key_bias))
            rows = self.output_norm(rows + self.contract(self.expand(rows)))
        return ops.reshape(rows, (texts, -1, width))
