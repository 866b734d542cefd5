"""Whisper's encoder in Keras, on the text encoders' transformer block."""

import threading
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial

import numpy as np
import tensorflow as tf
from keras import layers, ops

from keras_zoo_core.encoders.block import TransformerBlock
from keras_zoo_core.encoders.litert import Converted, callers
from keras_zoo_core.media.sound.spectra import HOP
from keras_zoo_core.media.speech.checkpoint import WhisperCheckpoint, log_mel

FRAME = 2 * HOP  # samples for each of the encoder's frames

_EPSILON = 1e-5
_NEAR_PADDING, _PADDING_STEP = 25, 13  # frames
_LENGTH_STEP = 128  # frames; only outputs of one length can be decoded together
_BLOCK_LAYERS = (  # in the order of the block's own weights
    *(f"self_attn.{part}_proj" for part in ("q", "k", "v", "out")),
    *("self_attn_layer_norm", "fc1", "fc2", "final_layer_norm"),
)

_Stage = tuple[layers.Layer, list[np.ndarray], list[tuple[int | None, ...]]]


class WhisperStem(layers.Layer):
    """Two convolutions that turn 100 mel frames a second into 50 frames of `width` values."""

    def __init__(self, bands: int, width: int, dtype: str) -> None:
        super().__init__(dtype=dtype)
        convolution = partial(
            layers.Conv2D, width, (1, 3), kernel_initializer="zeros", activation="gelu"
        )
        self.first = convolution(dtype=self.dtype_policy)
        self.second = convolution(strides=(1, 2), dtype=self.dtype_policy)
        self.first.build((None, 1, None, bands))
        self.second.build((None, 1, None, width))
        self.built = True

    def call(self, mel: tf.Tensor) -> tf.Tensor:
        """`mel` is (clips, 1, frames, bands): LiteRT's fast convolutions are two-dimensional."""
        ends = ((0, 0), (0, 0), (1, 1), (0, 0))
        return self.second(ops.pad(self.first(ops.pad(mel, ends)), ends))


