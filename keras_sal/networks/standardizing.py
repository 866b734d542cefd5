"""Standard scores as a layer, so that they are saved with a network."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sal.data.schema import is_present

_CLIP = 5.0


def scaling_of(features: np.ndarray) -> list[np.ndarray]:
    """The weights of `Standardize` for these rows. A constant feature is switched off."""
    flat = features[is_present(features)].reshape(-1, features.shape[-1]).astype(float)
    mean, spread = flat.mean(0), flat.std(0)
    varies = spread > np.maximum(1e-6 * np.abs(mean), 1e-30)
    inverse = np.divide(1, spread, np.zeros_like(spread), where=varies)
    return [mean.astype(np.float32), inverse.astype(np.float32)]


@keras.saving.register_keras_serializable(package="keras_sal")
class Standardize(keras.layers.Layer):
    """Standard scores, clipped so that no outlier decides a row. NaN, for missing, becomes 0."""

    def build(self, input_shape: Any) -> None:
        self.mean = self.add_weight(input_shape[-1:], "zeros", trainable=False, name="mean")
        self.inverse = self.add_weight(input_shape[-1:], "ones", trainable=False, name="inverse")

    def call(self, inputs: Any) -> Any:
        scores = (inputs - self.mean) * self.inverse
        return ops.where(ops.isnan(scores), 0.0, ops.clip(scores, -_CLIP, _CLIP))
