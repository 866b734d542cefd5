"""Fine-tunes a few upper blocks of a transformer on the cached states of its frozen lower ones."""

import json
import math
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from tqdm.auto import tqdm

from keras_sal.estimators.base import Task, Training
from keras_sal.networks.standardizing import Standardize, scaling_of
from keras_zoo_core.encoders import TransformerEncoder
from keras_zoo_core.encoders.batching import pack
from keras_zoo_core.encoders.cache import VectorCache
from keras_zoo_core.encoders.network import FrozenNetwork, TransformerBlock
from keras_zoo_core.training import train

TUNED_BLOCKS = 2
EPOCHS = 2
_LEARNING_RATE = 3e-5
_BATCH_SIZE = 16
_MAX_CHARACTERS = 600
_BLANK_FROM_END = 3  # the blank, the full stop, the closing token


class LowerBlocks:
    """The first three quarters of a transformer. The last blocks mostly serve its pretraining.

    Each text is followed by "It was <blank>.", which gathers its sentiment in one token.
    """

    def __init__(self, encoder: TransformerEncoder) -> None:
        self.encoder = encoder
        self.checkpoint = encoder.checkpoint
        self.depth = self.checkpoint.depth * 3 // 4
        self._prompt = f" It was {'<mask>' if self.checkpoint.is_roberta else '[MASK]'}."

    @cached_property
    def _network(self) -> FrozenNetwork:
        return FrozenNetwork(self.checkpoint, self.depth)

    def states(self, texts: list[str], keep: bool = False, verbose: int = 0) -> list[np.ndarray]:
        """(tokens, width) for each text. They are large, so they go to disk only with `keep`."""
        sentences = [text[:_MAX_CHARACTERS].capitalize() for text in texts]
        ids = self.encoder.tokenize([s + "." * s[-1:].isalnum() + self._prompt for s in sentences])
        distinct = {str(one): one for one in ids}
        cache = VectorCache(json.dumps(["lower states", self.checkpoint.revision, self.depth]))
        found = cache.read(distinct)
        pending = [key for key in distinct if key not in found]
        batches = list(pack([distinct[key] for key in pending]))
        for batch in tqdm(batches, "Encoding", unit="batch", disable=not (verbose and batches)):
            states = self._network(batch)[1]
            computed = {pending[index]: states[place] for index, place in batch.places.items()}
            if keep:
                cache.write(computed)
            found |= computed
        return [found[str(one)].reshape(len(one), -1) for one in ids]


def summarise(states: list[np.ndarray]) -> np.ndarray:
    """For each text, the blank's state beside the mean of all."""
    return np.stack([np.concatenate([one[-_BLANK_FROM_END], one.mean(0)]) for one in states])


def _batches(states: list[np.ndarray], targets: np.ndarray, seed: int | None) -> tf.data.Dataset:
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
    def gather(index: Any) -> dict[str, Any]:
        rows = members[index]
        return {
            "states": tf.gather(ragged, rows).to_tensor(shape=(None, None, states[0].shape[1])),
            "lengths": tf.gather(lengths, rows),
            "targets": tf.gather(targets.astype(np.float32), rows),
            "rows": rows,
        }

    return dataset.map(gather)


class UpperBlocks(keras.Model):
    """The blocks that are fine-tuned, and a linear head. Maps lower states to logits."""

    def __init__(self, lower: LowerBlocks, outputs: int) -> None:
        super().__init__()
        count = min(TUNED_BLOCKS, lower.checkpoint.depth - lower.depth)
        self.blocks = [TransformerBlock(**lower.checkpoint.block_settings) for _ in range(count)]
        self.scaling = Standardize()
        self.head = keras.layers.Dense(outputs, kernel_initializer="zeros")
        for layer in self.scaling, self.head:
            layer.build((None, 2 * lower.checkpoint.width))
        self.built = True

    def features(self, batch: dict[str, Any]) -> Any:
        states, lengths = batch["states"], batch["lengths"][:, None]
        positions = ops.arange(ops.shape(states)[1], dtype="int32")[None]
        mask = ops.cast(positions < lengths, states.dtype)
        for block in self.blocks:
            states = block(states, mask)
        blank = ops.cast(ops.equal(positions, lengths - _BLANK_FROM_END), states.dtype)
        pools = blank, mask / ops.cast(lengths, states.dtype)
        return ops.concatenate([ops.sum(states * pool[:, :, None], 1) for pool in pools], 1)

    def call(self, batch: dict[str, Any]) -> Any:
        # Adam moves every weight by about the same small rate; the new head has further to go.
        return 10 * self.head(self.scaling(self.features(batch)))

    def in_batches(self, function: Any, states: list[np.ndarray]) -> np.ndarray:
        batches = list(_batches(states, np.zeros(len(states)), seed=None))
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
    lower: LowerBlocks,
    states: list[np.ndarray],
    targets: np.ndarray,
    task: Task,
    training: Training,
) -> UpperBlocks:
    steps = EPOCHS * math.ceil(len(states) / _BATCH_SIZE)
    warm_up = steps // 10
    with training.strategy.scope():
        model = UpperBlocks(lower, task.outputs)
        rate = keras.optimizers.schedules.CosineDecay(
            0.0, steps - warm_up, warmup_target=_LEARNING_RATE, warmup_steps=warm_up or 1
        )
        optimizer = keras.optimizers.Adam(rate)
    model.start_from(lower, states[:: max(1, len(states) // 128)])
    train(
        lambda batch, _: task.loss(batch["targets"], model.call(batch)),
        model.trainable_weights,
        _batches(states, targets, training.seed),
        optimizer=optimizer,
        model=model,
        epochs=EPOCHS,
        callbacks=training.callbacks,
        seed=training.seed,
        verbose=training.verbose,
    )
    return model
