"""The selection phase: fit h(Z) to a frozen g(X) under an L1 penalty (the paper's Eq. 1)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from keras_sal.networks.closed_form import SpeakerStatistics
from keras_sal.networks.objective import label_matrix
from keras_sal.networks.rows import Rows
from keras_zoo_core.training import sum_across_workers, train, worker_position


@dataclass
class FrozenRepresentation:
    """g with its weights held still. `shape` is one row's, and `outputs` the head's on a batch."""

    model: keras.Model
    shape: tuple[int, ...]
    outputs: tuple[int, ...]

    @property
    def width(self) -> int:
        return int(np.prod(self.shape))

    @cached_property
    def _compiled(self) -> Any:
        return tf.function(lambda x: self.model(x, training=False), autograph=False)

    def of(self, x: Any, rows: Rows) -> Any:
        """g(X) for one batch of `rows`."""
        if rows.represented:
            return x
        if not tf.executing_eagerly():
            return self.model(x, training=False)
        return self._compiled.get_concrete_function(rows.input_spec)(x)

    def cache(self, rows: Rows, max_bytes: int) -> Rows:
        """Replace X by g(X), if that fits in `max_bytes`."""
        if rows.represented or rows.count * self.width * 4 > max_bytes:
            return rows
        batches = [b | {"x": np.asarray(self.of(b["x"], rows))} for b in rows.batches()]
        data = {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
        return replace(rows, data=data, represented=True)

    def statistics(self, rows: Rows, strategy: tf.distribute.Strategy) -> SpeakerStatistics:
        """One pass over the rows. Workers take turns at the batches and add up their sums."""
        totals = SpeakerStatistics(len(rows.speakers), self.width, int(np.prod(self.outputs[1:])))
        worker, workers = worker_position(strategy)
        for index, batch in enumerate(rows.batches()):
            if index % workers == worker:
                features = np.reshape(self.of(batch["x"], rows), (-1, self.width))
                labels = label_matrix(batch["y"], self.outputs)
                totals.update(features, labels, batch["speaker"], batch["weight"])
        for name, sums in vars(totals).items():
            setattr(totals, name, sum_across_workers(sums, strategy))
        return totals


def select_by_gradient(
    selector: keras.Model,
    representation: FrozenRepresentation,
    rows: Rows,
    l1_strength: float,
    label_model: tuple[np.ndarray, np.ndarray] | None,
    **fit_arguments: Any,
) -> np.ndarray:
    """Train any h, and return its output for each speaker, (speakers, width)."""

    def effects_of(speakers: Any, training: bool = False) -> Any:
        return ops.reshape(selector(speakers, training=training), (-1, representation.width))

    def loss(batch: dict[str, Any], training: bool) -> Any:
        target = ops.reshape(representation.of(batch["x"], rows), (-1, representation.width))
        if label_model is not None:
            slope, offset = (part.astype("float32") for part in label_model)
            labels = ops.reshape(ops.cast(batch["y"], "float32"), (ops.shape(target)[0], -1))
            if np.prod(batch["y"].shape[1:]) < len(slope):
                labels = ops.one_hot(ops.cast(labels[:, 0], "int32"), len(slope))
            target -= ops.matmul(labels, slope) + offset
        error = ops.sum(ops.square(target - effects_of(batch["speaker"], training)), axis=1) / 2
        norm = sum(ops.sum(ops.abs(weight)) for weight in selector.trainable_weights)
        # Eq. 1 sums over the rows and the loop averages, so each row bears its share.
        return {"loss": error * batch["weight"] + l1_strength / rows.count * norm}

    train(loss, selector.trainable_weights, rows.data, model=selector, **fit_arguments)
    return np.asarray(effects_of(np.arange(len(rows.speakers), dtype="int32")))
