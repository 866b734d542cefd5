"""The multimodal variational autoencoder."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, Literal, Self, TypeAlias, overload

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike
from sklearn.utils import gen_batches

from keras_mvae.networks.bottleneck import EXPERT_FUSIONS, Experts, VAEBottleneck
from keras_mvae.networks.inputs import (
    ModalityDropout,
    Observed,
    check_modalities,
    kept_or_zero,
    observed,
)
from keras_mvae.networks.likelihoods import Categorical, Likelihood, new_likelihood
from keras_mvae.networks.posteriors import Latent, Mixture, Normal
from keras_zoo_core.checks import require_choice
from keras_zoo_core.layers.fusion import OPERATORS, MergeFusion
from keras_zoo_core.layers.masks import with_mask
from keras_zoo_core.layers.migrations import upgraded_mvae_compilation
from keras_zoo_core.tensors import Config, Nest, Shape, Tensor
from keras_zoo_core.training.arguments import (
    Batch,
    Data,
    Inputs,
    as_dataset,
    require_counts,
    take_rows,
)
from keras_zoo_core.training.feed import Feed
from keras_zoo_core.training.model import LoopModel, OptimizerLike

Arrays: TypeAlias = dict[str, np.ndarray]
Tensors: TypeAlias = dict[str, Tensor]
Loss: TypeAlias = str | Callable[[Tensor, Tensor], Tensor]

# A unit is active when its mean varies this much over the data (Burda et al., 2016).
_ACTIVE_VARIANCE = 0.01
_ROWS_FOR_ACTIVITY = 1_000
_ROWS_PER_CALL = 4_096
_LAYER_ARGUMENTS = ("likelihoods", "encoders", "decoders")


class PosteriorCollapseWarning(UserWarning):
    """No latent unit depends on the input."""


@dataclass
class _Untracked:
    """A plain object, so that Keras neither tracks nor saves what it holds."""

    latent: Latent | None = None
    kl_loss: Tensor | None = None
    logged: Tensors = field(default_factory=dict)
    losses: dict[str, Loss] = field(default_factory=dict)
    loss_weights: dict[str, float] = field(default_factory=dict)
    traces: dict[str, Callable[..., Nest]] = field(default_factory=dict)


@keras.saving.register_keras_serializable(package="keras_zoo")
class MVAE(LoopModel):
    """One latent code for several modalities (Gôlo and Marcacini, 2023).

    Each modality is projected to a common width and merged; hidden layers lead to a
    `VAEBottleneck`, and their mirror image to one output for each modality. The loss is the
    reconstruction error plus `beta` times the KL divergence, both summed over dimensions.

    Inputs and outputs are dicts of arrays. NaN marks a missing cell, which adds no error. A row
    that is NaN throughout a modality lacks it.

    Parameters
    ----------
    modalities : dict of str to int or tuple
        Each modality's name, and its width or the shape of one row.
    hidden_dims : int or sequence of int, default=(384,)
    latent_dim : int, default=256
    fusion : str, default="average"
        A `MergeFusion` operator, or a way to join experts, for which each modality gets hidden
        layers and a Gaussian of its own. "product_of_experts" multiplies the prior by the experts
        that a row has (Wu and Goodman, 2018). "mixture_of_experts" mixes them (Shi et al., 2019).
        "mixture_of_products_of_experts" mixes the products of all their subsets (MoPoE; Sutter et
        al., 2021), and takes at most 8 modalities.
    beta : float, default=1.0
        1 is the paper's Eq. 4. A callback may set `model.beta`.
    activation : str or callable, optional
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
        "gaussian", "bernoulli", "categorical", "poisson", or `Gaussian(variance)`.
    modality_dropout : float, default=0.0
        The chance that training hides a modality of a row from the encoder, which must still
        reconstruct it. Every row keeps at least one. With it, element-wise fusion skips a missing
        modality, which is otherwise read as zeros. `impute` needs either this or a mixture to fill
        whole modalities well. With either, a categorical modality's loss weight defaults to the
        number of values in the largest modality, divided by its own number of labels.
    fill_steps : int, default=10
        A modality's single missing cells start as 0, and are replaced by their reconstruction this
        many times before the row is encoded. 0 saves a little time where no row has any.
    encoders : dict of str to keras.Layer, optional
        Networks that a modality goes through first. Their output is flattened.
    decoders : dict of str to keras.Layer, optional
        Networks from the latent code to a modality's mean, logits or log-rates, in place of the
        shared one.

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

    def __init__(
        self,
        modalities: Mapping[str, int | Sequence[int]],
        hidden_dims: int | Sequence[int] = (384,),
        latent_dim: int = 256,
        fusion: str = "average",
        beta: float = 1.0,
        activation: str | Callable[[Tensor], Tensor] | None = None,
        projection_dim: int | None = None,
        variational: bool = True,
        seed: int | None = None,
        *,
        likelihoods: str | Likelihood | Mapping[str, str | Likelihood] | None = None,
        modality_dropout: float = 0.0,
        fill_steps: int = 10,
        encoders: Mapping[str, keras.Layer] | None = None,
        decoders: Mapping[str, keras.Layer] | None = None,
        **kwargs: Any,
    ) -> None:
        # Inputs are targets too, and may be token numbers, so they keep their precision.
        super().__init__(seed, **kwargs | {"autocast": False})
        if not isinstance(modalities, Mapping) or not modalities:
            raise ValueError(
                f"`modalities` must map each name to its width or shape. Received: {modalities!r}. "
                'Pass, for example, {"text": 384, "image": (8, 8)}.'
            )
        self.names = tuple(modalities)
        self._shapes = tuple(_as_sizes(modalities[n], f"modalities[{n!r}]") for n in self.names)
        self.hidden_dims = _as_sizes(hidden_dims, "hidden_dims")
        (self.latent_dim,) = _as_sizes([latent_dim], "latent_dim")
        self.activation = activation
        self.projection_dim = projection_dim
        self.variational = variational
        self.modality_dropout = modality_dropout
        self.fill_steps = fill_steps
        self._fusion = fusion
        self._check_settings(beta)
        self._untracked, self._seeds = _Untracked(), count(seed or 0)

        # Saved weights depend on the order in which the layers are made, and on these attributes.
        self.encoders = self._by_modality(encoders, "encoders")
        width = self._make_encoder()
        self._make_decoder(self._by_modality(decoders, "decoders"))
        self.bottleneck = self._make_bottleneck(width, beta)
        kinds = self._by_modality(likelihoods, "likelihoods")
        self.likelihoods = {
            name: new_likelihood(kinds.get(name, "gaussian"), name, shape, variational)
            for name, shape in self.shapes.items()
        }
        self.dropout = (
            ModalityDropout(modality_dropout, self._next_seed(1), name="dropout_of_modalities")
            if modality_dropout
            else None
        )
        logged = ("reconstruction", "kl", "elbo") if variational else ("reconstruction", "kl")
        self.trackers = [keras.metrics.Mean(name=name) for name in logged]
        del self._seeds
        self.built = True

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of one row of each modality."""
        return dict(zip(self.names, self._shapes, strict=True))

    @property
    def modalities(self) -> dict[str, int | tuple[int, ...]]:
        """Each modality's width or shape, as the constructor takes them."""
        return {name: shape if shape[1:] else shape[0] for name, shape in self.shapes.items()}

    @property
    def beta(self) -> float:
        """The weight of the KL term. A change takes effect in the next step."""
        return self.bottleneck.beta if self.variational else 0.0

    @beta.setter
    def beta(self, value: float) -> None:
        if not self.variational:
            raise ValueError("`beta` weighs the KL term, which needs `variational=True`.")
        self.bottleneck.beta = value

    @property
    def latent(self) -> Latent:
        """The `mean`, `log_variance`, `code` and `kl` of the last call, for use in a loss."""
        if self._untracked.latent is None:
            raise ValueError("The model has no latent code yet. Its `call` must run MVAE.call.")
        return self._untracked.latent

    # Using the model

    @overload
    def encode(
        self, x: Mapping[str, ArrayLike], return_variance: Literal[False] = False
    ) -> np.ndarray: ...
    @overload
    def encode(
        self, x: Mapping[str, ArrayLike], return_variance: Literal[True]
    ) -> tuple[np.ndarray, np.ndarray]: ...

    def encode(
        self, x: Mapping[str, ArrayLike], return_variance: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The mean of each row's posterior, (rows, latent_dim), and optionally its variance.

        `x` may leave modalities out. For a mixture, both are those of the whole mixture.
        """
        mean, variance = self._run(self._moments, self._checked(x, may_lack=True))
        return (mean, variance) if return_variance else mean

    def encode_with_errors(self, x: Mapping[str, ArrayLike]) -> tuple[np.ndarray, Arrays]:
        """The latent mean, and each modality's reconstruction error (0 where it is missing)."""
        return self._run(self._mean_and_errors, self._checked(x, may_lack=True))

    def sample(self, rows: int, *, noise: bool = True, seed: int | None = None) -> Arrays:
        """Draw new rows from the model: a code from the prior, then each modality given that.

        With `noise=False`, return each code's expected values instead, such as grey pixels.
        Without a `seed`, it follows `keras.utils.set_random_seed`.
        """
        self._require_generative("sample", rows=rows)
        rng = np.random.default_rng(np.random.randint(2**31) if seed is None else seed)
        decoded = self._run(self.decode, rng.standard_normal((rows, self.latent_dim), "float32"))
        if not noise:
            return decoded
        return {
            name: self.likelihoods[name].sample(decoded[name], rng).astype("float32")
            for name in self.names
        }

    def impute(self, x: Mapping[str, ArrayLike], samples: int = 32) -> Arrays:
        """Return `x` with its NaN cells, and any modality left out, filled with expected values.

        The expectation runs over `samples` codes from each row's posterior, or from each of its
        components. They use the same noise for every row and call, so a row's result depends on
        that row alone.
        """
        require_counts(1, samples=samples)
        filled = {name: array.copy() for name, array in self._checked(x, may_lack=True).items()}
        noise = np.zeros((1, self.latent_dim), "float32")
        if self.variational and samples > 1:
            half = np.random.default_rng(0).standard_normal((-(-samples // 2), self.latent_dim))
            noise = np.concatenate([half, -half], dtype="float32")
        gaps = np.any([np.isnan(a).reshape(len(a), -1).any(1) for a in filled.values()], axis=0)
        if gaps.any():
            expected = self._expected_values(take_rows(filled, gaps), noise)
            for name, values in filled.items():
                values[gaps] = np.where(np.isnan(values[gaps]), expected[name], values[gaps])
        return {**x, **filled}  # type: ignore[dict-item]  # other entries pass through

    def log_likelihood(
        self, x: Mapping[str, ArrayLike], samples: int = 64, seed: int | None = 0
    ) -> np.ndarray:
        """Each row's log p(x) in nats, over the cells that it has. `x` may leave modalities out.

        This is the importance-weighted bound of Burda et al. (2016). With one sample it estimates
        the ELBO, and with more it rises towards the true value.
        """
        self._require_generative("log_likelihood", samples=samples)
        seeds = np.random.default_rng(seed).integers(2**31, size=(samples, 2), dtype="int32")
        return self._run(self._log_likelihood, self._checked(x, may_lack=True), seeds)

    # Passes through the layers, on tensors

    def call(self, inputs: Tensors, training: bool | None = False) -> Tensors:
        """Each modality's reconstruction."""
        latent = self._untracked.latent = self.infer_latent(inputs, training)
        if self.variational:
            # For a model that has this one inside it. `compute_loss` weighs each row's own term.
            self._untracked.kl_loss = self.bottleneck.kl_weight * tf.reduce_mean(latent.kl)
            self.add_loss(self._untracked.kl_loss)
        return self.decode(latent.code, training)

    def infer_latent(self, inputs: Tensors, training: bool | None = False) -> Latent:
        """The posterior and a code, for use inside a loss of your own."""
        values, known = {}, {}
        for name in self.names:
            values[name], known[name] = observed(inputs[name])
        present = tf.stack([tf.reduce_any(_flat(cells), 1) for cells in known.values()], axis=1)
        if self.dropout and training:
            present = self.dropout(present, training=True)
        if self.fill_steps:
            values = self._with_cells_filled(values, known, present)
        return self._encode_present(values, present, training)

    def _with_cells_filled(self, values: Tensors, known: Tensors, present: Tensor) -> Tensors:
        """For a linear Gaussian model this is EM, and tends to the cells' conditional mean."""

        def filled_with(guesses: Tensors) -> Tensors:
            return {n: tf.where(known[n], values[n], tf.stop_gradient(guesses[n])) for n in values}

        def improve(guesses: Tensors) -> list[Tensors]:
            with keras.StatelessScope():  # so that these passes add no losses
                return [
                    self.decode(self._encode_present(filled_with(guesses), present, False).mean)
                ]

        is_whole = tf.stack([tf.reduce_all(_flat(cells), 1) for cells in known.values()], axis=1)
        has_gaps = tf.reduce_any(present & ~is_whole)
        (guesses,) = tf.while_loop(
            lambda _: has_gaps, improve, [values], maximum_iterations=self.fill_steps
        )
        return filled_with(guesses)

    def _encode_present(self, values: Tensors, present: Tensor, training: bool | None) -> Latent:
        features, kept = [], tf.unstack(present, axis=1)
        for name, is_kept in zip(self.names, kept, strict=True):
            part = self.likelihoods[name].as_input(kept_or_zero(is_kept, values[name]))
            if name in self.encoders:
                part = self.encoders[name](part, training=training)
            features.append(_flat(part))
        if isinstance(self.bottleneck, Experts):
            moments = [expert(part) for expert, part in zip(self.experts, features, strict=True)]
            return self.bottleneck.draw((tf.stack(moments, axis=1), present), training)
        projected = [layer(part) for layer, part in zip(self.projections, features, strict=True)]
        # Linear layers could not tell a hidden modality from one that is all zeros.
        hidden = self.fusion.call(projected, mask=kept if self.dropout else None)
        for layer in self.encoder_layers:
            hidden = layer(hidden)
        if self.variational:
            return self.bottleneck.draw(hidden, training)
        code = tf.cast(self.bottleneck(hidden), "float32")
        return Latent(Normal(code, tf.fill(tf.shape(code), -np.inf)), code, kl=0 * code[:, 0])

    def decode(self, code: Tensor, training: bool | None = False) -> Tensors:
        """Each modality's expected value, given a latent code."""
        hidden = code
        for layer in self.decoder_layers:
            hidden = layer(hidden)
        shared, expected = iter(self.output_layers), {}
        for name, shape in self.shapes.items():
            own = self.decoders.get(name)
            outputs = next(shared)(hidden) if own is None else own(code, training=training)
            if tuple(outputs.shape[1:]) != shape:
                outputs = tf.reshape(outputs, (-1, *shape))
            expected[name] = self.likelihoods[name](outputs)
        return expected

    def compute_output_shape(self, input_shape: Mapping[str, Shape]) -> dict[str, Shape]:
        return {name: tuple(input_shape[name]) for name in self.names}

    # Training

    def compile(
        self,
        optimizer: OptimizerLike = "adam",
        loss: Loss | Sequence[Loss] | Mapping[str, Loss] | None = None,
        loss_weights: float | Sequence[float] | Mapping[str, float] | None = None,
        *arguments: Any,
        **options: Any,
    ) -> None:
        """As in Keras, with the modalities as the outputs. `fit` calls it if you have not.

        `loss_weights` multiplies their reconstruction errors. A `loss` is optional: it replaces
        the error that the likelihood gives.
        """
        self._untracked.losses = self._by_modality(loss, "loss")
        self._untracked.loss_weights = self._by_modality(loss_weights, "loss_weights")
        super().compile(optimizer, loss, loss_weights, *arguments, **options)

    def fit(
        self,
        x: Inputs,
        y: Nest | None = None,
        batch_size: int | None = None,
        epochs: int = 10,
        verbose: int | str = "auto",
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        *arguments: Any,
        **options: Any,
    ) -> keras.callbacks.History:
        """As in Keras, on a dict of arrays or a batched `tf.data.Dataset` of such dicts.

        The targets are the inputs, except for modalities that a dict `y` gives. Any other `y`
        serves `class_weight` and the losses of a subclass.

        Returns
        -------
        History
            "loss" and its terms "reconstruction" and "kl"; "elbo", in nats a row, with all
            constants and without `beta` or loss weights; and "active_units", the number of latent
            dimensions that vary with the input. None at the end gives a `PosteriorCollapseWarning`.
        """
        x = as_dataset(x)
        sample = self._rows_for_activity(x)

        def log_active_units(epoch: int, logs: dict[str, float]) -> None:
            means, _ = self._run(self._moments, sample)
            logs["active_units"] = int((means.var(0) > _ACTIVE_VARIANCE).sum())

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

    def compute_row_losses(
        self, x: Tensors, y: Nest | None, y_pred: Tensors, training: bool
    ) -> Tensor:
        """Each row's loss, before sample weights. A subclass can add terms that use `latent`."""
        targets, latent, untracked = self._targets(x, y), self.latent, self._untracked
        errors = self._errors(targets, y_pred)
        own = {n: _row_loss(loss, targets[n], y_pred[n]) for n, loss in untracked.losses.items()}
        weights = self._label_weights() | untracked.loss_weights
        reconstruction = sum(weights.get(name, 1.0) * term for name, term in (errors | own).items())
        untracked.logged = {"reconstruction": reconstruction, "kl": latent.kl}
        if not self.variational:
            return reconstruction
        if not training:
            # Seeded by the batch itself, so that evaluating never changes how training goes.
            seed = tf.stack([tf.bitcast(tf.reduce_sum(latent.mean), tf.int32), 0])
            errors = self._errors(targets, self.decode(latent.posterior.sample(seed)))
        untracked.logged["elbo"] = -sum(errors.values()) - self._constants(targets) - latent.kl
        return reconstruction + self.bottleneck.kl_weight * latent.kl

    def compute_loss(
        self,
        x: Tensors,
        y: Nest | None,
        y_pred: Tensors,
        sample_weight: Tensor | None = None,
        training: bool = True,
    ) -> Tensor:
        """The weighted mean of `compute_row_losses`, plus regularisers and added losses."""
        losses = self.compute_row_losses(x, y, y_pred, training)
        if sample_weight is not None:
            sample_weight = tf.reshape(tf.cast(sample_weight, "float32"), tf.shape(losses))
            losses *= sample_weight
        for tracker in self.trackers:
            if tracker.name in self._untracked.logged:
                tracker.update_state(self._untracked.logged[tracker.name], sample_weight)
        others = [loss for loss in self.losses if loss is not self._untracked.kl_loss]
        total = tf.reduce_mean(losses) + sum(tf.reduce_sum(tf.cast(o, "float32")) for o in others)
        return total / tf.distribute.get_strategy().num_replicas_in_sync

    def compute_metrics(
        self, x: Tensors, y: Nest | None, y_pred: Tensors, sample_weight: Tensor | None = None
    ) -> Tensors:
        """Compiled metrics compare each modality with its reconstruction, where it has no gap."""
        if len(self.metrics) == len(self.trackers) + 1:
            return self.get_metrics_result()
        targets, masked = {}, {}
        for name, (values, is_known) in self._targets(x, y).items():
            targets[name] = values
            masked[name] = with_mask(y_pred[name], tf.reduce_all(is_known, -1))
        return super().compute_metrics(x, targets, masked, sample_weight)

    # Saving

    def get_config(self) -> Config:
        serialize = keras.saving.serialize_keras_object
        plain = ("modalities", "hidden_dims", "latent_dim", "beta", "projection_dim", "variational")
        return {
            **keras.layers.Layer.get_config(self),
            **{
                name: getattr(self, name)
                for name in (*plain, "seed", "modality_dropout", "fill_steps")
            },
            **{name: serialize(dict(getattr(self, name))) for name in _LAYER_ARGUMENTS},
            "fusion": self._fusion,
            "activation": serialize(self.activation),
        }

    @classmethod
    def from_config(cls, config: Config) -> Self:
        keys = config.keys() & {"activation", "modalities", *_LAYER_ARGUMENTS}
        return cls(**config | {k: keras.saving.deserialize_keras_object(config[k]) for k in keys})

    def compile_from_config(self, config: Config) -> None:
        super().compile_from_config(upgraded_mvae_compilation(config))

    def _input_specs(self) -> Nest:
        return {name: tf.TensorSpec((None, *shape)) for name, shape in self.shapes.items()}

    # Making the layers

    def _check_settings(self, beta: float) -> None:
        require_choice(self._fusion, (*OPERATORS, *EXPERT_FUSIONS), "fusion")
        require_counts(0, projection_dim=self.projection_dim, fill_steps=self.fill_steps)
        if self._fusion in EXPERT_FUSIONS and (self.projection_dim or not self.variational):
            raise ValueError(
                f'fusion="{self._fusion}" needs `variational=True`, and has no projections. Leave '
                "`variational` and `projection_dim` out."
            )
        if not 0 <= self.modality_dropout <= (len(self.names) > 1):
            raise ValueError(
                "`modality_dropout` must lie between 0 and 1, and needs two modalities or more. "
                f"Received: {self.modality_dropout} for {list(self.names)}."
            )
        if not self.variational and beta not in (0, 1):
            warnings.warn("With `variational=False` there is no KL term for `beta`.", stacklevel=3)

    def _by_modality(self, given: object, argument: str) -> dict[str, Any]:
        """From a dict, a list in the modalities' order, or one value for all."""
        if not isinstance(given, Mapping):
            each = given if isinstance(given, list | tuple) else [given] * len(self.names)
            if len(each) != len(self.names):
                raise ValueError(
                    f"`{argument}` must have an entry for each of {list(self.names)}. Received: "
                    f"{len(each)}. Or pass a dict."
                )
            given = dict(zip(self.names, each, strict=True))
        for name in given:
            require_choice(name, self.names, f"Each key of {argument}")
        return {name: value for name, value in given.items() if value is not None}

    def _next_seed(self, skip: int = 0) -> int | None:
        return None if self.seed is None else next(self._seeds) + skip

    def _dense(self, inputs: int, units: int, name: str, linear: bool = False) -> keras.Layer:
        layer = keras.layers.Dense(
            units,
            None if linear else self.activation,
            kernel_initializer=keras.initializers.GlorotUniform(self._next_seed()),
            dtype=self.dtype_policy,
            name=name,
        )
        layer.build((None, inputs))
        return layer

    def _stack(self, inputs: int, sizes: Sequence[int], name: str) -> list[keras.Layer]:
        steps = enumerate(zip([inputs, *sizes], sizes, strict=False), 1)
        return [self._dense(before, units, f"{name}_{i}") for i, (before, units) in steps]

    def _make_encoder(self) -> int:
        """Returns the width of what the bottleneck takes."""
        widths = {name: math.prod(shape) for name, shape in self.shapes.items()}
        for name, encoder in self.encoders.items():
            widths[name] = math.prod(encoder(keras.Input(self.shapes[name])).shape[1:])
        if self._fusion in EXPERT_FUSIONS:
            self.experts = [self._make_expert(name, width) for name, width in widths.items()]
            return 2 * self.latent_dim
        common = max(widths.values()) if self.projection_dim is None else self.projection_dim
        self.projections = [
            self._dense(width, common, f"{name}_projection")
            if common
            else keras.layers.Identity(dtype=self.dtype_policy, name=f"{name}_as_given")
            for name, width in widths.items()
        ]
        self.fusion = MergeFusion(self._fusion, dtype=self.dtype_policy, name="fusion")
        merged = self.fusion([keras.Input((common or width,)) for width in widths.values()])
        self.encoder_layers = self._stack(merged.shape[1], self.hidden_dims, "encoder")
        return (merged.shape[1], *self.hidden_dims)[-1]

    def _make_expert(self, name: str, width: int) -> keras.Sequential:
        hidden = self._stack(width, self.hidden_dims, "hidden")
        last = self._dense((width, *self.hidden_dims)[-1], 2 * self.latent_dim, "moments", True)
        entry = keras.Input((width,), dtype=self.compute_dtype)
        return keras.Sequential([entry, *hidden, last], name=f"{name}_expert")

    def _make_decoder(self, decoders: dict[str, keras.Layer]) -> None:
        others = {name: shape for name, shape in self.shapes.items() if name not in decoders}
        sizes = self.hidden_dims[::-1] if others else ()
        self.decoder_layers = self._stack(self.latent_dim, sizes, "decoder")
        self.output_layers = [
            self._dense((self.latent_dim, *sizes)[-1], math.prod(shape), f"{name}_output", True)
            for name, shape in others.items()
        ]
        self.decoders = decoders
        for name, decoder in decoders.items():
            given = decoder(keras.Input((self.latent_dim,))).shape[1:]
            if None in given or math.prod(given) != math.prod(self.shapes[name]):
                raise ValueError(
                    f"`decoders[{name!r}]` must map a code to the shape {self.shapes[name]}. "
                    f"Received: one that gives {given}."
                )

    def _make_bottleneck(self, width: int, beta: float) -> keras.Layer:
        if not self.variational:
            return self._dense(width, self.latent_dim, "bottleneck", True)
        has_experts = self._fusion in EXPERT_FUSIONS
        kind = partial(Experts, self._fusion, len(self.names)) if has_experts else VAEBottleneck
        layer = kind(
            self.latent_dim, beta, self._next_seed(), dtype=self.dtype_policy, name="bottleneck"
        )
        layer.build((None, width))
        return layer

    # The terms of the loss

    def _targets(self, x: Tensors, y: Nest | None = None) -> dict[str, Observed]:
        given = y if isinstance(y, Mapping) else {}
        return {name: observed(given.get(name, x[name])) for name in self.names}

    def _errors(self, targets: dict[str, Observed], expected: Tensors) -> Tensors:
        errors = {}
        for name, (values, is_known) in targets.items():
            error = _sum_known(self.likelihoods[name].error(values, expected[name]), is_known)
            errors[name] = error if self.variational else error / math.prod(self.shapes[name])
        return errors

    def _constants(self, targets: dict[str, Observed]) -> Tensor:
        """What the errors lack to be the negative log-likelihood."""
        return sum(
            _sum_known(self.likelihoods[name].constant(values), is_known)
            for name, (values, is_known) in targets.items()
        )

    @property
    def _categorical(self) -> list[str]:
        return [name for name in self.names if isinstance(self.likelihoods[name], Categorical)]

    def _label_weights(self) -> dict[str, float]:
        """A class is worth so few nats that the ELBO would hardly learn to impute it."""
        sizes = {name: math.prod(shape) for name, shape in self.shapes.items()}
        labels = {name: math.prod(self.shapes[name][:-1]) for name in self._categorical}
        most = max((sizes | labels).values())
        learns_to_impute = self.dropout or self._fusion.startswith("mixture")
        return {name: most / count for name, count in labels.items()} if learns_to_impute else {}

    # Inference on arrays

    def _run(self, method: Callable[..., Nest], arrays: Nest, *constants: np.ndarray) -> Any:
        """`method` on arrays of any length, traced once. The result has its structure."""
        traces = self._untracked.traces
        if method.__name__ not in traces:
            specs = tf.nest.map_structure(
                lambda a: tf.TensorSpec((None, *a.shape[1:]), a.dtype), (arrays, *constants)
            )
            graph = tf.function(lambda *inputs: method(*inputs), autograph=False)
            traces[method.__name__] = graph.get_concrete_function(*specs)
        parts = [
            traces[method.__name__](take_rows(arrays, rows), *constants)
            for rows in gen_batches(len(tf.nest.flatten(arrays)[0]), _ROWS_PER_CALL)
        ]
        return tf.nest.map_structure(lambda *pieces: np.concatenate(pieces), *parts)

    def _moments(self, inputs: Tensors) -> tuple[Tensor, Tensor]:
        latent = self.infer_latent(inputs)
        return latent.mean, tf.exp(latent.log_variance)

    def _mixture(self, inputs: Tensors) -> Mixture:
        return self.infer_latent(inputs).posterior.as_mixture()

    def _mean_and_errors(self, inputs: Tensors) -> tuple[Tensor, Tensors]:
        code = self.infer_latent(inputs).mean
        return code, self._errors(self._targets(inputs), self.decode(code))

    def _log_likelihood(self, inputs: Tensors, seeds: Tensor) -> Tensor:
        posterior, prior = self.infer_latent(inputs).posterior, Normal(0.0, 0.0)
        targets = self._targets(inputs)

        def log_weight(seed: Tensor) -> Tensor:
            code = posterior.sample(seed)
            errors = sum(self._errors(targets, self.decode(code)).values())
            return prior.log_density(code) - posterior.log_density(code) - errors

        weights = tf.map_fn(log_weight, seeds, parallel_iterations=1, fn_output_signature="float32")
        samples = tf.cast(tf.shape(seeds)[0], "float32")
        return tf.reduce_logsumexp(weights, 0) - tf.math.log(samples) - self._constants(targets)

    def _expected_values(self, arrays: Arrays, noise: np.ndarray) -> Arrays:
        weights, (means, log_variances) = self._run(self._mixture, arrays)
        totals = {name: np.zeros_like(values) for name, values in arrays.items()}
        for component in np.flatnonzero(weights.any(0)):
            rows = np.flatnonzero(weights[:, component])
            mean, deviation = means[rows, component], np.exp(0.5 * log_variances[rows, component])
            for draw in noise:
                for name, values in self._run(self.decode, mean + deviation * draw).items():
                    totals[name][rows] += (values.T * weights[rows, component]).T / len(noise)
        return totals

    def _require_generative(self, method: str, **counts: int) -> None:
        if not self.variational:
            raise ValueError(f"`{method}` needs a model made with `variational=True`.")
        require_counts(1, **counts)

    # The data

    def _checked(self, x: object, argument: str = "x", may_lack: bool = False) -> Arrays:
        arrays = check_modalities(x, self.shapes, argument, may_lack)
        for name, values in arrays.items():
            self.likelihoods[name].check(values, f"{argument}[{name!r}]")
        return arrays

    def _data(
        self, x: Inputs, y: Nest | None = None, sample_weight: Nest | None = None, prefix: str = ""
    ) -> Data:
        x = as_dataset(x)
        if not isinstance(x, tf.data.Dataset):
            x = self._checked(x, prefix.strip() or "x")
            if isinstance(y, Mapping):
                shapes = {name: shape for name, shape in self.shapes.items() if name in y}
                y = {**y, **check_modalities(y, shapes, f"{prefix}y")}
        return super()._data(x, y, sample_weight, prefix)

    def _rows_for_activity(self, x: Nest | tf.data.Dataset) -> Arrays:
        data = self._data(x)
        if isinstance(data, tf.data.Dataset):
            data = data.unbatch().batch(_ROWS_FOR_ACTIVITY)
        feed = Feed(data, _ROWS_FOR_ACTIVITY, 1, "x")
        return self._checked(next(feed.batches(seed=[0]))["x"])

    def _labels(self, batch: Batch) -> Nest | None:
        """`y`, or else the one categorical modality."""
        classes, x = self._categorical, batch["x"]
        return batch.get("y", x[classes[0]] if len(classes) == 1 and isinstance(x, dict) else None)

    def _require_compiled(self) -> None:
        if not self.compiled:
            self.compile()


def _as_sizes(values: int | Sequence[int], name: str) -> tuple[int, ...]:
    sizes = tuple(values) if isinstance(values, Sequence) else (values,)
    if not all(isinstance(size, int | np.integer) and size >= 1 for size in sizes):
        raise ValueError(f"`{name}` must hold whole numbers from 1 up. Received: {values!r}.")
    return tuple(map(int, sizes))


def _flat(values: Tensor) -> Tensor:
    return values if values.ndim == 2 else tf.reshape(values, (-1, math.prod(values.shape[1:])))


def _sum_known(terms: Tensor | float, is_known: Tensor) -> Tensor:
    """Each row's sum of the terms of its known cells."""
    counted = _flat(tf.cast(is_known, "float32"))
    if isinstance(terms, float):
        return terms * tf.reduce_sum(counted, 1)
    return tf.reduce_sum(_flat(terms) * counted, 1)


def _row_loss(loss: Loss, targets: Observed, expected: Tensor) -> Tensor:
    """A Keras loss, before its mean over the rows. A missing cell is taken to be as expected."""
    function, (values, is_known) = keras.losses.get(loss), targets
    values = tf.where(is_known, values, tf.stop_gradient(expected))
    terms = (function.call if isinstance(function, keras.Loss) else function)(values, expected)
    return tf.reduce_mean(_flat(terms), 1) * tf.cast(tf.reduce_any(_flat(is_known), 1), "float32")