class WhisperEncoder:
    """Runs a checkpoint's encoder on up to 30 s of 16 kHz sound. Threads may share one.

    Parameters
    ----------
    checkpoint : WhisperCheckpoint
    number_format : {"int8", "float16", "float32"}
        "int8" runs in LiteRT on the CPU, and the others in TensorFlow on any device.
    """

    def __init__(self, checkpoint: WhisperCheckpoint, number_format: str) -> None:
        self._checkpoint, self._config = checkpoint, checkpoint.config
        self.number_format = number_format
        self._stem = self._runner("stem", self._build_stem)
        self._blocks = [
            self._runner(f"block {number}", partial(self._build_block, number))
            for number in range(self._config["encoder_layers"])
        ]
        self._turn = threading.Semaphore(callers() if self.number_format == "int8" else 1)

    def hidden_states(self, sound: np.ndarray, depth: int) -> list[np.ndarray]:
        """Return the states (frames, width) after each of the first `depth` blocks.

        The sound is read at its own length, without Whisper's usual padding to 30 s.
        """
        with self._turn:
            stem = self._stem_states(sound)
            states = stem + self._positions[: len(stem)]
            return list(self._through_blocks(states, np.ones(len(stem)), depth))

    def for_decoder(self, sound: np.ndarray, thinned: bool = True) -> np.ndarray:
        """Return the output (frames, width) that the decoder reads.

        The decoder was trained on sound padded to 30 s, and repeats itself without that padding.
        Padding frames differ only in position, so if `thinned`, only every 13th past the first half
        second is computed, and it counts 13 times in the encoder's attention. Some of these
        frames are then repeated, to make up `decoder_frames`.
        """
        near, positions = self._kept_positions(len(sound), _PADDING_STEP if thinned else 1)
        with self._turn:
            stem = self._stem_states(np.pad(sound, (0, (near + 2) * FRAME - len(sound))))
            # The last frame differs, because the convolutions see the end of the window.
            sources = np.append(np.minimum(positions[:-1], near), near + 1)
            states = stem[sources] + self._positions[positions]
            *_, output = self._through_blocks(states, np.diff(positions, prepend=-1), None)
        scale, shift = self._output_norm
        missing = max(self.decoder_frames(len(sound)) - len(output), 0)
        output = np.vstack([output, np.resize(output[near + 1 :], (missing, output.shape[1]))])
        return normalized(output) * scale + shift

    def decoder_frames(self, samples: int) -> int:
        """Return the length of the thinned output for this much sound."""
        _, positions = self._kept_positions(samples, _PADDING_STEP)
        return min(len(positions) + -len(positions) % _LENGTH_STEP, len(self._positions))

    def _kept_positions(self, samples: int, step: int) -> tuple[int, np.ndarray]:
        """Return the last frame near the sound, and all the frames to compute."""
        total = len(self._positions)
        near = min(samples // FRAME + _NEAR_PADDING, total - 2)
        return near, np.concatenate([np.arange(near + 1), np.arange(total - 1, near, -step)[::-1]])

    @cached_property
    def _positions(self) -> np.ndarray:
        return self._checkpoint.tensor("encoder.embed_positions.weight")

    @cached_property
    def _output_norm(self) -> tuple[np.ndarray, np.ndarray]:
        return self._checkpoint.layer("encoder.layer_norm")

    def _stem_states(self, sound: np.ndarray) -> np.ndarray:
        return self._stem(log_mel(sound, self._config["num_mel_bins"])[None, None])[0, 0]

    def _through_blocks(
        self, states: np.ndarray, counts: np.ndarray, depth: int | None
    ) -> Iterator[np.ndarray]:
        key_bias = np.log(counts, dtype=np.float32)[None]
        for block in self._blocks[:depth]:
            states = block(states[None], key_bias)[0]
            yield states

    def _build_stem(self, dtype: str) -> _Stage:
        bands = self._config["num_mel_bins"]
        values = []
        for name in ("conv1", "conv2"):
            kernel, bias = self._checkpoint.layer(f"encoder.{name}")
            values += [kernel.T[None], bias]
        stem = WhisperStem(bands, self._config["d_model"], dtype=dtype)
        return stem, values, [(1, 1, None, bands)]

    def _build_block(self, number: int, dtype: str) -> _Stage:
        config = self._config
        block = TransformerBlock(
            config["d_model"],
            config["encoder_ffn_dim"],
            config["encoder_attention_heads"],
            config["activation_function"],
            _EPSILON,
            norm_first=True,
            head_by_head=self.number_format == "int8",
            dtype=dtype,
        )
        values = [
            value.T
            for name in _BLOCK_LAYERS
            for value in self._checkpoint.layer(f"encoder.layers.{number}.{name}")
        ]
        return block, values, [(1, None, config["d_model"]), (1, None)]

    def _runner(self, name: str, build: Callable[[str], _Stage]) -> Callable[..., np.ndarray]:
        """Return a stage as a function of float32 arrays, which is built when first called."""
        dtype = "float32" if self.number_format == "int8" else self.number_format

        def function() -> tuple[Callable[..., tf.Tensor], list[tf.TensorSpec]]:
            layer, values, shapes = build(dtype)
            weights = [tf.constant(value, dtype) for value in values]

            def apply(states: tf.Tensor, *key_bias: tf.Tensor) -> tf.Tensor:
                extra = {"key_bias": tf.cast(key_bias[0], dtype)} if key_bias else {}
                output, _ = layer.stateless_call(weights, [], tf.cast(states, dtype), **extra)
                return tf.cast(output, "float32")

            return apply, list(map(tf.TensorSpec, shapes))

        if self.number_format == "int8":
            return Converted(f"Whisper {self._checkpoint.fingerprint} {name}", function)

        @cache
        def traced() -> Callable[..., tf.Tensor]:
            apply, signature = function()
            return tf.function(apply, autograph=False).get_concrete_function(*signature)

        return lambda *inputs: traced()(*map(tf.constant, inputs)).numpy()


def normalized(states: np.ndarray) -> np.ndarray:
    """Give each frame mean 0 and variance 1."""
    centred = states - states.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(np.vecdot(centred, centred)[..., None] / states.shape[-1] + _EPSILON)
