"""The MVAE's layers and the passes through them."""

import math
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import keras
from keras import ops

from keras_mvae.networks.arguments import (
    PRODUCT,
    as_shapes,
    as_sizes,
    require_consistent,
    require_known_keys,
)
from keras_mvae.networks.bottleneck import Latent, ProductOfExperts, VAEBottleneck
from keras_mvae.networks.inputs import ModalityDropout, Shape, is_present, zero_other_rows
from keras_mvae.networks.likelihoods import Gaussian, Likelihood, new_likelihood
from keras_zoo_core.layers.fusion import MergeFusion
from keras_zoo_core.training.model import LoopModel

Layers = Mapping[str, keras.layers.Layer]


class Autoencoder(LoopModel):
    """What `MVAE` is made of. That class documents the arguments."""

    def __init__(
        self,
        modalities: Mapping[str, int | Sequence[int]],
        hidden_dims: int | Sequence[int] = (384,),
        latent_dim: int = 256,
        fusion: str = "average",
        beta: float = 1.0,
        activation: Any = None,
        projection_dim: int | None = None,
        variational: bool = True,
        seed: int | None = None,
        *,
        likelihoods: str | Likelihood | Mapping[str, str | Likelihood] | None = None,
        modality_dropout: float = 0.0,
        encoders: Layers | None = None,
        decoders: Layers | None = None,
        **kwargs: Any,
    ) -> None:
        # Inputs are targets too, and may be token numbers, so they keep their precision.
        super().__init__(seed, **kwargs | {"autocast": False})
        shapes = as_shapes(modalities)
        self.names, self._shapes = tuple(shapes), tuple(shapes.values())
        self.hidden_dims = as_sizes(hidden_dims, "hidden_dims")
        (self.latent_dim,) = as_sizes([latent_dim], "latent_dim")
        self.activation = activation
        self.projection_dim = projection_dim
        self.variational = variational
        self._seeds = count(seed or 0)
        if not isinstance(likelihoods, Mapping):
            likelihoods = dict.fromkeys(self.names, likelihoods or "gaussian")
        encoders, decoders = encoders or {}, decoders or {}
        require_known_keys(shapes, likelihoods=likelihoods, encoders=encoders, decoders=decoders)
        require_consistent(shapes, fusion, projection_dim, variational, beta, modality_dropout)

        # Saved weights depend on the order in which the layers are made, and on these attributes.
        self.encoders = dict(encoders)
        encoded = self._encoded_widths()
        if fusion == PRODUCT:
            self._make_experts(encoded)
        else:
            self._make_encoder(encoded, fusion)
        self._make_decoder(decoders)
        self._make_bottleneck(fusion, beta)
        self.likelihoods = {
            name: new_likelihood(likelihoods.get(name, "gaussian"), f"{name}_likelihood")
            for name in self.names
        }
        for name, shape in shapes.items():
            self.likelihoods[name].build((None, *shape))
        if not variational and not all(map(_is_plain, self.likelihoods.values())):
            raise ValueError("`likelihoods` needs `variational=True`. Leave one of the two out.")
        self.dropout = (
            ModalityDropout(modality_dropout, self._next_seed(1), name="dropout_of_modalities")
            if modality_dropout
            else None
        )
        del self._seeds
        self.built = True

    @property
    def shapes(self) -> dict[str, Shape]:
        return dict(zip(self.names, self._shapes, strict=True))

    @property
    def modalities(self) -> dict[str, int | Shape]:
        return {name: shape if shape[1:] else shape[0] for name, shape in self.shapes.items()}

    @property
    def modality_dropout(self) -> float:
        return self.dropout.rate if self.dropout else 0.0

    @property
    def beta(self) -> float:
        return self.bottleneck.beta if self.variational else 0.0

    @beta.setter
    def beta(self, value: float) -> None:
        if not self.variational:
            raise ValueError("`beta` weighs the KL term, which needs `variational=True`.")
        self.bottleneck.beta = value

    def infer_latent(self, inputs: Mapping[str, Any], training: bool | None = False) -> Latent:
        """The posterior and a code, from tensors."""
        values = [ops.cast(inputs[name], "float32") for name in self.names]
        present = [is_present(part) for part in values]
        if self.dropout and training:
            present = ops.unstack(self.dropout(ops.stack(present, axis=1), training=True), axis=1)
        features = []
        for name, part, kept in zip(self.names, values, present, strict=True):
            part = zero_other_rows(part, kept)
            if name in self.encoders:
                part = self.encoders[name](part, training=training)
            features.append(_flat(part))
        if isinstance(self.bottleneck, ProductOfExperts):
            moments = [expert(part) for expert, part in zip(self.experts, features, strict=True)]
            return self.bottleneck.draw((moments, present), training)
        parts = [layer(part) for layer, part in zip(self.projections, features, strict=True)]
        # Linear layers could not tell a hidden modality from one that is all zeros.
        hidden = self.fusion.call(parts, mask=present if self.dropout else None)
        for layer in self.encoder_layers:
            hidden = layer(hidden)
        if self.variational:
            return self.bottleneck.draw(hidden, training)
        code = ops.cast(self.bottleneck(hidden), "float32")
        return Latent(code, None, code, ops.zeros_like(code[:, 0]))

    def latent_mean(self, inputs: Mapping[str, Any]) -> Any:
        """`encode` on tensors, for use inside a loss of your own."""
        return self.infer_latent(inputs).mean

    def decode(self, code: Any, training: bool | None = False) -> dict[str, Any]:
        """Each modality's expected value, given a latent code."""
        hidden = code
        for layer in self.decoder_layers:
            hidden = layer(hidden)
        shared, expected = iter(self.output_layers), {}
        for name, shape in self.shapes.items():
            own = self.decoders.get(name)
            outputs = next(shared)(hidden) if own is None else own(code, training=training)
            if tuple(outputs.shape[1:]) != shape:
                outputs = ops.reshape(outputs, (-1, *shape))
            expected[name] = self.likelihoods[name](outputs)
        return expected

    def compute_output_shape(self, input_shape: Mapping[str, Any]) -> dict[str, Any]:
        return {name: tuple(input_shape[name]) for name in self.names}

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

    def _encoded_widths(self) -> list[int]:
        shapes = [
            self.encoders[name](keras.Input(shape)).shape[1:] if name in self.encoders else shape
            for name, shape in self.shapes.items()
        ]
        return [math.prod(shape) for shape in shapes]

    def _make_encoder(self, widths: list[int], fusion: str) -> None:
        common = max(widths) if self.projection_dim is None else self.projection_dim
        self.projections = [
            self._dense(width, common, f"{name}_projection")
            if common
            else keras.layers.Identity(dtype=self.dtype_policy, name=f"{name}_as_given")
            for name, width in zip(self.names, widths, strict=True)
        ]
        self.fusion = MergeFusion(fusion, dtype=self.dtype_policy, name="fusion")
        shapes = [(None, common or width) for width in widths]
        self.fusion.build(shapes)
        merged: Any = self.fusion.compute_output_shape(shapes)[-1]
        self.encoder_layers = self._stack(merged, self.hidden_dims, "encoder")
        self._hidden_width = (merged, *self.hidden_dims)[-1]

    def _make_experts(self, widths: list[int]) -> None:
        self.experts = []
        for name, width in zip(self.names, widths, strict=True):
            hidden = self._stack(width, self.hidden_dims, "hidden")
            last = self._dense((width, *self.hidden_dims)[-1], 2 * self.latent_dim, "moments", True)
            entry = keras.Input((width,), dtype=self.compute_dtype)
            self.experts.append(keras.Sequential([entry, *hidden, last], name=f"{name}_expert"))

    def _make_decoder(self, decoders: Layers) -> None:
        others = {name: shape for name, shape in self.shapes.items() if name not in decoders}
        sizes = self.hidden_dims[::-1] if others else ()
        self.decoder_layers = self._stack(self.latent_dim, sizes, "decoder")
        self.output_layers = [
            self._dense((self.latent_dim, *sizes)[-1], math.prod(shape), f"{name}_output", True)
            for name, shape in others.items()
        ]
        self.decoders = dict(decoders)
        for name, decoder in decoders.items():
            given = decoder(keras.Input((self.latent_dim,))).shape[1:]
            if None in given or math.prod(given) != math.prod(self.shapes[name]):
                raise ValueError(
                    f"`decoders[{name!r}]` must map a code to the shape {self.shapes[name]}. "
                    f"Received: one that gives {given}."
                )

    def _make_bottleneck(self, fusion: str, beta: float) -> None:
        if not self.variational:
            self.bottleneck = self._dense(self._hidden_width, self.latent_dim, "bottleneck", True)
            return
        kind = ProductOfExperts if fusion == PRODUCT else VAEBottleneck
        self.bottleneck = kind(
            self.latent_dim, beta, self._next_seed(), dtype=self.dtype_policy, name="bottleneck"
        )
        self.bottleneck.build((None, None if fusion == PRODUCT else self._hidden_width))

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        is_product = isinstance(self.bottleneck, ProductOfExperts)
        return {
            **keras.layers.Layer.get_config(self),
            "modalities": self.modalities,
            "hidden_dims": self.hidden_dims,
            "latent_dim": self.latent_dim,
            "fusion": PRODUCT if is_product else self.fusion.operator,
            "beta": self.beta,
            "activation": serialize(self.activation),
            "projection_dim": self.projection_dim,
            "variational": self.variational,
            "seed": self.seed,
            "modality_dropout": self.modality_dropout,
            **{name: serialize(dict(getattr(self, name))) for name in _LAYER_ARGUMENTS},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Autoencoder":
        keys = config.keys() & {"activation", "modalities", *_LAYER_ARGUMENTS}
        return cls(**config | {k: keras.saving.deserialize_keras_object(config[k]) for k in keys})


_LAYER_ARGUMENTS = ("likelihoods", "encoders", "decoders")


def _flat(values: Any) -> Any:
    return values if values.ndim == 2 else ops.reshape(values, (-1, math.prod(values.shape[1:])))


def _is_plain(likelihood: Likelihood) -> bool:
    return isinstance(likelihood, Gaussian) and likelihood.get_config()["variance"] == 0.5
