"""Fine-tunes a few upper blocks of a transformer on the cached states of its frozen lower ones."""

import math
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from keras_sal.estimators.task import SentimentTraining
from keras_sal.networks.standardizing import Standardize
from keras_zoo_core.encoders import TransformerEncoder
from keras_zoo_core.encoders.batching import split_windows
from keras_zoo_core.encoders.block import TransformerBlock
from keras_zoo_core.standardizing import scaling_of
from keras_zoo_core.training import FusedAdam, train

TUNED_BLOCKS = 2
EPOCHS = 2
_LEARNING_RATE = 3e-5
_BATCH_SIZE = 16
_PASSAGE_TOKENS = 128
_BLANK_FROM_END = 3  # the blank, the full stop, the closing token

TokenIds = list[int]
Batch = dict[str, tf.Tensor]


class LowerBlocks:
    """The first three quarters of a transformer. The last blocks mostly serve its pretraining.

    Each passage is followed by "It was <blank>.", which gathers its sentiment in one token.
    """

    def __init__(self, encoder: TransformerEncoder) -> None:
        self.encoder = encoder
        self.checkpoint = encoder.checkpoint
        self.depth = self.checkpoint.depth * 3 // 4

    def passages(self, texts: list[str]) -> list[list[TokenIds]]:
        """For each text, the passages that cover it. Tokenizers differ in how they split a
        written prompt around its blank, so it is put together from ids.
        """
        encoder = self.encoder
        sentence, continued = encoder.pieces(["So it was.", "So it was. It was"])
        opening, closing = encoder.special_ids
        prompt = [*continued[len(sentence) :], encoder.mask_id, sentence[-1], closing]
        room = encoder.max_length - len(prompt) - 1
        return [
            [[opening, *passage, *prompt] for passage in self.split(ids, room)]
            for ids in encoder.pieces(as_sentences(texts))
        ]

    def split(self, ids: TokenIds, room: int) -> list[TokenIds]:
        return split_windows(ids, min(room, _PASSAGE_TOKENS), len(ids) + 1)

    def states(
        self, passages: list[TokenIds], keep: bool = False, verbose: int = 0
    ) -> list[np.ndarray]:
        """(tokens, width) for each. They are large, so they go to disk only with `keep`."""
        return self.encoder.layer_states(passages, self.depth, keep, bool(verbose))


def as_sentences(texts: list[str]) -> list[str]:
    """Transcripts come in any case and without a full stop; the model has read prose."""
    return [text.capitalize() + "." * text[-1:].isalnum() for text in texts]


def summarise(states: list[np.ndarray]) -> np.ndarray:
    """For each passage, the blank's state beside the mean of all."""
    return np.stack([np.concatenate([one[-_BLANK_FROM_END], one.mean(0)]) for one in states])


def _batches(states: list[np.ndarray], seed: int | None, **columns: np.ndarray) -> tf.data.Dataset:
    """Batches of similar lengths, so that little is padding. A seed shuffles their order."""
    lengths = np.array([len(one) for one in states], np.int32)
    jitter = 0 if seed is None else np.random.default_rng(seed).uniform(0, 3, len(states))
    order = np.argsort(lengths + jitter, kind="stable")
    ragged = tf.RaggedTensor.from_row_lengths(np.concatenate(states), lengths)
    members = tf.RaggedTensor.from_value_rowids(order, np.arange(len(order)) // _BATCH_SIZE)
    dataset = tf.data.Dataset.range(members.nrows())
    if seed is not None:
        dataset = dataset.shuffle(members.nrows(), seed)

    @tf.autograph.experimental.do_not_convert
    def gather(index: tf.Tensor) -> Batch:
        rows = members[index]
        return {
            "states": tf.gather(ragged, rows).to_tensor(shape=(None, None, states[0].shape[1])),
            "lengths": tf.gather(lengths, rows),
            "rows": rows,
            **{name: tf.gather(np.float32(values), rows) for name, values in columns.items()},
        }

    return dataset.map(gather)


class UpperBlocks(keras.Model):
    """The blocks that are fine-tuned, and a linear head. Maps lower states to logits."""

    def __init__(self, lower: LowerBlocks, outputs: int) -> None:
        # Its small steps would be lost to rounding under a half-precision global policy.
        super().__init__(dtype="float32")
        count = min(TUNED_BLOCKS, lower.checkpoint.depth - lower.depth)
        settings = lower.checkpoint.block_settings
        self.blocks = [TransformerBlock(**settings, dtype="float32") for _ in range(count)]
        self.scaling = Standardize(drop_outliers=False, dtype="float32")
        self.head = keras.layers.Dense(outputs, kernel_initializer="zeros", dtype="float32")
        for layer in self.scaling, self.head:
            layer.build((None, 2 * lower.checkpoint.width))
        self.built = True

    def features(self, batch: Batch) -> tf.Tensor:
        states, lengths = batch["states"], batch["lengths"][:, None]
        positions = ops.arange(ops.shape(states)[1], dtype="int32")[None]
        mask = ops.cast(positions < lengths, states.dtype)
        for block in self.blocks:
            states = block(states, mask)
        blank = ops.cast(ops.equal(positions, lengths - _BLANK_FROM_END), states.dtype)
        pools = blank, mask / ops.cast(lengths, states.dtype)
        return ops.concatenate([ops.sum(states * pool[:, :, None], 1) for pool in pools], 1)

    def call(self, batch: Batch) -> tf.Tensor:
        # Adam moves every weight by about the same small rate; the new head has further to go.
        return 10 * self.head(self.scaling(self.features(batch)))

    def in_batches(
        self, function: Callable[[Batch], tf.Tensor], states: list[np.ndarray]
    ) -> np.ndarray:
        batches = list(_batches(states, seed=None))
        order = np.concatenate([batch["rows"] for batch in batches])
        return np.concatenate([function(batch) for batch in batches])[np.argsort(order)]

    def logits(self, states: list[np.ndarray]) -> np.ndarray:
        return self.in_batches(self.call, states)

    def start_from(self, lower: LowerBlocks, sample: list[np.ndarray]) -> None:
        """Take the pretrained weights, and the scale of the features that they give."""
        for number, block in enumerate(self.blocks, lower.depth):
            block.set_weights(block.pretrained(lower.checkpoint.weights(), number))
        self.scaling.set_weights(scaling_of(self.in_batches(self.features, sample)))


def fine_tune(
    lower: LowerBlocks, states: list[np.ndarray], training: SentimentTraining
) -> UpperBlocks:
    task, steps = training.task, EPOCHS * math.ceil(len(states) / _BATCH_SIZE)
    warm_up = steps // 10
    with training.strategy.scope():
        model = UpperBlocks(lower, task.outputs)
        rate = keras.optimizers.schedules.CosineDecay(
            0.0, steps - warm_up, warmup_target=_LEARNING_RATE, warmup_steps=warm_up or 1
        )
        optimizer = FusedAdam(rate)
    model.start_from(lower, states[:: max(1, len(states) // 128)])
    if task.classes > 2:
        loss = keras.losses.CategoricalCrossentropy(from_logits=True)
    else:
        loss = keras.losses.BinaryCrossentropy(True) if task.classes else keras.losses.Huber()
    train(
        lambda batch, _: batch["weights"] * loss.call(batch["targets"], model.call(batch)),
        model.trainable_weights,
        _batches(states, training.seed, targets=training.targets, weights=training.weights),
        optimizer=optimizer,
        model=model,
        epochs=EPOCHS,
        callbacks=training.callbacks,
        seed=training.seed,
        verbose=training.verbose,
    )
    return model
