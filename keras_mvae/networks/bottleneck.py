"""The stochastic layer of a variational autoencoder."""

from typing import Any

import keras
from keras import ops

from keras_zoo_core.noise import replica_normal


@keras.saving.register_keras_serializable(package="keras_zoo")
class VAEBottleneck(keras.layers.Layer):
    """Maps its input to a Gaussian; returns a sample in training and the mean otherwise.

    It adds the loss `beta` * KL(q(z|x) || N(0, I)), summed over the latent dimensions and
    averaged over the rows. Sum your reconstruction error over its dimensions to match.

    Parameters
    ----------
    latent_dim : int
    beta : float, default=1.0
        1 gives the evidence lower bound (Eq. 4 of the MVAE paper).
    seed : int, optional
        Seeds the initial weights and the noise.
    """

    def __init__(
        self, latent_dim: int, beta: float = 1.0, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if latent_dim < 1:
            raise ValueError(f"`latent_dim` must be at least 1. Received: {latent_dim}.")
        if not beta >= 0:
            raise ValueError(f"`beta` must be 0 or more. Received: {beta}.")
        self.latent_dim = latent_dim
        self.beta = beta
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)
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

    def draw(self, inputs: Any, training: bool | None = False) -> tuple[Any, Any]:
        """Return the code and each row's KL divergence, without adding a loss."""
        mean, log_variance = self.mean(inputs), self.log_variance(inputs)
        kl = 0.5 * ops.sum(ops.square(mean) + ops.expm1(log_variance) - log_variance, axis=-1)
        if not training:
            return mean, kl
        noise = replica_normal(ops.shape(mean), self.seed_generator, self.compute_dtype)
        return mean + ops.exp(0.5 * log_variance) * noise, kl

    def call(self, inputs: Any, training: bool | None = False) -> Any:
        code, kl = self.draw(inputs, training)
        # A replica can get no rows, and their mean would be NaN.
        rows = ops.cast(ops.maximum(ops.size(kl), 1), kl.dtype)
        self.add_loss(self.beta * ops.sum(kl) / rows)
        return code

    def get_config(self) -> dict[str, Any]:
        settings = {"latent_dim": self.latent_dim, "beta": self.beta, "seed": self.seed}
        return {**super().get_config(), **settings}
