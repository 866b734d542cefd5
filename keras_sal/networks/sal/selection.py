"""The selection phase for any h: fit h(Z) to a frozen g(X) under an L1 penalty (Eq. 1)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sal.networks.sal.representation import FrozenRepresentation
from keras_sal.networks.sal.rows import Batch, Rows, row_weights
from keras_zoo_core.training import train


def select_by_gradient(
    selector: keras.Model,
    frozen: FrozenRepresentation,
    rows: Rows,
    l1_strength: float,
    label_model: tuple[np.ndarray, np.ndarray] | None,
    **fit_arguments: Any,
) -> np.ndarray:
    """Train h, and return its output for each speaker, (speakers, width)."""

    def effects_of(speakers: Any, training: bool = False) -> Any:
        effects = ops.cast(selector(speakers, training=training), "float32")
        return ops.reshape(effects, (-1, sum(frozen.widths)))

    def loss(batch: Batch, training: bool) -> Any:
        target = frozen.matrix(frozen.of(batch))
        if label_model is not None:
            slope, offset = (part.astype("float32") for part in label_model)
            target -= ops.matmul(frozen.labels(batch), slope) + offset
        error = ops.sum(ops.square(target - effects_of(batch["speaker"], training)), axis=1) / 2
        norm = sum(ops.sum(ops.abs(weight)) for weight in selector.trainable_weights)
        # Eq. 1 sums over the rows and the loop averages, so each row bears its share.
        return error * row_weights(batch) + l1_strength / rows.count * norm

    train(loss, selector.trainable_weights, rows.data, model=selector, **fit_arguments)
    return np.asarray(effects_of(np.arange(len(rows.speakers), dtype="int32")))
