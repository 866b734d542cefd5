"""Select-Additive Learning around any Keras representation and head."""

import re
import warnings
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Self, TypeAlias

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from keras.callbacks import History
from numpy.typing import ArrayLike
from sklearn.model_selection import ParameterGrid

from keras_sal.data.speakers import require_speakers
from keras_sal.networks.sal import closed_form
from keras_sal.networks.sal.cutting import split_model
from keras_sal.networks.sal.layers import GaussianSamplingLayer
from keras_sal.networks.sal.phases import Phase, addition_loop, select_by_gradient
from keras_sal.networks.sal.representation import FrozenRepresentation, stand_in
from keras_sal.networks.sal.rows import (
    Rows,
    as_rows,
    hold_out_speakers,
    row_weights,
    validation_rows,
    without_speakers,
)
from keras_zoo_core.checks import require_choice
from keras_zoo_core.tensors import Config, Nest, Shape, Tensor
from keras_zoo_core.training import strategy_of
from keras_zoo_core.training.arguments import Inputs, as_dataset, map_batches
from keras_zoo_core.training.loop import Loop
from keras_zoo_core.training.model import LoopModel

Setting: TypeAlias = float | bool | str
Grid: TypeAlias = Mapping[str, object] | Sequence[Mapping[str, object]]  # as in scikit-learn

_TUNABLE = ("noise_scale", "l1_strength", "adjust_for_label", "noise")
_READERS_OF_X = ("call", "compute_loss", "compute_metrics", "train_step", "test_step")


