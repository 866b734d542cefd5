"""Select-Additive Learning around any Keras representation and head."""

from dataclasses import replace
from functools import partial
from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from keras import ops
from sklearn.model_selection import ParameterGrid

from keras_sal.data.speakers import require_speakers
from keras_sal.networks.closed_form import (
    NOISE_SHAPES,
    LinearMoments,
    SpeakerStatistics,
    noise_covariance,
    uniform_scale,
)
from keras_sal.networks.cutting import split_model
from keras_sal.networks.layers import GaussianSamplingLayer
from keras_sal.networks.objective import Objective, label_matrix
from keras_sal.networks.phases import Phase, joined_history
from keras_sal.networks.rows import Rows, as_rows, hold_out_speakers, take, validation_rows
from keras_sal.networks.selection import FrozenRepresentation, select_by_gradient
from keras_zoo_core.checks import require_choice
from keras_zoo_core.training import from_chief, resolve_strategy, strategy_of

_TUNABLE = ("noise_scale", "l1_strength", "adjust_for_label", "noise")


@keras.saving.register_keras_serializable(package="keras_sal")
class SALModel(keras.Model):
    """A network f(g(X)) whose head learns to ignore what g(X) says about the speaker.

    Wang, Meghawat, Morency and Xing (2017). `select` finds each speaker's imprint h(Z) on g(X)
    (Eq. 1), and `add` trains f on g(X) + h(Z) * noise (Eq. 2). Prediction needs no speaker.

    Parameters
    ----------
    representation, head : keras.Model
        g and f. g must give one tensor of fixed shape, and f one output.
    noise_scale : float, default=3.0
        The noise's standard deviation, the paper's sigma.
    l1_strength : float, default=0.0
        The paper's lambda. A speaker's effects shrink by this over their number of rows.
    adjust_for_label : bool, default=True
        Compare speakers at equal label, so that sentiment itself is not selected. False is
        Eq. 1 as printed.
    noise : {"dimensions", "directions", "uniform"}, default="dimensions"
        Independent noise in each dimension, as in the paper; noise along the speaker's whole
        effect, for identity that is spread over dimensions; or, as a control, the same amount of
        noise everywhere.
    trained : bool, default=False
        Whether g and f are trained already, so that `fit` only selects and adds.
    max_cache_bytes : int, default=2 GiB
        g(X) is computed once and kept if it fits in this, and streamed otherwise.
    seed : int, optional
        Decides the noise and the order of the rows.

    Attributes
    ----------
    speakers_ : ndarray of str
    speaker_effects_ : ndarray of shape (speakers, *g's shape)
        h(Z). Neither attribute is saved with the model.
    """

    def __init__(
        self,
        representation: keras.Model,
        head: keras.Model,
        *,
        noise_scale: float = 3.0,
        l1_strength: float = 0.0,
        adjust_for_label: bool = True,
        noise: str = "dimensions",
        trained: bool = False,
        max_cache_bytes: int = 2**31,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.representation = representation
        self.head = head
        self.noise_scale = noise_scale
        self.l1_strength = l1_strength
        self.adjust_for_label = adjust_for_label
        self.noise = noise
        self.trained = trained
        self.max_cache_bytes = max_cache_bytes
        self.seed = seed
        self._check_settings()
        self._strategy = strategy_of(self.weights) if self.weights else resolve_strategy(None)
        with self._strategy.scope():
            self.sampling = GaussianSamplingLayer(seed=seed)
        self._objective: Objective | None = None
        self.speaker_effects_: np.ndarray | None = None

    @classmethod
    def from_model(cls, model: keras.Model, layer: str | None, **kwargs: Any) -> "SALModel":
        """Cut a trained model after the layer of this name, or at its input for None.

        `model` itself is left as it is. Its loss and optimizer settings are taken over.
        """
        with strategy_of(model.weights).scope():
            sal = cls(*split_model(model, layer), **{"trained": True, **kwargs})
            if model.compiled:
                optimizer = type(model.optimizer).from_config(model.optimizer.get_config())
                sal.compile(optimizer, model.loss)
        return sal

    def build(self, input_shape: Any) -> None:
        """g and f build themselves when first called."""

    def call(self, inputs: Any, training: bool = False) -> Any:
        return self.head(self.representation(inputs, training=training), training=training)

    def compile(
        self, optimizer: Any = "adam", loss: Any = None, metrics: Any = None, **kwargs: Any
    ) -> None:
        """As in Keras. Each phase starts from a fresh copy of the optimizer."""
        with self._strategy.scope():
            super().compile(optimizer=optimizer, loss=loss, metrics=metrics, **kwargs)
        named = [*(metrics or ()), *(kwargs.get("weighted_metrics") or ())]
        self._objective = None if loss is None else Objective(loss, named)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras would build the optimizer too, and warn that the file holds no state for it.
        self.compile(**keras.saving.deserialize_keras_object(config))

    def fit(
        self,
        x: Any,
        y: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        validation_data: Any = None,
        validation_split: float = 0.0,
        epochs: int = 10,
        addition_epochs: int | None = None,
        **fit_arguments: Any,
    ) -> keras.callbacks.History:
        """Train (unless already trained), select and add.

        Parameters
        ----------
        x : array, dict or list of arrays, or tf.data.Dataset
            A dataset yields batches (x, y, speaker) or (x, y, speaker, weight).
        groups : array of str or numbers
            Each row's speaker.
        validation_split : float
            The share of the *speakers* to hold out.
        addition_epochs : int, optional
            By default `epochs`.
        **fit_arguments
            `batch_size`, `callbacks`, `shuffle` and `verbose`, for both trained phases.

        Returns
        -------
        History
            The epochs of both phases; its `phases` names the phase of each.
        """
        rows, validation = as_rows(x, y, groups, sample_weight), validation_rows(validation_data)
        if validation_split:
            drawn = int(from_chief(np.random.randint(2**31), self._strategy))
            seed = drawn if self.seed is None else self.seed
            rows, validation = hold_out_speakers(rows, validation_split, seed)
        phase, histories = self._phase(rows, validation), {}
        if not self.trained:
            histories["train"] = self._train(phase, epochs=epochs, **fit_arguments)
        phase = self._cached(phase)
        self._select(phase.frozen, phase.rows)
        epochs = epochs if addition_epochs is None else addition_epochs
        histories["add"] = self._add(phase, epochs=epochs, **fit_arguments)
        return joined_history(histories)

    def pretrain(
        self,
        x: Any,
        y: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        validation_data: Any = None,
        **fit_arguments: Any,
    ) -> keras.callbacks.History:
        """The first phase alone: train g and f as an ordinary network."""
        rows, validation = as_rows(x, y, groups, sample_weight), validation_rows(validation_data)
        return self._train(self._phase(rows, validation), **fit_arguments)

    def select(
        self,
        x: Any,
        y: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        selector: keras.Model | None = None,
        optimizer: Any = "adam",
        epochs: int = 50,
        **fit_arguments: Any,
    ) -> np.ndarray:
        """Find h(Z) with g frozen, and return `speaker_effects_`.

        Without a `selector`, h is linear and one pass over the data solves Eq. 1 exactly. A
        `selector` is any other h: a model from a speaker's position in `speakers_` (the sorted
        ids, as strings) to g's shape. The remaining arguments say how to train it.
        """
        rows = as_rows(x, y, groups, sample_weight)
        frozen = self._prepare(rows)
        if selector is None:
            return self._select(frozen, rows)
        rows = frozen.cache(rows, self.max_cache_bytes)
        statistics = frozen.statistics(rows, self._strategy)
        with self._strategy.scope():
            selector(np.zeros(1, "int32"))
        effects = select_by_gradient(
            selector,
            frozen,
            rows,
            self.l1_strength,
            statistics.label_model() if self.adjust_for_label else None,
            **{"optimizer": optimizer, "epochs": epochs, "seed": self.seed, **fit_arguments},
        )
        return self._select(frozen, rows, statistics, effects)

    def add(
        self,
        x: Any,
        y: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        validation_data: Any = None,
        **fit_arguments: Any,
    ) -> keras.callbacks.History:
        """Train f on g(X) + h(Z) * noise, with g and h frozen. Takes `fit`'s arguments."""
        rows, validation = as_rows(x, y, groups, sample_weight), validation_rows(validation_data)
        return self._add(self._cached(self._phase(rows, validation)), **fit_arguments)

    def solve_head(self, x: Any, y: Any, *, groups: Any, ridge: float = 0.0) -> None:
        """Select, then add in closed form, for a head that is one linear `Dense` layer.

        This is the exact minimum of Eq. 2's mean squared error plus `ridge` times the kernel's
        squared norm. It holds g(X) in memory.
        """
        rows = as_rows(x, y, groups)
        frozen = self._prepare(rows)
        dense, *others = self.head.layers if isinstance(self.head, keras.Model) else [self.head]
        is_dense = isinstance(dense, keras.layers.Dense) and dense.use_bias and not others
        if not is_dense or dense.activation is not keras.activations.linear:
            raise ValueError(
                "`head` must be one Dense layer with a bias and no activation. Received: "
                f"{self.head!r}. Train any other head with `add`."
            )
        rows = frozen.cache(rows, 2**62)
        effects = self._select(frozen, rows)
        noise = self.noise_scale**2 * noise_covariance(effects, self._speaker_rows, self.noise)
        moments = LinearMoments(rows.data["x"], label_matrix(rows.data["y"], frozen.outputs))
        kernel = moments.kernels(noise, [ridge])[0]
        dense.set_weights([kernel, moments.mean_target - moments.mean_feature @ kernel])
        self.trained = True

    def tune(
        self,
        x: Any,
        y: Any = None,
        *,
        groups: Any = None,
        validation_data: Any,
        grid: Any,
        **fit_arguments: Any,
    ) -> pd.DataFrame:
        """Select and add once for each setting, always from the present head, and keep the best.

        `grid` is a scikit-learn parameter grid over `noise_scale`, `l1_strength`,
        `adjust_for_label` and `noise`. Returns each setting's loss on `validation_data`.
        """
        settings = list(ParameterGrid(grid))
        for name in set().union(*settings):
            require_choice(name, _TUNABLE, "grid")
        rows, validation = as_rows(x, y, groups), validation_rows(validation_data)
        if validation is None:
            raise ValueError("`validation_data` must hold rows to compare on. Received: None.")
        phase = self._cached(self._phase(rows, validation))
        statistics = phase.frozen.statistics(phase.rows, self._strategy)
        start, defaults = self.head.get_weights(), {name: getattr(self, name) for name in _TUNABLE}
        results: list[dict[str, Any]] = []

        def apply(setting: dict[str, Any], weights: list[np.ndarray]) -> None:
            for name, value in (defaults | setting).items():
                setattr(self, name, value)
            self._check_settings()
            self.head.set_weights(weights)
            self._select(phase.frozen, phase.rows, statistics)

        for setting in settings:
            apply(setting, start)
            self._add(phase, **fit_arguments)
            loss = phase.validation_loss()
            if all(loss < result["val_loss"] for result in results):
                best = setting, self.head.get_weights()
            results.append(defaults | setting | {"val_loss": loss})
        apply(*best)
        return pd.DataFrame(results)

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in (*_TUNABLE, "trained", "max_cache_bytes")}
        for name in ("representation", "head"):
            own[name] = keras.saving.serialize_keras_object(getattr(self, name))
        return {"name": self.name, "seed": self.seed, **own}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "SALModel":
        deserialize = keras.saving.deserialize_keras_object
        return cls(**config | {k: deserialize(config[k]) for k in ("representation", "head")})

    def _check_settings(self) -> None:
        require_choice(self.noise, NOISE_SHAPES, "noise")
        for name in ("noise_scale", "l1_strength"):
            if not 0 <= (value := getattr(self, name)) < np.inf:
                raise ValueError(f"`{name}` must be finite and 0 or more. Received: {value}.")

    def _prepare(self, rows: Rows) -> FrozenRepresentation:
        """Build the model, and check that it suits the data."""
        self._check_settings()
        require_speakers(rows.speakers)
        batch = next(rows.batches()) if rows.is_streamed else rows.data
        sample = keras.tree.map_structure(ops.convert_to_tensor, take(batch["x"], slice(1)))
        with self._strategy.scope():
            outputs, features = self(sample), self.representation(sample)
        for name, value in ("representation", features), ("head", outputs):
            if not tf.is_tensor(value):
                raise ValueError(
                    f"`{name}` must give one tensor. Received: {type(value).__name__}. "
                    'Join the parts with MergeFusion("concatenate").'
                )
        if self._objective is not None:
            self._objective.require_fitting_labels(batch["y"], outputs.shape)
        return FrozenRepresentation(
            self.representation, tuple(features.shape[1:]), tuple(outputs.shape)
        )

    def _phase(self, rows: Rows, validation: Rows | None) -> Phase:
        if self._objective is None:
            raise ValueError("The model has no loss. Call `compile(optimizer, loss)` first.")
        return Phase(self, self._objective, self._strategy, self._prepare(rows), rows, validation)

    def _cached(self, phase: Phase) -> Phase:
        """The phase with g(X) computed, where that fits in memory."""
        cache = partial(phase.frozen.cache, max_bytes=self.max_cache_bytes)
        validation = phase.validation and cache(phase.validation)
        return replace(phase, rows=cache(phase.rows), validation=validation)

    def _train(self, phase: Phase, **arguments: Any) -> keras.callbacks.History:
        history = phase.train_all(**arguments)
        self.trained, self.speaker_effects_ = True, None
        return history

    def _select(
        self,
        frozen: FrozenRepresentation,
        rows: Rows,
        statistics: SpeakerStatistics | None = None,
        effects: np.ndarray | None = None,
    ) -> np.ndarray:
        statistics = statistics or frozen.statistics(rows, self._strategy)
        if effects is None:
            effects = statistics.effects(self.l1_strength, self.adjust_for_label)
        self.speakers_, self._speaker_rows = rows.speakers, statistics.counts
        self.speaker_effects_ = effects.reshape(-1, *frozen.shape).astype("float32")
        return self.speaker_effects_

    def _add(self, phase: Phase, **arguments: Any) -> keras.callbacks.History:
        return phase.train_head(self._noise_scales(phase.rows), **arguments)

    def _noise_scales(self, rows: Rows) -> np.ndarray:
        """h(Z) for each of these rows' speakers."""
        if self.speaker_effects_ is None:
            raise ValueError("There is no h(Z) to add noise by. Call `select` before `add`.")
        known = pd.Index(self.speakers_).get_indexer(pd.Index(rows.speakers))
        if (known < 0).any():
            raise ValueError(
                f"`groups` must hold only speakers that `select` saw. Received: "
                f"{rows.speakers[known < 0][:3].tolist()}. Call `select` on the same rows."
            )
        if self.noise != "uniform":
            return self.speaker_effects_[known]
        flat = self.speaker_effects_.reshape(len(self.speakers_), -1)
        return np.full_like(self.speaker_effects_[known], uniform_scale(flat, self._speaker_rows))
