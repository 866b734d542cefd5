"""The stochastic layers of a variational autoencoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from keras_zoo_core.layers.masks import MaskPassingLayer
from keras_zoo_core.noise import replica_normal


@dataclass(frozen=True)
class Latent:
    """The tensors of one pass through a bottleneck, in float32.

    `code` is a sample in training and `mean` otherwise. `kl` has one value for each row.
    """

    mean: Any
    log_variance: Any
    code: Any
    kl: Any


class Bottleneck(MaskPassingLayer):
    """Draws a code from a Gaussian posterior. A subclass says how to compute that."""

    def __init__(
        self, latent_dim: int, beta: float = 1.0, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if latent_dim < 1:
            raise ValueError(f"`latent_dim` must be at least 1. Received: {latent_dim}.")
        self.latent_dim = latent_dim
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        # A traced step reads this as it runs. Keras does not count it among the weights.
        self.kl_weight = tf.Variable(0.0, trainable=False, name="beta")
        self.beta = beta

    @property
    def beta(self) -> float:
        return self._beta

    @beta.setter
    def beta(self, value: float) -> None:
        if not value >= 0:
            raise ValueError(f"`beta` must be 0 or more. Received: {value}.")
        self._beta = float(value)
        self.kl_weight.assign(self._beta)

    def posterior(self, inputs: Any) -> tuple[Any, Any]:
        """The mean and the logarithm of the variance."""
        raise NotImplementedError

    def draw(self, inputs: Any, training: bool | None = False) -> Latent:
        """Pass through the layer without adding a loss."""
        mean, log_variance = (ops.cast(part, "float32") for part in self.posterior(inputs))
        kl = 0.5 * ops.sum(ops.square(mean) + ops.expm1(log_variance) - log_variance, axis=-1)
        code = mean
        if training:
            noise = replica_normal(ops.shape(mean), self.seed_generator, "float32")
            code = mean + ops.exp(0.5 * log_variance) * noise
        return Latent(mean, log_variance, code, kl)

    def get_config(self) -> dict[str, Any]:
        settings = {"latent_dim": self.latent_dim, "beta": self.beta, "seed": self.seed}
        return {**super().get_config(), **settings}


@keras.saving.register_keras_serializable(package="keras_zoo")
class VAEBottleneck(Bottleneck):
    """Maps its input to a Gaussian; returns a sample in training and the mean otherwise.

    It adds the loss `beta` * KL(q(z|x) || N(0, I)), summed over the latent dimensions and
    averaged over the rows. Sum your reconstruction error over its dimensions to match. For a
    sequence, the average runs over the steps that are not masked, and the mask is passed on.

    Parameters
    ----------
    latent_dim : int
    beta : float, default=1.0
        1 gives the evidence lower bound (Eq. 4 of the MVAE paper). A callback may set it.
    seed : int, optional
        Seeds the initial weights and the noise.

    Examples
    --------
    >>> inputs = keras.Input((20,))
    >>> code = VAEBottleneck(latent_dim=2, beta=0.1)(inputs)
    >>> vae = keras.Model(inputs, keras.layers.Dense(20)(code))
    """

    def __init__(
        self, latent_dim: int, beta: float = 1.0, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(latent_dim, beta, seed, **kwargs)
        self.mean, self.log_variance = (
            keras.layers.Dense(
                latent_dim,
                kernel_initializer=keras.initializers.GlorotUniform(
                    None if seed is None else seed + offset
                ),
                dtype=self.dtype_policy,
                name=name,
            )
            for offset, name in enumerate(["mean", "log_variance"])
        )

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.mean.build(input_shape)
        self.log_variance.build(input_shape)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (*input_shape[:-1], self.latent_dim)

    def posterior(self, inputs: Any) -> tuple[Any, Any]:
        return self.mean(inputs), self.log_variance(inputs)

    def call(self, inputs: Any, training: bool | None = False, mask: Any = None) -> Any:
        latent = self.draw(inputs, training)
        counted = ops.ones_like(latent.kl) if mask is None else ops.cast(mask, "float32")
        # A replica can get no rows, and their mean would be NaN.
        mean_kl = ops.divide_no_nan(ops.sum(latent.kl * counted), ops.sum(counted))
        self.add_loss(self.kl_weight * mean_kl)
        return ops.cast(latent.code, self.compute_dtype)


class ProductOfExperts(Bottleneck):
    """Multiplies the prior by one Gaussian for each modality that a row has (Wu and Goodman, 2018).

    Its input is a pair of lists: each expert's mean and log-variance, side by side in one tensor,
    and whether each row has that expert.
    """

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, ...]:
        return (None, self.latent_dim)

    def posterior(self, inputs: tuple[Sequence[Any], Sequence[Any]]) -> tuple[Any, Any]:
        precision, weighted_means = 1.0, 0.0
        for moments, present in zip(*inputs, strict=True):
            mean, log_variance = ops.split(ops.cast(moments, "float32"), 2, axis=-1)
            own = ops.exp(-ops.maximum(log_variance, -30.0)) * ops.cast(present, "float32")[:, None]
            precision, weighted_means = precision + own, weighted_means + own * mean
        return weighted_means / precision, -ops.log(precision)
