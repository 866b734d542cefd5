"""Distributions over the latent code, one for each row, in float32."""

import math
from typing import NamedTuple

import tensorflow as tf

from keras_zoo_core.tensors import Tensor


class Normal(NamedTuple):
    """A Gaussian with independent dimensions, which lie along the last axis."""

    mean: Tensor
    log_variance: Tensor

    @property
    def kl(self) -> Tensor:
        """The KL divergence from the prior, N(0, I)."""
        terms = tf.square(self.mean) + tf.math.expm1(self.log_variance) - self.log_variance
        return 0.5 * tf.reduce_sum(terms, -1)

    def sample(self, seed: Tensor) -> Tensor:
        noise = tf.random.stateless_normal(tf.shape(self.mean), seed)
        return self.mean + tf.exp(0.5 * self.log_variance) * noise

    def log_density(self, code: Tensor) -> Tensor:
        squares = tf.square(code - self.mean) * tf.exp(-self.log_variance)
        return -0.5 * tf.reduce_sum(squares + self.log_variance + math.log(2 * math.pi), -1)

    def as_mixture(self) -> "Mixture":
        components = Normal(self.mean[:, None], self.log_variance[:, None])
        return Mixture(tf.ones_like(self.mean[:, :1]), components)


class Mixture(NamedTuple):
    """Gaussians of shape (rows, components, dimensions), with weights (rows, components)."""

    weights: Tensor
    components: Normal

    @property
    def mean(self) -> Tensor:
        return self._average(self.components.mean)

    @property
    def log_variance(self) -> Tensor:
        spread = tf.square(self.components.mean - self.mean[:, None])
        return tf.math.log(self._average(tf.exp(self.components.log_variance) + spread))

    @property
    def kl(self) -> Tensor:
        """The components' mean divergence. It bounds the mixture's, which has no closed form."""
        return tf.reduce_sum(self.weights * self.components.kl, 1)

    def sample(self, seed: Tensor) -> Tensor:
        """A draw from one component, chosen by its weight."""
        # The inverted seed makes the choice independent of the noise.
        uniform = tf.random.stateless_uniform(tf.shape(self.weights[:, :1]), ~seed)
        ends = tf.cumsum(self.weights, 1)
        chosen = tf.argmax(ends > uniform * ends[:, -1:], 1)
        is_chosen = tf.one_hot(chosen, self.weights.shape[1])[..., None]
        component = Normal(*(tf.reduce_sum(is_chosen * part, 1) for part in self.components))
        return component.sample(seed)

    def log_density(self, code: Tensor) -> Tensor:
        densities = self.components.log_density(code[:, None])
        return tf.reduce_logsumexp(tf.math.log(self.weights) + densities, 1)

    def as_mixture(self) -> "Mixture":
        return self

    def _average(self, values: Tensor) -> Tensor:
        return tf.reduce_sum(self.weights[..., None] * values, 1)


class Latent(NamedTuple):
    """One pass through a bottleneck.

    `mean` and `log_variance` are the posterior's. `code` is a sample in training and `mean`
    otherwise. `kl` has one value for each row.
    """

    posterior: Normal | Mixture
    code: Tensor
    kl: Tensor

    @property
    def mean(self) -> Tensor:
        return self.posterior.mean

    @property
    def log_variance(self) -> Tensor:
        return self.posterior.log_variance
