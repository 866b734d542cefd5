"""The multimodal variational autoencoder."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from sklearn.utils import gen_batches

from keras_mvae.networks.inputs import check_modalities, is_missing, take_rows
from keras_mvae.networks.objective import TrainedAutoencoder
from keras_zoo_core.training.arguments import as_dataset
from keras_zoo_core.training.feeds import no_batch

# A unit is active when its mean varies this much over the data (Burda et al., 2016).
_ACTIVE_VARIANCE = 0.01
_ROWS_FOR_ACTIVITY = 1_000
_ROWS_PER_CALL = 4_096


class PosteriorCollapseWarning(UserWarning):
    """No latent unit depends on the input."""


@keras.saving.register_keras_serializable(package="keras_zoo")
class MVAE(TrainedAutoencoder):
    """One latent code for several modalities (Gôlo and Marcacini, 2023).

    Each modality is projected to a common width and merged; hidden layers lead to a
    `VAEBottleneck`, and their mirror image to one output for each modality. The loss is the
    reconstruction error plus `beta` times the KL divergence, both summed over dimensions.

    Inputs and outputs are dicts of arrays. A row that is NaN throughout a modality lacks it, and
    adds no error there. Without `modality_dropout` it enters as zeros, so centre it first.

    Parameters
    ----------
    modalities : dict of str to int or tuple
        Each modality's name, and its width or the shape of one row.
    hidden_dims : int or sequence of int, default=(384,)
    latent_dim : int, default=256
    fusion : str, default="average"
        A `MergeFusion` operator, or "product_of_experts". That gives each modality hidden layers
        and a Gaussian of its own, and multiplies the prior by those that a row has.
    beta : float, default=1.0
        1 is the paper's Eq. 4. A callback may set `model.beta`.
    activation : str, optional
        Of the projections and hidden layers. The paper's are linear.
    projection_dim : int, optional
        By default the widest modality's width. 0 leaves the projections out, which with one
        modality gives a plain VAE.
    variational : bool, default=True
        False gives the paper's autoencoder baselines: no noise, no KL term, and the error
        averaged over each modality's dimensions.
    seed : int, optional
        Seeds the weights, the noise and the order of the rows.
    likelihoods : str, Likelihood, or a dict of them by modality, default="gaussian"
        "gaussian", "bernoulli", "categorical", or `Gaussian(variance)`.
    modality_dropout : float, default=0.0
        The chance that training hides a modality of a row from the encoder, which must still
        reconstruct it. Every row keeps at least one. `impute` needs this to work well. With it,
        element-wise fusion skips a missing modality, and a categorical one's loss weight defaults
        to the number of values in the largest modality, divided by its own number of labels.
    encoders : dict of str to keras.Layer, optional
        Networks that a modality goes through first. Their output is flattened.
    decoders : dict of str to keras.Layer, optional
        Networks from the latent code to a modality's mean or logits, in place of the shared one.

    Examples
    --------
    >>> pixels = np.random.default_rng(0).random((100, 8, 8))
    >>> x = {"image": pixels, "label": np.eye(10)[np.arange(100) % 10]}
    >>> mvae = MVAE(
    ...     {"image": (8, 8), "label": 10},
    ...     likelihoods={"image": "bernoulli", "label": "categorical"},
    ...     modality_dropout=0.4,
    ... )
    >>> history = mvae.fit(x, epochs=1, verbose=0)
    >>> mvae.impute({"image": pixels})["label"].shape
    (100, 10)
    """

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 10,
        verbose: int | str = "auto",
        callbacks: Any = None,
        *arguments: Any,
        **options: Any,
    ) -> keras.callbacks.History:
        """As in Keras, on a dict of arrays or a batched `tf.data.Dataset` of such dicts.

        The targets are the inputs, except for modalities that a dict `y` gives. Any other `y`
        serves `class_weight` and the losses of a subclass. The history holds "loss",
        "reconstruction", "kl", "elbo" and "active_units". A model that ends with no active unit
        raises a `PosteriorCollapseWarning`.
        """
        x = as_dataset(x)
        sample = self._rows_for_activity(x)

        def log_active_units(epoch: int, logs: dict[str, float]) -> None:
            logs["active_units"] = int((self.encode(sample).var(0) > _ACTIVE_VARIANCE).sum())

        counter = keras.callbacks.LambdaCallback(on_epoch_end=log_active_units)
        callbacks = [counter, *getattr(callbacks, "callbacks", callbacks or ())]
        history = super().fit(x, y, batch_size, epochs, verbose, callbacks, *arguments, **options)
        if self.variational and history.history.get("active_units", [1])[-1] == 0:
            warnings.warn(
                "No latent unit varies with the input (posterior collapse). Lower `beta`, scale "
                "the inputs up or train longer.",
                PosteriorCollapseWarning,
                stacklevel=2,
            )
        return history

    def encode(self, x: Mapping[str, Any]) -> np.ndarray:
        """The latent mean: (rows, latent_dim)."""
        return self._infer(self.latent_mean, self._checked(x))

    def encode_with_errors(self, x: Mapping[str, Any]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The latent mean, and each modality's reconstruction error (0 where it is missing)."""
        return self._infer(self._mean_and_errors, self._checked(x))

    def sample(self, rows: int, *, noise: bool = True, seed: Any = None) -> dict[str, np.ndarray]:
        """Draw new rows from the model: a code from the prior, then each modality given that.

        With `noise=False`, return each code's expected values instead, such as grey pixels.
        """
        self._require_generative("sample", rows=rows)
        # Without a seed of its own, it follows `keras.utils.set_random_seed`.
        rng = np.random.default_rng(np.random.randint(2**31) if seed is None else seed)
        decoded = self._infer(self.decode, rng.standard_normal((rows, self.latent_dim), "float32"))
        if not noise:
            return decoded
        return {
            name: self.likelihoods[name].sample(decoded[name], rng).astype("float32")
            for name in self.names
        }

    def impute(self, x: Mapping[str, Any], samples: int = 32) -> dict[str, Any]:
        """Return `x` with its NaN rows, and any modality left out, filled with expected values.

        The expectation runs over `samples` codes from each row's posterior. They use the same
        noise for every row and call, so a row's result depends on that row alone.
        """
        if self.variational:
            self._require_generative("impute", samples=samples)
        arrays = self._checked(self._with_every_modality(x))
        noise = np.zeros((1, self.latent_dim), "float32")
        if self.variational and samples > 1:
            half = np.random.default_rng(0).standard_normal((-(-samples // 2), self.latent_dim))
            noise = np.concatenate([half, -half], dtype="float32")
        filled = {name: values.copy() for name, values in arrays.items()}
        gaps = np.flatnonzero(np.any([is_missing(values) for values in arrays.values()], axis=0))
        if len(gaps):
            mean, deviation = self._infer(self._posterior, take_rows(arrays, gaps))
            totals = dict.fromkeys(self.names, 0.0)
            for draw in noise:
                decoded = self._infer(self.decode, mean + deviation * draw)
                totals = {name: totals[name] + decoded[name] for name in self.names}
            for name, values in filled.items():
                missing = is_missing(values[gaps])
                values[gaps[missing]] = (np.asarray(totals[name]) / len(noise))[missing]
        return {**x, **filled}

    def log_likelihood(self, x: Mapping[str, Any], samples: int = 64, seed: Any = 0) -> np.ndarray:
        """Each row's log p(x) in nats, over the modalities that it has.

        This is the importance-weighted bound of Burda et al. (2016). With one sample it estimates
        the ELBO, and with more it rises towards the true value.
        """
        self._require_generative("log_likelihood", samples=samples)
        arrays, rng = self._checked(self._with_every_modality(x)), np.random.default_rng(seed)
        mean, deviation = self._infer(self._posterior, arrays)
        total = np.full(len(mean), -np.inf)
        for _ in range(samples):
            noise = rng.standard_normal(mean.shape, "float32")
            code = mean + deviation * noise
            prior_over_posterior = (0.5 * (noise**2 - code**2) + np.log(deviation)).sum(1)
            given_code = self._infer(self._log_probability_given, (arrays, code))
            total = np.logaddexp(total, given_code + prior_over_posterior)
        return total - math.log(samples)

    def _posterior(self, inputs: Mapping[str, Any]) -> tuple[Any, Any]:
        latent = self.infer_latent(inputs)
        if not self.variational:
            return latent.mean, ops.zeros_like(latent.mean)
        return latent.mean, ops.exp(0.5 * latent.log_variance)

    def _log_probability_given(self, inputs_and_code: tuple[Any, Any]) -> Any:
        inputs, code = inputs_and_code
        return self._log_probability(inputs, self._errors(inputs, self.decode(code)))

    def _mean_and_errors(self, inputs: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
        code = self.latent_mean(inputs)
        return code, self._errors(inputs, self.decode(code))

    def _infer(self, method: Callable[..., Any], arrays: Any) -> Any:
        """`method` on arrays of any length, traced once."""
        graphs = self._scratch.graphs
        if method.__name__ not in graphs:
            spec = tf.nest.map_structure(lambda a: tf.TensorSpec((None, *a.shape[1:])), arrays)
            graph = tf.function(lambda inputs: method(inputs), autograph=False)
            graphs[method.__name__] = graph.get_concrete_function(spec)
        parts = [
            graphs[method.__name__](tf.nest.map_structure(lambda a, rows=rows: a[rows], arrays))
            for rows in gen_batches(len(tf.nest.flatten(arrays)[0]), _ROWS_PER_CALL)
        ]
        return tf.nest.map_structure(lambda *pieces: np.concatenate(pieces), *parts)

    def _rows_for_activity(self, x: Any) -> dict[str, np.ndarray]:
        if not isinstance(x, tf.data.Dataset):
            x = check_modalities(x, self.shapes, "x")
            stride = math.ceil(len(x[self.names[0]]) / _ROWS_FOR_ACTIVITY)
            return take_rows(x, slice(None, None, stride))
        for batch in x.unbatch().batch(_ROWS_FOR_ACTIVITY).take(1):
            return self._checked(batch[0] if isinstance(batch, tuple) else batch)
        raise no_batch("x")

    def _with_every_modality(self, x: Any) -> Any:
        if not isinstance(x, Mapping) or not x.keys() & self.names:
            return x
        rows = len(x[next(name for name in self.names if name in x)])
        absent = {name: shape for name, shape in self.shapes.items() if name not in x}
        if absent and (unknown := [name for name in x if name not in self.names]):
            raise ValueError(f"`x` lacks {list(absent)} but has {unknown}. Check the spelling.")
        return {**x, **{name: np.full((rows, *shape), np.nan) for name, shape in absent.items()}}

    def _require_generative(self, method: str, **counts: int) -> None:
        if not self.variational:
            raise ValueError(f"`{method}` needs a model made with `variational=True`.")
        for name, value in counts.items():
            if value < 1:
                raise ValueError(f"`{name}` must be at least 1. Received: {value}.")

    def export_inputs(self) -> dict[str, tf.TensorSpec]:
        return {name: tf.TensorSpec((None, *shape)) for name, shape in self.shapes.items()}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Files that do not say whether their optimizer was built always had a built one.
        super().compile_from_config({"optimizer_built": True, **config})