@keras.saving.register_keras_serializable(package="keras_sal")
class SALModel(LoopModel):
    """A network f(g(X)) whose head learns to ignore what g(X) says about the speaker.

    Wang, Meghawat, Morency and Xing (2017). `select` finds each speaker's imprint h(Z) on g(X)
    (Eq. 1), and `add` trains f on g(X) + h(Z) * noise (Eq. 2). Prediction needs no speaker.

    Parameters
    ----------
    representation, head : keras.Model
        g and f. g gives one tensor, or a list or dict of them, and f takes that.
    branches : list, optional
        The positions or keys of those of g's outputs that get noise. By default all do.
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
    speaker_effects_ : ndarray of shape (speakers, *g's shape), or a list with one for each branch
        h(Z). Neither attribute is saved, so call `select` again before `add` on a loaded model.

    Examples
    --------
    >>> x, speakers = np.random.default_rng(0).normal(size=(40, 5)), np.arange(40) % 4
    >>> model = SALModel(keras.layers.Dense(8, "tanh"), keras.layers.Dense(1, "sigmoid"))
    >>> model.compile("adam", "binary_crossentropy")
    >>> model.fit(x, x[:, 0] > 0, groups=speakers, epochs=1, verbose=0).phases
    ['train', 'add']
    """

    def __init__(
        self,
        representation: keras.Layer,
        head: keras.Layer,
        *,
        branches: Sequence[int | str] | None = None,
        noise_scale: float = 3.0,
        l1_strength: float = 0.0,
        adjust_for_label: bool = True,
        noise: str = "dimensions",
        trained: bool = False,
        max_cache_bytes: int = 2**31,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        # g decides the precision of its own inputs, which may be token numbers.
        super().__init__(seed, **kwargs | {"autocast": False})
        self._representation = representation
        self.head = head
        self.branches = None if branches is None else tuple(branches)
        self.noise_scale = noise_scale
        self.l1_strength = l1_strength
        self.adjust_for_label = adjust_for_label
        self.noise = noise
        self.trained = trained
        self.max_cache_bytes = max_cache_bytes
        self._check_settings()
        with self.training_strategy.scope():
            self.sampling = GaussianSamplingLayer(seed=seed, dtype="float32", name="speaker_noise")
        self.speaker_effects_: np.ndarray | list[np.ndarray] | None = None
        self._first_call = SimpleNamespace(inputs=None)  # Keras would wrap and track a bare dict

    @classmethod
    def from_model(
        cls, model: keras.Model, layer: str | Sequence[str] | None, **kwargs: Any
    ) -> Self:
        """Cut a trained model after the layer of this name, or at its inputs for None.

        The layer may lie on one branch, and a list cuts several. Only those get noise. A name
        such as "backbone/inner" cuts inside a nested model. The head is a copy of what comes
        after the cut, so SAL leaves `model` as it is. The settings of its `compile` are taken
        over, with a fresh optimizer. `kwargs` are the constructor's.
        """
        with strategy_of(model.weights).scope():
            representation, head, branches = split_model(model, layer)
            own = {"trained": True, "branches": branches, "dtype": model.dtype_policy}
            sal = cls(representation, head, **own | kwargs)
            if model.compiled:
                # The public `get_compile_config` cannot give the user's own functions back.
                given = model._compile_config.config | {"optimizer": model.optimizer}
                sal.compile(**keras.tree.map_structure(_without_state, given))
        return sal

    # The phases

    def fit(  # type: ignore[override]
        self,
        x: Inputs,
        y: Nest | None = None,
        batch_size: int | None = None,
        epochs: int = 10,
        *,
        groups: ArrayLike | None = None,
        addition_epochs: int | None = None,
        **options: Any,
    ) -> History:
        """Train (unless already trained), select and add.

        To callbacks this is one fit, whose epochs are numbered on from the first phase into the
        last. Only `EarlyStopping` and `ReduceLROnPlateau` judge each phase by itself.

        Parameters
        ----------
        x : array, dict or list of arrays, or tf.data.Dataset
            A dataset yields batches (x, y, speaker) or (x, y, speaker, weight).
        groups : array of str or numbers
            Each row's speaker.
        addition_epochs : int, optional
            By default `epochs`.
        **options
            Those of Keras's `fit`. `validation_split` takes whole speakers, from the last row back.

        Returns
        -------
        History
            The epochs of both phases; its `phases` names the phase of each.
        """
        phase = self._phase(x, y, groups, batch_size=batch_size, epochs=epochs, **options)
        history, first = History(), options.get("initial_epoch", 0)
        last = epochs if addition_epochs is None else addition_epochs
        is_whole_fit = self.trained
        if not is_whole_fit:
            history = self._train(phase, closes=False)
            first += len(history.epoch)
            last += first
        phase = phase.cached(self._cache_bytes)
        self._select(phase.frozen, phase.frozen.statistics(phase.rows), phase.rows)
        self.history = phase.run(
            self._addition_loop(phase), initial_epoch=first, epochs=last, opens=is_whole_fit
        )
        earlier = getattr(history, "epoch", [])
        self.history.phases = ["train"] * len(earlier) + ["add"] * len(self.history.epoch)
        self.history.epoch[:0] = earlier
        for name, values in history.history.items():
            self.history.history.setdefault(name, [])[:0] = values
        return self.history

    def pretrain(
        self, x: Inputs, y: Nest | None = None, *, groups: ArrayLike | None = None, **options: Any
    ) -> History:
        """The first phase alone: train g and f as an ordinary network. Takes `fit`'s arguments."""
        return self._train(self._phase(x, y, groups, **options))

    def select(
        self,
        x: Inputs,
        y: Nest | None = None,
        *,
        groups: ArrayLike | None = None,
        sample_weight: Nest | None = None,
        selector: keras.Model | None = None,
        **fit_arguments: Any,
    ) -> np.ndarray | list[np.ndarray]:
        """Find h(Z) with g frozen, and return `speaker_effects_`.

        Without a `selector`, h is linear and one pass over the data solves Eq. 1 exactly. A
        `selector` is any other h: a model from a speaker's position in `speakers_` (the sorted
        ids, as strings) to g's shape. The remaining arguments say how to train it: `optimizer`
        ("adam"), `epochs` (50) and others of `fit`.
        """
        rows = as_rows(x, y, groups, sample_weight, fit_arguments.get("steps_per_epoch"))
        frozen = self._freeze(rows)
        if selector is None:
            if unused := sorted(fit_arguments.keys() - {"steps_per_epoch", "verbose"}):
                warnings.warn(
                    f"Without a `selector`, `select` does not use {unused}.", stacklevel=2
                )
            return self._select(frozen, frozen.statistics(rows), rows)
        rows = frozen.cache(rows, self.max_cache_bytes)
        statistics = frozen.statistics(rows)
        label_model = statistics.label_model() if self.adjust_for_label else None
        effects = select_by_gradient(selector, frozen, rows, label_model, **fit_arguments)
        return self._select(frozen, statistics, rows, effects)

    def add(
        self, x: Inputs, y: Nest | None = None, *, groups: ArrayLike | None = None, **options: Any
    ) -> History:
        """Train f on g(X) + h(Z) * noise, with g and h frozen. Takes `fit`'s arguments."""
        phase = self._phase(x, y, groups, **options).cached(self._cache_bytes)
        return phase.run(self._addition_loop(phase))

    def solve_head(
        self,
        x: Inputs,
        y: Nest,
        *,
        groups: ArrayLike,
        ridge: float = 0.0,
        sample_weight: Nest | None = None,
    ) -> None:
        """Select, then add in closed form, for a head that is one linear `Dense` layer.

        This is the exact minimum of Eq. 2's mean squared error plus `ridge` times the kernel's
        squared norm. It holds g(X) in memory.
        """
        rows = as_rows(x, y, groups, sample_weight)
        frozen = self._freeze(rows)
        layers = getattr(self.head, "layers", [self.head])
        dense, *others = (one for one in layers if not isinstance(one, keras.layers.InputLayer))
        is_dense = isinstance(dense, keras.layers.Dense) and dense.use_bias and not others
        if not is_dense or dense.activation is not keras.activations.linear:
            raise ValueError(
                "`head` must be one Dense layer with a bias and no activation. Received: "
                f"{self.head!r}. Train any other head with `add`."
            )
        rows = frozen.cache(rows, 2**62)
        self._select(frozen, frozen.statistics(rows), rows)
        noise = closed_form.noise_covariance(self._effects, self._speaker_rows, self.noise)
        parts = (
            frozen.matrix(frozen.of(rows.data)),
            frozen.labels(rows.data),
            row_weights(rows.data),
        )
        moments = closed_form.LinearMoments(*map(np.asarray, parts))
        kernel = moments.kernel(self.noise_scale**2 * noise, ridge)
        dense.set_weights([kernel, moments.mean_target - moments.mean_feature @ kernel])
        self.trained = True

    def tune(
        self,
        x: Inputs,
        y: Nest | None = None,
        *,
        groups: ArrayLike | None = None,
        grid: Grid,
        **options: Any,
    ) -> pd.DataFrame:
        """Select and add once for each setting, always from the present head, and keep the best.

        `grid` is a scikit-learn parameter grid over `noise_scale`, `l1_strength`,
        `adjust_for_label` and `noise`. The other arguments are `fit`'s, and must include
        `validation_data` or `validation_split`. Returns each setting's loss on those rows.
        """
        settings = list(ParameterGrid(grid))
        for name in set().union(*settings):
            require_choice(name, _TUNABLE, "grid")
        phase = self._phase(x, y, groups, **options).cached(self._cache_bytes)
        if phase.validation is None:
            raise ValueError("`validation_data` must hold rows to compare on. Received: None.")
        statistics = phase.frozen.statistics(phase.rows)
        start, defaults = self.head.get_weights(), {name: getattr(self, name) for name in _TUNABLE}
        results: list[dict[str, Setting]] = []

        def apply(setting: dict[str, Setting], weights: list[np.ndarray]) -> None:
            for name, value in (defaults | setting).items():
                setattr(self, name, value)
            self._check_settings()
            self.head.set_weights(weights)
            self._select(phase.frozen, statistics, phase.rows)

        lowest = np.inf
        for setting in settings:
            apply(setting, start)
            loop = self._addition_loop(phase)
            phase.run(loop)
            loop.reset_optimizer()
            loss = phase.validation_loss(loop)
            if loss < lowest:
                lowest, best = loss, (setting, self.head.get_weights())
            results.append(defaults | setting | {"val_loss": loss})
        apply(*best)
        return pd.DataFrame(results)

    # As a Keras model

    @property
    def representation(self) -> keras.Layer:
        """g."""
        current = stand_in.get()
        return current if current and current.owner is self else self._representation

    @property
    def trainable_weights(self) -> list[keras.Variable]:
        """As in Keras, but without g's during the addition phase."""
        is_frozen = self.representation is not self._representation
        frozen = set(map(id, self._representation.weights if is_frozen else ()))
        return [variable for variable in super().trainable_weights if id(variable) not in frozen]

    trainable_variables = trainable_weights

    @property
    def output_names(self) -> list[str] | None:
        """Keras matches a dict of losses, metrics or labels to these."""
        return getattr(self.head, "output_names", None)

    def __call__(self, inputs: Nest, *arguments: Any, **options: Any) -> Nest:
        outputs = super().__call__(inputs, *arguments, **options)
        if self._first_call.inputs is None:
            self._first_call.inputs = keras.tree.map_structure(_spec, inputs)
        return outputs

    def build(self, input_shape: Shape) -> None:
        """g and f build themselves when first called."""

    def call(self, inputs: Nest, training: bool = False) -> Nest:
        """f(g(X)). An override must call `self.representation` once."""
        features = self.representation(inputs, training=training)
        with warnings.catch_warnings():
            if isinstance(self.head, keras.Model):
                # A model hands a mask on to its layers, though Keras warns that it does not.
                warnings.filterwarnings("ignore", f"Layer '{re.escape(self.head.name)}' .* mask")
            return self.head(features, training=training)

    def get_config(self) -> Config:
        serialize = keras.saving.serialize_keras_object
        plain = (*_TUNABLE, "branches", "trained", "max_cache_bytes", "seed")
        return {
            **keras.Layer.get_config(self),
            **{name: getattr(self, name) for name in plain},
            "representation": serialize(self._representation),
            "head": serialize(self.head),
        }

    @classmethod
    def from_config(cls, config: Config) -> Self:
        deserialize = keras.saving.deserialize_keras_object
        return cls(**config | {k: deserialize(config[k]) for k in ("representation", "head")})

    def get_build_config(self) -> Config | None:
        config, inputs = super().get_build_config(), self._first_call.inputs
        return config and config | {"inputs": keras.saving.serialize_keras_object(inputs)}

    def build_from_config(self, config: Config) -> None:
        self._first_call.inputs = keras.saving.deserialize_keras_object(config.get("inputs"))
        super().build_from_config(config)

    def _input_specs(self) -> Nest:
        g = self._representation
        if type(self).call is SALModel.call and getattr(g, "inputs", None):
            return g.inputs[0] if isinstance(g, keras.Sequential) else g.input
        if self._first_call.inputs is None:
            raise ValueError("The model must be called on some rows before it can be exported.")
        return keras.tree.map_structure(
            lambda tensor: tf.TensorSpec(tensor.shape, tensor.dtype), self._first_call.inputs
        )

    def _without_extras(self, x: Inputs) -> Inputs:
        is_stream = isinstance(x, tf.data.Dataset | keras.utils.PyDataset)
        if is_stream and isinstance((dataset := as_dataset(x)).element_spec, tuple):  # type: ignore[union-attr]
            return map_batches(dataset, without_speakers)
        return x

    # What the phases share

    def _check_settings(self) -> None:
        require_choice(self.noise, closed_form.NOISE_SHAPES, "noise")
        for name in ("noise_scale", "l1_strength"):
            if not 0 <= (value := getattr(self, name)) < np.inf:
                raise ValueError(f"`{name}` must be finite and 0 or more. Received: {value}.")

    @property
    def _cache_bytes(self) -> int:
        """A subclass's own steps must see X itself, so for them g(X) is never cached."""
        is_stock = all(getattr(type(self), m) is getattr(SALModel, m) for m in _READERS_OF_X)
        return self.max_cache_bytes if is_stock else 0

    def _freeze(self, rows: Rows) -> FrozenRepresentation:
        self._check_settings()
        require_speakers(rows.speakers)
        return FrozenRepresentation(self, rows)

    def _phase(
        self,
        x: Inputs,
        y: Nest | None,
        groups: ArrayLike | None,
        sample_weight: Nest | None = None,
        validation_data: Inputs | None = None,
        validation_split: float = 0.0,
        **options: Any,
    ) -> Phase:
        rows = as_rows(x, y, groups, sample_weight, options.get("steps_per_epoch"))
        validation = None
        if validation_data is not None:
            validation = validation_rows(validation_data, groups, options.get("validation_steps"))
        elif validation_split:
            rows, validation = hold_out_speakers(rows, validation_split)
        self._require_compiled()
        return Phase(self._freeze(rows), rows, validation, options)

    def _train(self, phase: Phase, closes: bool = True) -> History:
        loop = Loop(self)
        history = phase.run(loop, closes=closes)
        # The next phase has another loss, so it starts from the optimizer as this one found it.
        loop.reset_optimizer()
        self.trained, self.speaker_effects_ = True, None
        return history

    def _select(
        self,
        frozen: FrozenRepresentation,
        statistics: closed_form.SpeakerStatistics,
        rows: Rows,
        effects: np.ndarray | None = None,
    ) -> np.ndarray | list[np.ndarray]:
        if effects is None:
            effects = statistics.effects(self.l1_strength, self.adjust_for_label)
        self.speakers_, self._speaker_rows = rows.speakers, statistics.counts
        parts = [np.array(part) for part in frozen.split(effects.astype("float32"))]
        self.speaker_effects_ = parts if len(parts) > 1 else parts[0]
        return self.speaker_effects_

    @property
    def _effects(self) -> np.ndarray:
        """h(Z) of all branches, as (speakers, width)."""
        if self.speaker_effects_ is None:
            raise ValueError("There is no h(Z) to add noise by. Call `select` before `add`.")
        parts = keras.tree.flatten(self.speaker_effects_)
        return np.hstack([part.reshape(len(part), -1) for part in parts])

    def _addition_loop(self, phase: Phase) -> Loop:
        effects, speakers = self._effects, phase.rows.speakers
        known = pd.Index(self.speakers_).get_indexer(pd.Index(speakers))
        if (known < 0).any():
            raise ValueError(
                f"`groups` must hold only speakers that `select` saw. Received: "
                f"{speakers[known < 0][:3].tolist()}. Call `select` on the same rows."
            )
        if self.noise == "uniform":
            effects = np.full_like(effects, closed_form.uniform_scale(effects, self._speaker_rows))
        phase.options["depends_on"] = effects
        return addition_loop(phase.frozen, effects[known])


def _spec(values: np.ndarray | Tensor | None) -> keras.KerasTensor | None:
    if values is None:
        return None
    dtype = tf.as_dtype(getattr(values, "dtype", "float32"))
    return keras.KerasTensor((None, *values.shape[1:]), "float32" if dtype.is_floating else dtype)


def _without_state(setting: object) -> object:
    if isinstance(setting, keras.metrics.Metric | keras.optimizers.Optimizer):
        return type(setting).from_config(setting.get_config())
    return setting
