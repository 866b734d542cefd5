"""The multimodal variational autoencoder."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from sklearn.utils import gen_batches

from keras_mvae.networks.bottleneck import VAEBottleneck
from keras_mvae.networks.inputs import check_modalities, take_rows
from keras_zoo_core.fusion import MergeFusion
from keras_zoo_core.training import Trainer

# A unit is active when its mean varies this much over the data (Burda et al., 2016).
_ACTIVE_VARIANCE = 0.01
_ROWS_FOR_ACTIVITY = 1_000
_ROWS_PER_CALL = 4_096


class PosteriorCollapseWarning(UserWarning):
    """No latent unit depends on the input."""


@keras.saving.register_keras_serializable(package="keras_zoo")
class MVAE(keras.Model):
    """One latent code for several modalities (Gôlo and Marcacini, 2023).

    Each modality is projected to a common width and merged; hidden layers lead to a
    `VAEBottleneck`, and their mirror image to one linear output for each modality. The loss is
    the squared error plus `beta` times the KL divergence, both summed over dimensions.

    Inputs and outputs are dicts of (rows, width) arrays. A row that is NaN throughout a modality
    lacks it: it enters as zeros and adds no error there. Centre such a modality first.

    Parameters
    ----------
    modalities : dict of str to int
        Each modality's name and width.
    hidden_dims : sequence of int, default=(384,)
    latent_dim : int, default=256
    fusion : str, default="average"
        A `MergeFusion` operator.
    beta : float, default=1.0
        1 is the paper's Eq. 4.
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
    """

    def __init__(
        self,
        modalities: Mapping[str, int],
        hidden_dims: Sequence[int] = (384,),
        latent_dim: int = 256,
        fusion: str = "average",
        beta: float = 1.0,
        activation: str | None = None,
        projection_dim: int | None = None,
        variational: bool = True,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not isinstance(modalities, Mapping) or min(modalities.values(), default=0) < 1:
            raise ValueError(
                f"`modalities` must map each name to its width. Received: {modalities!r}. "
                'Pass, for example, {"text": 384, "density": 4}.'
            )
        self.names = tuple(modalities)
        self.widths = tuple(int(width) for width in modalities.values())
        self.hidden_dims = tuple(hidden_dims)
        self.latent_dim = latent_dim
        self.beta = beta
        self.activation = activation
        self.projection_dim = projection_dim
        self.variational = variational
        self.seed = seed
        seeds = count(seed or 0)

        def dense(units: int, activation: str | None = activation) -> keras.layers.Dense:
            initializer = keras.initializers.GlorotUniform(None if seed is None else next(seeds))
            return keras.layers.Dense(units, activation, kernel_initializer=initializer)

        width = max(self.widths) if projection_dim is None else projection_dim
        self.projections = [dense(width) if width else keras.layers.Identity() for _ in self.names]
        self.fusion = MergeFusion(fusion)
        self.encoder_layers = [dense(units) for units in hidden_dims]
        self.decoder_layers = [dense(units) for units in reversed(hidden_dims)]
        self.output_layers = [dense(units, None) for units in self.widths]
        self.bottleneck = (
            VAEBottleneck(latent_dim, beta, None if seed is None else next(seeds))
            if variational
            else dense(latent_dim, None)
        )
        self._build_layers()
        self._trainer: Trainer | None = None
        self._graphs: dict[str, Callable[..., Any]] = {}

    def _build_layers(self) -> None:
        def chain(layers: Sequence[keras.layers.Layer], shape: Any) -> Any:
            for layer in layers:
                layer.build(shape)
                shape = layer.compute_output_shape(shape)
            return shape

        pairs = zip(self.projections, self.widths, strict=True)
        shapes = [chain([layer], (None, width)) for layer, width in pairs]
        trunk = [self.fusion, *self.encoder_layers, self.bottleneck, *self.decoder_layers]
        decoded = chain(trunk, shapes)
        for layer in self.output_layers:
            layer.build(decoded)
        self.built = True

    @property
    def modalities(self) -> dict[str, int]:
        return dict(zip(self.names, self.widths, strict=True))

    @property
    def _signature(self) -> dict[str, tf.TensorSpec]:
        return {name: tf.TensorSpec((None, width)) for name, width in self.modalities.items()}

    def _hidden(self, inputs: Mapping[str, Any]) -> Any:
        pairs = zip(self.projections, self.names, strict=True)
        hidden = self.fusion([layer(_zero_missing(inputs[name])) for layer, name in pairs])
        for layer in self.encoder_layers:
            hidden = layer(hidden)
        return hidden

    def latent_mean(self, inputs: Mapping[str, Any]) -> Any:
        """`encode` on tensors, for use inside a loss of your own."""
        return self._code_and_kl(inputs, training=False)[0]

    def decode(self, code: Any) -> dict[str, Any]:
        """Each modality's reconstruction from a latent code."""
        for layer in self.decoder_layers:
            code = layer(code)
        outputs = zip(self.names, self.output_layers, strict=True)
        return {name: layer(code) for name, layer in outputs}

    def call(self, inputs: Mapping[str, Any], training: bool | None = False) -> dict[str, Any]:
        return self.decode(self.bottleneck(self._hidden(inputs), training=training))

    def _code_and_kl(self, inputs: Mapping[str, Any], training: bool) -> tuple[Any, Any]:
        hidden = self._hidden(inputs)
        if self.variational:
            return self.bottleneck.draw(hidden, training)
        return self.bottleneck(hidden), ops.zeros_like(hidden[:, 0])

    def _errors(self, inputs: Mapping[str, Any], code: Any) -> dict[str, Any]:
        reduce = ops.sum if self.variational else ops.mean
        return {
            name: reduce(ops.square(_zero_missing(inputs[name] - output)), axis=-1)
            for name, output in self.decode(code).items()
        }

    def row_losses(self, inputs: Mapping[str, Any], training: bool = False) -> dict[str, Any]:
        """Each row's "loss", with its parts "reconstruction" and "kl"."""
        code, kl = self._code_and_kl(inputs, training)
        reconstruction = sum(self._errors(inputs, code).values())
        return {"loss": reconstruction + self.beta * kl, "reconstruction": reconstruction, "kl": kl}

    def compile(self, optimizer: Any = "adam") -> None:
        """Choose the optimizer. The loss is the model's own."""
        super().compile(optimizer=optimizer, jit_compile=False)
        self._trainer = None

    @property
    def trainer(self) -> Trainer:
        """The training loop, which keeps its trace from one `fit` to the next."""
        if not self.compiled:
            self.compile()
        variables = self.trainable_variables
        if self._trainer is None or list(map(id, self._trainer.variables)) != list(
            map(id, variables)
        ):
            self._trainer = Trainer(
                self.row_losses, variables, optimizer=self.optimizer, model=self
            )
        return self._trainer

    def _checked(self, x: Any, name: str) -> Any:
        if x is None or isinstance(x, tf.data.Dataset):
            return x
        return check_modalities(x, self.modalities, name)

    def fit(
        self,
        x: Any,
        *,
        epochs: int = 10,
        validation_data: Any = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        verbose: int = 1,
        **fit_arguments: Any,
    ) -> keras.callbacks.History:
        """Train on a dict of arrays, or a batched `tf.data.Dataset` of such dicts.

        Other arguments (`batch_size`, `sample_weight`, `shuffle`) go to `Trainer.fit`. The history
        holds "loss", "reconstruction", "kl" and "active_units"; a model that ends with no active
        unit raises a `PosteriorCollapseWarning`.
        """
        x = self._checked(x, "x")
        validation_data = self._checked(validation_data, "validation_data")
        if isinstance(x, tf.data.Dataset):
            first_rows = next(x.unbatch().batch(_ROWS_FOR_ACTIVITY).as_numpy_iterator())
            sample = self._checked(first_rows, "x")
        else:
            stride = -(-len(x[self.names[0]]) // _ROWS_FOR_ACTIVITY)
            sample = take_rows(x, slice(None, None, stride))

        def log_active_units(epoch: int, logs: dict[str, float]) -> None:
            logs["active_units"] = int((self.encode(sample).var(0) > _ACTIVE_VARIANCE).sum())

        history = self.trainer.fit(
            x,
            epochs=epochs,
            validation_data=validation_data,
            callbacks=[
                keras.callbacks.LambdaCallback(on_epoch_end=log_active_units),
                *(callbacks or ()),
            ],
            verbose=verbose,
            **{"seed": self.seed, **fit_arguments},
        )
        if self.variational and history.history.get("active_units", [1])[-1] == 0:
            warnings.warn(
                "No latent unit varies with the input (posterior collapse). Lower `beta`, scale "
                "the inputs up or train longer.",
                PosteriorCollapseWarning,
                stacklevel=2,
            )
        return history

    def evaluate(self, x: Any, **arguments: Any) -> dict[str, float]:
        """The mean "loss", "reconstruction" and "kl" on `x`, without noise."""
        return self.trainer.evaluate(self._checked(x, "x"), **arguments)

    def _mean_and_errors(self, inputs: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
        code = self.latent_mean(inputs)
        return code, self._errors(inputs, code)

    def _infer(self, method: Callable[..., Any], x: Mapping[str, Any]) -> Any:
        """`method` on arrays of any length, traced once."""
        x = check_modalities(x, self.modalities, "x")
        if method.__name__ not in self._graphs:
            graph = tf.function(lambda inputs: method(inputs), autograph=False)
            self._graphs[method.__name__] = graph.get_concrete_function(self._signature)
        batches = gen_batches(len(x[self.names[0]]), _ROWS_PER_CALL)
        parts = [self._graphs[method.__name__](take_rows(x, rows)) for rows in batches]
        return tf.nest.map_structure(lambda *arrays: np.concatenate(arrays), *parts)

    def encode_with_errors(self, x: Mapping[str, Any]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The latent mean, and each modality's reconstruction error (0 where it is missing)."""
        return self._infer(self._mean_and_errors, x)

    def encode(self, x: Mapping[str, Any]) -> np.ndarray:
        """The latent mean: (rows, latent_dim)."""
        return self._infer(self.latent_mean, x)

    def export(self, filepath: Any, *arguments: Any, **options: Any) -> None:
        options.setdefault("input_signature", [self._signature])
        super().export(filepath, *arguments, **options)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "modalities": self.modalities,
            "hidden_dims": self.hidden_dims,
            "latent_dim": self.latent_dim,
            "fusion": self.fusion.operator,
            "beta": self.beta,
            "activation": self.activation,
            "projection_dim": self.projection_dim,
            "variational": self.variational,
            "seed": self.seed,
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(keras.saving.deserialize_keras_object(config["optimizer"]))
        self.optimizer.build(self.trainable_variables)


def _zero_missing(values: Any) -> Any:
    return ops.where(ops.isnan(values), ops.zeros_like(values), values)
