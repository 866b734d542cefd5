"""The stochastic layers of a variational autoencoder."""

from itertools import product
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_mvae.networks.posteriors import Latent, Mixture, Normal
from keras_zoo_core.layers.masks import MaskPassingLayer
from keras_zoo_core.noise import replica_seed
from keras_zoo_core.tensors import Config, Shape, Tensor

PRODUCT, MIXTURE, MOPOE = EXPERT_FUSIONS = (
    "product_of_experts",
    "mixture_of_experts",
    "mixture_of_products_of_experts",
)
_MOST_MOPOE_MODALITIES = 8


class Bottleneck(MaskPassingLayer):
    """Draws a code from a posterior. A subclass says how to compute that."""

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

    def posterior(self, inputs: Tensor) -> Normal | Mixture:
        raise NotImplementedError

    def draw(self, inputs: Tensor, training: bool | None = False) -> Latent:
        """Pass through the layer without adding a loss."""
        posterior = self.posterior(inputs)
        code = posterior.sample(replica_seed(self.seed_generator)) if training else posterior.mean
        return Latent(posterior, code, posterior.kl)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.latent_dim)

    def get_config(self) -> Config:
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

    def build(self, input_shape: Shape) -> None:
        self.mean.build(input_shape)
        self.log_variance.build(input_shape)

    def posterior(self, inputs: Tensor) -> Normal:
        return Normal(
            *(tf.cast(part(inputs), "float32") for part in (self.mean, self.log_variance))
        )

    def call(
        self, inputs: Tensor, training: bool | None = False, mask: Tensor | None = None
    ) -> Tensor:
        latent = self.draw(inputs, training)
        counted = tf.ones_like(latent.kl) if mask is None else tf.cast(mask, "float32")
        # A replica can get no rows, and their mean would be NaN.
        mean_kl = tf.math.divide_no_nan(tf.reduce_sum(latent.kl * counted), tf.reduce_sum(counted))
        self.add_loss(self.kl_weight * mean_kl)
        return tf.cast(latent.code, self.compute_dtype)


class Experts(Bottleneck):
    """Joins the Gaussians of the modalities that a row has, in one of the `EXPERT_FUSIONS`.

    Its input is each expert's mean beside its log-variance, (rows, experts, 2 * latent_dim), and
    whether each row has each expert. A row that has none gets the prior.
    """

    def __init__(self, fusion: str, experts: int, *arguments: Any, **kwargs: Any) -> None:
        super().__init__(*arguments, **kwargs)
        if fusion == MOPOE and experts > _MOST_MOPOE_MODALITIES:
            raise ValueError(
                f'fusion="{MOPOE}" mixes every subset of at most {_MOST_MOPOE_MODALITIES} '
                f'modalities. Received: {experts}. Use "{PRODUCT}" with `modality_dropout`.'
            )
        self.is_product = fusion == PRODUCT
        # Which experts each component of a mixture multiplies.
        subsets = list(product([0, 1], repeat=experts))[1:] if fusion == MOPOE else np.eye(experts)
        self.subsets = np.array(subsets, "float32")

    def posterior(self, inputs: tuple[Tensor, Tensor]) -> Normal | Mixture:
        moments, present = (tf.cast(part, "float32") for part in inputs)
        means, log_variances = tf.split(moments, 2, axis=-1)
        precisions = tf.exp(-tf.clip_by_value(log_variances, -30.0, 30.0)) * present[..., None]
        if self.is_product:
            precision = 1 + tf.reduce_sum(precisions, 1)
            return Normal(tf.reduce_sum(precisions * means, 1) / precision, -tf.math.log(precision))
        members = tf.matmul(present, self.subsets, transpose_b=True)
        is_prior = tf.cast(members == 0, "float32")[..., None]
        precision = is_prior + tf.matmul(self.subsets, precisions)
        mean = tf.matmul(self.subsets, precisions * means) / precision
        has_none = tf.reduce_max(present, 1, keepdims=True) == 0
        used = tf.cast((members == self.subsets.sum(1)) | has_none, "float32")
        weights = used / tf.reduce_sum(used, 1, keepdims=True)
        return Mixture(weights, Normal(mean, -tf.math.log(precision)))
