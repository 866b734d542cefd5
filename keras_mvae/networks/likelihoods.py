"""How a modality is distributed around what the decoder gives for it."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_zoo_core.checks import require_choice

# Keeps a column that never varies from taking the likelihood to infinity.
_LEAST_VARIANCE = 1e-4


class Likelihood(keras.layers.Layer):
    """Maps a decoder's output to the expected value, and scores data against that.

    It always computes in float32. Subclass it to add a distribution of your own.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def error(self, values: Any, expected: Any) -> Any:
        """Each row's negative log-likelihood, less `constant`."""
        raise NotImplementedError

    def constant(self, size: int) -> float:
        """The part of the negative log-likelihood of `size` values that training cannot change."""
        return 0.0

    def sample(self, expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def check(self, values: np.ndarray, name: str) -> None:
        """Refuse values that the distribution cannot give. NaN marks a missing row."""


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

    def build(self, input_shape: Any) -> None:
        if self.is_learned:
            start = keras.initializers.Constant(math.log(0.5))
            self.log_variance = self.add_weight(input_shape[-1:], start, name="log_variance")

    @property
    def variance(self) -> Any:
        return ops.exp(self.log_variance) + _LEAST_VARIANCE if self.is_learned else self._given

    def call(self, outputs: Any) -> Any:
        return outputs

    def error(self, values: Any, expected: Any) -> Any:
        squares, variance = ops.square(values - expected), self.variance
        if self.is_learned:
            return 0.5 * sum_rows(squares / variance + ops.log(variance))
        return sum_rows(squares) / (2 * variance)

    def constant(self, size: int) -> float:
        return 0.5 * size * math.log(2 * math.pi * (1 if self.is_learned else self.variance))

    def sample(self, expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(expected, np.sqrt(self.variance))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "variance": self._given}


@keras.saving.register_keras_serializable(package="keras_zoo")
class Bernoulli(Likelihood):
    """Independent values from 0 to 1, such as tags or pixels. The decoder gives logits.

    Examples
    --------
    >>> from keras_mvae import MVAE
    >>> mvae = MVAE({"image": (8, 8)}, likelihoods=Bernoulli())  # or "bernoulli"
    """

    def call(self, outputs: Any) -> Any:
        return ops.sigmoid(outputs)

    def error(self, values: Any, expected: Any) -> Any:
        return sum_rows(ops.binary_crossentropy(values, expected))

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

    def call(self, outputs: Any) -> Any:
        return ops.softmax(outputs)

    def error(self, values: Any, expected: Any) -> Any:
        return sum_rows(ops.categorical_crossentropy(values, expected))

    def sample(self, expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        passed = expected.cumsum(-1)[..., :-1] <= rng.random((*expected.shape[:-1], 1))
        return passed.sum(-1, keepdims=True) == np.arange(expected.shape[-1])

    def check(self, values: np.ndarray, name: str) -> None:
        if (values < 0).any() or (abs(values.sum(-1) - 1) > 0.01).any():
            raise ValueError(
                f"`{name}` must be one-hot, or probabilities that sum to 1, for a categorical "
                "likelihood. Convert class numbers with keras.utils.to_categorical, and fill a row "
                "whose class is unknown with NaN."
            )


_BY_NAME = {"gaussian": Gaussian, "bernoulli": Bernoulli, "categorical": Categorical}


def new_likelihood(spec: str | Likelihood, name: str) -> Likelihood:
    """A likelihood of one modality's own, from a name or from one to copy."""
    if isinstance(spec, Likelihood):
        return type(spec).from_config(spec.get_config() | {"name": name})
    require_choice(spec, _BY_NAME, "likelihoods")
    return _BY_NAME[spec](name=name)


def sum_rows(values: Any) -> Any:
    """The sum over every axis but the first."""
    return ops.sum(values, axis=tuple(range(1, values.ndim))) if values.ndim > 1 else values
