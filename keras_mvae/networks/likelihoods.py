"""How a modality is distributed around what the decoder gives for it."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from keras_zoo_core.checks import require_choice
from keras_zoo_core.tensors import Config, Shape, Tensor

# Keeps a column that never varies from taking the likelihood to infinity.
_LEAST_VARIANCE = 1e-4
_LARGEST_LOG_RATE = 30.0


class Likelihood(keras.layers.Layer):
    """Maps a decoder's output to the expected value, and scores data against that.

    It always computes in float32. Subclass it to add a distribution of your own.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def as_input(self, values: Tensor) -> Tensor:
        """The values as the encoder reads them. 0 must stay 0."""
        return values

    def error(self, values: Tensor, expected: Tensor) -> Tensor:
        """Each cell's negative log-likelihood, less `constant`."""
        raise NotImplementedError

    def constant(self, values: Tensor) -> Tensor | float:
        """The part of each cell's negative log-likelihood that training cannot change."""
        return 0.0

    def sample(self, expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def check(self, values: np.ndarray, name: str) -> None:
        """Refuse values that the distribution cannot give. NaN marks a missing cell."""


@keras.saving.register_keras_serializable(package="keras_zoo")
class Gaussian(Likelihood):
    """Real values with independent normal noise.

    Parameters
    ----------
    variance : float or "learned", default=0.5
        At 0.5 the reconstruction loss is the summed squared error. A smaller variance makes the
        code keep more detail. "learned" fits one variance for each column, starting from 0.5.

    Examples
    --------
    >>> from keras_mvae import MVAE
    >>> mvae = MVAE({"sound": 20, "face": 8}, likelihoods={"sound": Gaussian("learned")})
    """

    def __init__(self, variance: float | str = 0.5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.is_learned = variance == "learned"
        if not self.is_learned and (isinstance(variance, str) or not 0 < variance < math.inf):
            raise ValueError(
                f'`variance` must be a positive number or "learned". Received: {variance!r}.'
            )
        self._given = variance

    def build(self, input_shape: Shape) -> None:
        if self.is_learned:
            start = keras.initializers.Constant(math.log(0.5))
            self.log_variance = self.add_weight(input_shape[-1:], start, name="log_variance")

    @property
    def variance(self) -> Tensor | float:
        return ops.exp(self.log_variance) + _LEAST_VARIANCE if self.is_learned else self._given

    def call(self, outputs: Tensor) -> Tensor:
        return outputs

    def error(self, values: Tensor, expected: Tensor) -> Tensor:
        squares = tf.math.squared_difference(values, expected) * (0.5 / self.variance)
        return squares + 0.5 * ops.log(self.variance) if self.is_learned else squares

    def constant(self, values: Tensor) -> float:
        return 0.5 * math.log(2 * math.pi * (1 if self.is_learned else self.variance))

    def sample(self, expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(expected, np.sqrt(self.variance))

    def get_config(self) -> Config:
        return {**super().get_config(), "variance": self._given}


@keras.saving.register_keras_serializable(package="keras_zoo")
class Bernoulli(Likelihood):
    """Independent values from 0 to 1, such as tags or pixels. The decoder gives logits.

    Examples
    --------
    >>> from keras_mvae import MVAE
    >>> mvae = MVAE({"image": (8, 8)}, likelihoods=Bernoulli())  # or "bernoulli"
    """

    def call(self, outputs: Tensor) -> Tensor:
        return ops.sigmoid(outputs)

    def error(self, values: Tensor, expected: Tensor) -> Tensor:
        return ops.binary_crossentropy(values, expected)

    def sample(self, expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.random(expected.shape) < expected

    def check(self, values: np.ndarray, name: str) -> None:
        if (outside := (values < 0) | (values > 1)).any():
            raise ValueError(
                f"`{name}` must lie between 0 and 1 for a Bernoulli likelihood. Received: "
                f'{values[outside][0]}. Rescale it, or use "gaussian".'
            )


@keras.saving.register_keras_serializable(package="keras_zoo")
class Categorical(Likelihood):
    """One of several classes, one-hot along the last axis. The decoder gives logits.

    Examples
    --------
    >>> from keras_mvae import MVAE
    >>> mvae = MVAE({"image": 64, "label": 10}, likelihoods={"label": Categorical()})
    """

    def call(self, outputs: Tensor) -> Tensor:
        return ops.softmax(outputs)

    def error(self, values: Tensor, expected: Tensor) -> Tensor:
        return ops.categorical_crossentropy(values, expected)[..., None] / values.shape[-1]

    def sample(self, expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        passed = expected.cumsum(-1)[..., :-1] <= rng.random((*expected.shape[:-1], 1))
        return passed.sum(-1, keepdims=True) == np.arange(expected.shape[-1])

    def check(self, values: np.ndarray, name: str) -> None:
        is_partial = np.isnan(values).any(-1) != np.isnan(values).all(-1)
        if (values < 0).any() or (abs(values.sum(-1) - 1) > 0.01).any() or is_partial.any():
            raise ValueError(
                f"`{name}` must be one-hot, or probabilities that sum to 1, for a categorical "
                "likelihood. Convert class numbers with keras.utils.to_categorical, and fill a row "
                "whose class is unknown with NaN."
            )


@keras.saving.register_keras_serializable(package="keras_zoo")
class Poisson(Likelihood):
    """Independent counts, such as of words or events. The decoder gives the log of their rates.

    The encoder reads log(1 + count), so pass the counts as they are.

    Examples
    --------
    >>> from keras_mvae import MVAE
    >>> mvae = MVAE({"words": 2_000, "sound": 20}, likelihoods={"words": Poisson()})
    """

    def call(self, outputs: Tensor) -> Tensor:
        return ops.exp(ops.clip(outputs, -_LARGEST_LOG_RATE, _LARGEST_LOG_RATE))

    def as_input(self, values: Tensor) -> Tensor:
        return ops.log1p(values)

    def error(self, values: Tensor, expected: Tensor) -> Tensor:
        return expected - values * ops.log(expected)

    def constant(self, values: Tensor) -> Tensor:
        return tf.math.lgamma(values + 1)

    def sample(self, expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.poisson(expected)

    def check(self, values: np.ndarray, name: str) -> None:
        if (wrong := (values < 0) | (values % 1 > 0)).any():
            raise ValueError(
                f"`{name}` must hold whole numbers from 0 up for a Poisson likelihood. Received: "
                f'{values[wrong][0]}. Pass the raw counts, or use "gaussian".'
            )


_BY_NAME = {kind.__name__.lower(): kind for kind in (Gaussian, Bernoulli, Categorical, Poisson)}


def new_likelihood(
    spec: str | Likelihood, modality: str, shape: tuple[int, ...], variational: bool
) -> Likelihood:
    """A built likelihood of one modality's own, from a name or from one to copy."""
    if not isinstance(spec, Likelihood):
        require_choice(spec, _BY_NAME, "likelihoods")
        spec = _BY_NAME[spec]()
    if not variational and spec.get_config().get("variance") != 0.5:
        raise ValueError("`likelihoods` needs `variational=True`. Leave one of the two out.")
    likelihood = type(spec).from_config(spec.get_config() | {"name": f"{modality}_likelihood"})
    likelihood.build((None, *shape))
    return likelihood
