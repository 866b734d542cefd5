"""The transformer blocks of the BERT family, DeBERTa and Whisper, in plain Keras."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from keras import layers, ops

from keras_zoo_core.encoders.checkpoint import Weights

_MASKED = -3e4  # fits in half precision


class LeanDense(layers.Dense):
    """Keras reshapes the inputs of a product to two axes and back, which LiteRT does by copying."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return self.activation(tf.matmul(inputs, self.kernel) + self.bias)


class LeanNormalization(layers.LayerNormalization):
    """The same result in float32, in fewer passes over the values. LiteRT fuses none of them."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        centred = inputs - ops.mean(inputs, -1, keepdims=True)
        variance = ops.mean(ops.square(centred), -1, keepdims=True)
        return centred * (ops.rsqrt(variance + self.epsilon) * self.gamma) + self.beta


class TransformerBlock(layers.Layer):
    """Self-attention and a feed-forward network, each with a residual and a normalisation.

    BERT normalises after each of the two. With `norm_first` it comes before, as in Whisper.
    `head_by_head` gives the same result in float32, in the form that LiteRT runs fastest: one
    head's attention in memory at a time, and no reshaping.
    """

    def __init__(
        self,
        hidden_dim: int,
        intermediate_dim: int,
        num_heads: int,
        activation: str,
        epsilon: float,
        norm_first: bool = False,
        head_by_head: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_heads = num_heads
        self.norm_first = norm_first
        self.head_by_head = head_by_head
        dense_layer = LeanDense if head_by_head else layers.Dense
        norm_layer = LeanNormalization if head_by_head else layers.LayerNormalization
        # Pretrained weights replace these at once; drawing random ones would only take time.
        dense = partial(dense_layer, kernel_initializer="zeros", dtype=self.dtype_policy)
        norm = partial(norm_layer, epsilon=epsilon, dtype=self.dtype_policy)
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

    def _attend(
        self, asking: tf.Tensor, rows: tf.Tensor, texts: tf.Tensor, bias: tf.Tensor | None
    ) -> tf.Tensor:
        def attention(queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
            logits = ops.matmul(queries, ops.swapaxes(keys, -1, -2))
            return ops.matmul(ops.softmax(logits if bias is None else logits + bias), values)

        parts = [self.query(asking) * self.head_dim**-0.5, self.key(rows), self.value(rows)]
        if self.head_by_head:
            heads = zip(*(ops.split(part, self.num_heads, -1) for part in parts), strict=True)
            return self.attention_output(ops.concatenate([attention(*head) for head in heads], -1))
        parts = [ops.reshape(part, (texts, -1, self.num_heads, self.head_dim)) for part in parts]
        attended = ops.swapaxes(attention(*(ops.swapaxes(part, 1, 2) for part in parts)), 1, 2)
        return self.attention_output(ops.reshape(attended, (-1, rows.shape[-1])))

    def _attention_bias(
        self, token_mask: tf.Tensor | None, key_bias: tf.Tensor | None
    ) -> tf.Tensor | None:
        bias = None if key_bias is None else ops.expand_dims(key_bias, 1)
        if token_mask is None:
            return bias
        same_text = ops.equal(token_mask[:, :, None], token_mask[:, None, :])
        apart = ops.cast(ops.where(same_text, 0.0, _MASKED), self.compute_dtype)
        return apart if bias is None else apart + bias

    def call(
        self,
        states: tf.Tensor,
        token_mask: tf.Tensor | None = None,
        key_bias: tf.Tensor | None = None,
        first_only: bool = False,
    ) -> tf.Tensor:
        """`states` is (texts, tokens, width) and `token_mask` (texts, tokens), 0 at padding.

        Tokens attend to those with the same mask value, so one row can hold several texts.
        `key_bias` (texts, tokens) is added to the attention logits for each token.
        With `first_only`, which takes no mask, only each text's first token is computed.
        """
        texts, width = ops.shape(states)[0], self.num_heads * self.head_dim
        bias = self._attention_bias(token_mask, key_bias)
        rows, wanted = states, states[:, :1] if first_only else states
        if not self.head_by_head:
            # Two-dimensional products let TensorFlow fuse each bias into its product.
            rows, wanted = ops.reshape(rows, (-1, width)), ops.reshape(wanted, (-1, width))
            bias = None if bias is None else bias[:, None]
        if self.norm_first:
            rows = self.attention_norm(rows)
            asking = self.attention_norm(wanted) if first_only else rows
            wanted += self._attend(asking, rows, texts, bias)
            wanted += self.contract(self.expand(self.output_norm(wanted)))
        else:
            wanted = self.attention_norm(wanted + self._attend(wanted, rows, texts, bias))
            wanted = self.output_norm(wanted + self.contract(self.expand(wanted)))
        return wanted if self.head_by_head else ops.reshape(wanted, (texts, -1, width))


def _by_key(by_offset: tf.Tensor) -> tf.Tensor:
    """From a column for each offset, -n to n, to one for each of n keys: row i moves i places."""
    *leading, length, _ = ops.shape(by_offset)
    shifted = ops.reshape(by_offset, (*leading, -1))[..., length:]
    return ops.reshape(shifted, (*leading, length, -1))[..., :length]


class DisentangledBlock(TransformerBlock):
    """DeBERTa's block (He et al. 2021), whose attention also weighs two tokens' distance."""

    def __init__(self, hidden_dim: int, intermediate_dim: int, **kwargs: Any) -> None:
        super().__init__(hidden_dim, intermediate_dim, **kwargs)
        self.inner_scale = self.add_weight((intermediate_dim,), "ones")

    def pretrained(self, weights: Weights, number: int) -> list[np.ndarray]:
        """A few inner units have weights 200 times the rest, which 8 bits would then round away.

        So the square root of each unit's size moves to its activation (Xiao et al. 2023).
        """
        *before, kernel, bias, gamma, beta = super().pretrained(weights, number)
        scale = np.sqrt(np.abs(kernel).max(axis=1) + 1e-12)
        return [scale, *before, kernel / scale[:, None], bias, gamma, beta]

    def _heads(self, rows: tf.Tensor) -> tf.Tensor:
        shape = (*ops.shape(rows)[:2], self.num_heads, self.head_dim)
        return ops.swapaxes(ops.reshape(rows, shape), 1, 2)

    def call(  # type: ignore[override]
        self,
        states: tf.Tensor,
        offsets: tf.Tensor,
        token_mask: tf.Tensor | None = None,
        first_only: bool = False,
    ) -> tf.Tensor:
        """For rows of n tokens, `offsets` (1, 2n + 1, width) embeds a key's place, from n before
        its query to n after it.
        """
        product = partial(tf.matmul, transpose_b=True)
        scale = (3 * self.head_dim) ** -0.5
        queries, keys = self._heads(self.query(states) * scale), self._heads(self.key(states))
        offset_queries = self._heads(self.query(ops.flip(offsets, 1)) * scale)
        logits = product(queries, keys) + _by_key(product(queries, self._heads(self.key(offsets))))
        logits += ops.swapaxes(_by_key(product(keys, offset_queries)), 2, 3)
        if (bias := self._attention_bias(token_mask, None)) is not None:
            logits += bias[:, None]
        attended = tf.matmul(ops.softmax(logits), self._heads(self.value(states)))
        attended = ops.swapaxes(attended, 1, 2)
        if first_only:
            states, attended = states[:, :1], attended[:, :1]
        rows, attended = (ops.reshape(part, (-1, states.shape[-1])) for part in (states, attended))
        rows = self.attention_norm(rows + self.attention_output(attended))
        # The bound never binds. It stops LiteRT from folding the scale back into the kernel.
        inner = ops.maximum(self.expand(rows) * self.inner_scale, _MASKED)
        rows = self.output_norm(rows + self.contract(inner))
        return ops.reshape(rows, ops.shape(states))
