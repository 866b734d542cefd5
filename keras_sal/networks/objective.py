"""What `compile` was given, in the per-row form that the training loop takes."""

import math
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops


def _is_sparse(label_shape: Any, output_shape: Any) -> bool:
    return math.prod(label_shape[1:]) == 1 < math.prod(output_shape[1:])


def label_matrix(y: np.ndarray, output_shape: Any) -> np.ndarray:
    """Labels as (rows, outputs): one-hot for class numbers, else as they are."""
    if not _is_sparse(y.shape, output_shape):
        return y.reshape(len(y), -1).astype(float)
    classes = np.arange(output_shape[-1])
    if not np.isin(y, classes).all():
        raise ValueError(
            f"`y` must hold class numbers from 0 to {classes[-1]}, one for each of the head's "
            f"outputs. Received: {np.setdiff1d(y, classes)[:3].tolist()}. Renumber the classes."
        )
    return (y.reshape(-1, 1) == classes).astype(float)


@dataclass(frozen=True)
class Objective:
    """A plain object, so that Keras does not track these as part of the model."""

    loss: Any
    metrics: list[Any]

    def evaluate(self, y: Any, outputs: Any) -> dict[str, Any]:
        # Labels (n,) against outputs (n, 1) would broadcast to (n, n).
        shape = (-1,) if _is_sparse(y.shape, outputs.shape) else ops.shape(outputs)
        y = ops.reshape(ops.cast(y, outputs.dtype), shape)
        loss = keras.losses.get(self.loss)
        values = loss.call(y, outputs) if isinstance(loss, keras.Loss) else loss(y, outputs)
        per_row = ops.mean(ops.reshape(values, (ops.shape(outputs)[0], -1)), axis=1)
        return {"loss": per_row, "y_true": y, "y_pred": outputs}

    def require_fitting_labels(self, y: np.ndarray, output_shape: Any) -> None:
        labels = label_matrix(y, output_shape)
        if labels.shape[1] != math.prod(output_shape[1:]):
            raise ValueError(
                f"`y` must have one value for each row, or one for each output. Received: shape "
                f"{y.shape} for outputs {tuple(output_shape[1:])}."
            )
        loss = keras.losses.get(self.loss)
        name = loss.name if isinstance(loss, keras.Loss) else getattr(loss, "__name__", "")
        if "crossentropy" in name and not 0 <= labels.min() <= labels.max() <= 1:
            raise ValueError(
                f"`y` must lie between 0 and 1 for {name}. Received: {y.min()} to {y.max()}. "
                "Recode the labels, for example with `y > 0`."
            )

    def new_metrics(self, label_shape: Any, output_shape: Any) -> list[keras.Metric]:
        def resolve(metric: Any) -> keras.Metric:
            if metric in ("accuracy", "acc"):
                if _is_sparse(label_shape, output_shape):
                    return keras.metrics.SparseCategoricalAccuracy(name=metric)
                if output_shape[-1] == 1:
                    return keras.metrics.BinaryAccuracy(name=metric)
                return keras.metrics.CategoricalAccuracy(name=metric)
            found = keras.metrics.get(metric)
            if not isinstance(found, keras.Metric):
                found = keras.metrics.MeanMetricWrapper(found, name=found.__name__)
            if isinstance(metric, str):
                found.name = metric
            return found

        return [resolve(metric) for metric in self.metrics]
