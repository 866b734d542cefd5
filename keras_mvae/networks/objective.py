"""The MVAE's loss and metrics, in the places where Keras looks for them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from keras_mvae.networks.architecture import Autoencoder
from keras_mvae.networks.arguments import require_known_keys
from keras_mvae.networks.bottleneck import Latent
from keras_mvae.networks.inputs import check_modalities, is_present, zero_other_rows
from keras_mvae.networks.likelihoods import Categorical, sum_rows
from keras_zoo_core.layers.masks import with_mask
from keras_zoo_core.training.arguments import as_dataset, checked_weights
from keras_zoo_core.training.loop import Loop


@dataclass
class _Scratch:
    """A plain object, so that Keras neither tracks nor saves what it holds."""

    latent: Latent | None = None
    kl_loss: Any = None
    logged: dict[str, Any] = field(default_factory=dict)
    losses: dict[str, Any] = field(default_factory=dict)
    loss_weights: dict[str, float] = field(default_factory=dict)
    graphs: dict[str, Callable[..., Any]] = field(default_factory=dict)


class TrainedAutoencoder(Autoencoder):
    """What `MVAE` minimises and logs."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._scratch = _Scratch()
        logged = ("reconstruction", "kl", "elbo") if self.variational else ("reconstruction", "kl")
        self.trackers = [keras.metrics.Mean(name=name) for name in logged]

    @property
    def latent(self) -> Latent:
        """The `mean`, `log_variance`, `code` and `kl` of the last call, for use in a loss."""
        if self._scratch.latent is None:
            raise ValueError("The model has no latent code yet. Its `call` must run MVAE.call.")
        return self._scratch.latent

    def call(self, inputs: Mapping[str, Any], training: bool | None = False) -> dict[str, Any]:
        latent = self._scratch.latent = self.infer_latent(inputs, training)
        if self.variational:
            # For a model that has this one inside it. `compute_loss` weighs each row's own term.
            self._scratch.kl_loss = self.bottleneck.kl_weight * ops.mean(latent.kl)
            self.add_loss(self._scratch.kl_loss)
        return self.decode(latent.code, training)

    def compile(
        self,
        optimizer: Any = "adam",
        loss: Any = None,
        loss_weights: Any = None,
        *arguments: Any,
        **options: Any,
    ) -> None:
        """As in Keras, with the modalities as the outputs.

        `loss_weights` multiplies their reconstruction errors. A `loss` is optional: it replaces
        the error that the likelihood gives.
        """
        self._scratch.losses = self._by_modality(loss, "loss")
        self._scratch.loss_weights = self._by_modality(loss_weights, "loss_weights")
        super().compile(optimizer, loss, loss_weights, *arguments, **options)

    def compute_row_losses(self, x: Any, y: Any, y_pred: Any, training: bool) -> Any:
        """Each row's loss, before sample weights. A subclass can add terms that use `latent`."""
        targets, latent, scratch = self._targets(x, y), self.latent, self._scratch
        errors = self._errors(targets, y_pred)
        own = {
            name: _row_loss(f, targets[name], y_pred[name]) for name, f in scratch.losses.items()
        }
        weights = self._label_weights() | scratch.loss_weights
        reconstruction = sum(weights.get(name, 1.0) * term for name, term in (errors | own).items())
        scratch.logged = {"reconstruction": reconstruction, "kl": latent.kl}
        if not self.variational:
            return reconstruction
        if not training:
            errors = self._errors(targets, self.decode(_repeatable_sample(latent)))
        scratch.logged["elbo"] = self._log_probability(targets, errors) - latent.kl
        return reconstruction + self.bottleneck.kl_weight * latent.kl

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        losses = self.compute_row_losses(x, y, y_pred, training)
        if sample_weight is not None:
            sample_weight = ops.reshape(ops.cast(sample_weight, "float32"), (-1,))
            losses *= sample_weight
        for tracker in self.trackers:
            if tracker.name in self._scratch.logged:
                tracker.update_state(self._scratch.logged[tracker.name], sample_weight)
        others = [loss for loss in self.losses if loss is not self._scratch.kl_loss]
        total = ops.mean(losses) + sum(ops.sum(ops.cast(loss, "float32")) for loss in others)
        return total / tf.distribute.get_strategy().num_replicas_in_sync

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        """Compiled metrics compare each modality with its reconstruction, where it is present."""
        if len(self.metrics) == len(self.trackers) + 1:
            return self.get_metrics_result()
        targets, masked = self._targets(x, y), {}
        for name, values in targets.items():
            present = is_present(values)
            mask = ops.reshape(present, (-1, *[1] * (values.ndim - 2)))
            mask = ops.broadcast_to(mask, ops.shape(values)[:-1])
            targets[name] = zero_other_rows(values, present)
            masked[name] = with_mask(y_pred[name], mask)
        return super().compute_metrics(x, targets, masked, sample_weight)

    def changeable_settings(self) -> Any:
        return self.beta

    @property
    def _categorical(self) -> list[str]:
        return [name for name in self.names if isinstance(self.likelihoods[name], Categorical)]

    def _label_weights(self) -> dict[str, float]:
        """A class is worth so few nats that the ELBO would hardly learn to impute it."""
        sizes = {name: math.prod(shape) for name, shape in self.shapes.items()}
        labels = {name: math.prod(self.shapes[name][:-1]) for name in self._categorical}
        most = max((sizes | labels).values())
        return {name: most / count for name, count in labels.items()} if self.dropout else {}

    def _targets(self, x: Mapping[str, Any], y: Any) -> dict[str, Any]:
        given = y if isinstance(y, Mapping) else {}
        return {name: ops.cast(given.get(name, x[name]), "float32") for name in self.names}

    def _errors(self, targets: Mapping[str, Any], expected: Mapping[str, Any]) -> dict[str, Any]:
        errors = {}
        for name, shape in self.shapes.items():
            error = _where_present(self.likelihoods[name].error, targets[name], expected[name])
            errors[name] = error if self.variational else error / math.prod(shape)
        return errors

    def _log_probability(self, targets: Mapping[str, Any], errors: Mapping[str, Any]) -> Any:
        """log p(x | code), constants included."""
        total = 0.0
        for name, shape in self.shapes.items():
            constant = self.likelihoods[name].constant(math.prod(shape))
            total -= errors[name] + constant * ops.cast(is_present(targets[name]), "float32")
        return total

    def _by_modality(self, given: Any, argument: str) -> dict[str, Any]:
        if isinstance(given, Mapping):
            require_known_keys(self.names, **{argument: given})
        else:
            each = given if isinstance(given, list | tuple) else [given] * len(self.names)
            if len(each) != len(self.names):
                raise ValueError(
                    f"`{argument}` must have an entry for each of {list(self.names)}. Received: "
                    f"{len(each)}. Or pass a dict."
                )
            given = dict(zip(self.names, each, strict=True))
        return {name: value for name, value in given.items() if value is not None}

    def _checked(self, x: Any, argument: str = "x") -> dict[str, Any]:
        arrays = check_modalities(x, self.shapes, argument)
        for name, values in arrays.items():
            self.likelihoods[name].check(values, f"{argument}[{name!r}]")
        return arrays

    def _data(self, x: Any, y: Any = None, sample_weight: Any = None, prefix: str = "") -> Any:
        x = as_dataset(x)
        if not isinstance(x, tf.data.Dataset):
            x = self._checked(x, prefix.strip() or "x")
            if isinstance(y, Mapping):
                shapes = {name: shape for name, shape in self.shapes.items() if name in y}
                y = {**y, **check_modalities(y, shapes, f"{prefix}y")}
            if sample_weight is not None:
                rows = len(x[self.names[0]])
                sample_weight = checked_weights(sample_weight, rows, f"{prefix}sample_weight")
        return super()._data(x, y, sample_weight)

    def _labels(self, batch: Mapping[str, Any]) -> Any:
        """`y`, or else the one categorical modality."""
        classes = self._categorical
        return batch["x"][classes[0]] if len(classes) == 1 and "y" not in batch else batch.get("y")

    def _loop(self) -> Loop:
        if not self.compiled:
            self.compile()
        return super()._loop()


def _where_present(error: Callable[[Any, Any], Any], values: Any, expected: Any) -> Any:
    present = is_present(values)
    return error(zero_other_rows(values, present), expected) * ops.cast(present, "float32")


def _row_loss(loss: Any, values: Any, expected: Any) -> Any:
    """A Keras loss, before its mean over the rows."""
    loss = keras.losses.get(loss)

    def error(values: Any, expected: Any) -> Any:
        terms = (loss.call if isinstance(loss, keras.Loss) else loss)(values, expected)
        return sum_rows(terms) / math.prod(terms.shape[1:])

    return _where_present(error, values, expected)


def _repeatable_sample(latent: Latent) -> Any:
    """A sample seeded by the batch itself, so that evaluating never changes how training goes."""
    seed = tf.stack([tf.bitcast(ops.sum(latent.mean), tf.int32), 0])
    noise = tf.random.stateless_normal(ops.shape(latent.mean), seed)
    return latent.mean + ops.exp(0.5 * latent.log_variance) * noise
