"""Standard scores as a layer, so that they are saved with a network."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_zoo_core.layers.migrations import upgraded_standardizing
from keras_zoo_core.standardizing import OUTLIER_LIMIT, standardize
from keras_zoo_core.tensors import Config, Shape, Tensor


@keras.saving.register_keras_serializable(package="keras_sal")
class Standardize(keras.layers.Layer):
    """Standard scores, clipped so that no outlier decides a row. NaN, for missing, becomes 0.

    Its weights are what `scaling_of` returns.

    Parameters
    ----------
    drop_outliers : bool, default=True
        Read a cell that is over 12 standard deviations from the mean as missing.

    Examples
    --------
    >>> from keras_zoo_core.standardizing import scaling_of
    >>> layer = Standardize()
    >>> layer.build((None, 1))
    >>> layer.set_weights(scaling_of(np.array([[1.0], [3.0]])))
    >>> np.asarray(layer(np.array([[4.0], [-9999.0]]))).tolist()
    [[2.0], [0.0]]
    """

    def __init__(self, drop_outliers: bool = True, **kwargs: Any) -> None:
        # Raw features may lie beyond the range or the precision of 16 bits.
        super().__init__(**kwargs | {"autocast": False})
        self.drop_outliers = drop_outliers
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        fixed = {"shape": input_shape[-1:], "trainable": False, "autocast": False}
        self.mean = self.add_weight(initializer="zeros", name="mean", **fixed)
        self.inverse = self.add_weight(initializer="ones", name="inverse", **fixed)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def call(self, inputs: Tensor) -> Tensor:
        features = ops.cast(inputs, self.variable_dtype)
        limit = OUTLIER_LIMIT if self.drop_outliers else np.inf
        scores = standardize(features, (self.mean, self.inverse), limit, ops)
        return ops.cast(scores, self.compute_dtype)

    def get_config(self) -> Config:
        return {**super().get_config(), "drop_outliers": self.drop_outliers}

    @classmethod
    def from_config(cls, config: Config) -> "Standardize":
        return cls(**upgraded_standardizing(config))
