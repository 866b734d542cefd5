"""Select-Additive Learning around any Keras representation and head."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
from keras.callbacks import History
from sklearn.model_selection import ParameterGrid

from keras_sal.networks.sal.closed_form import LinearMoments, noise_covariance
from keras_sal.networks.sal.cutting import split_model
from keras_sal.networks.sal.phases import joined_history
from keras_sal.networks.sal.rows import as_rows, row_weights
from keras_sal.networks.sal.selection import select_by_gradient
from keras_sal.networks.sal.state import TUNABLE, SelectingHalves
from keras_zoo_core.checks import require_choice
from keras_zoo_core.training import strategy_of


@keras.saving.register_keras_serializable(package="keras_sal")
class SALModel(SelectingHalves):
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
        h(Z). Neither attribute is saved with the model.

    Examples
    --------
    >>> x, speakers = np.random.default_rng(0).normal(size=(40, 5)), np.arange(40) % 4
    >>> model = SALModel(keras.layers.Dense(8, "tanh"), keras.layers.Dense(1, "sigmoid"))
    >>> model.compile("adam", "binary_crossentropy")
    >>> model.fit(x, x[:, 0] > 0, groups=speakers, epochs=1, verbose=0).phases
    ['train', 'add']
    """

    @classmethod
    def from_model(
        cls, model: keras.Model, layer: str | Sequence[str] | None, **kwargs: Any
    ) -> Self:
        """Cut a trained model after the layer of this name, or at its inputs for None.

        The layer may lie on one branch, and a list cuts several. Only those get noise. The head is
        a copy of what comes after them, so SAL leaves `model` as it is. Its loss and optimizer
        settings are taken over.
        """
        with strategy_of(model.weights).scope():
            representation, head, branches = split_model(model, layer)
            own = {"trained": True, "branches": branches, "dtype": model.dtype_policy}
            sal = cls(representation, head, **own | kwargs)
            if model.compiled:
                optimizer = type(model.optimizer).from_config(model.optimizer.get_config())
                weights = model.get_compile_config()["loss_weights"]
                sal.compile(optimizer, model.loss, keras.saving.deserialize_keras_object(weights))
        return sal

    def fit(  # type: ignore[override]
        self,
        x: Any,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 10,
        *,
        groups: Any = None,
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
        histories, addition = {}, {"epochs": epochs if addition_epochs is None else addition_epochs}
        if not self.trained:
            histories["train"] = self._train(phase, closes=False)
            first = options.get("initial_epoch", 0) + len(histories["train"].epoch)
            addition = {
                "initial_epoch": first,
                "epochs": first + addition["epochs"],
                "opens": False,
            }
        phase = phase.cached(self._cache_bytes)
        self._select(phase.frozen, phase.rows)
        histories["add"] = phase.run(self._addition_loop(phase), **addition)
        self.history = joined_history(histories)
        return self.history

    def pretrain(self, x: Any, y: Any = None, *, groups: Any = None, **options: Any) -> History:
        """The first phase alone: train g and f as an ordinary network. Takes `fit`'s arguments."""
        return self._train(self._phase(x, y, groups, **options))

    def select(
        self,
        x: Any,
        y: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        selector: keras.Model | None = None,
        **fit_arguments: Any,
    ) -> Any:
        """Find h(Z) with g frozen, and return `speaker_effects_`.

        Without a `selector`, h is linear and one pass over the data solves Eq. 1 exactly. A
        `selector` is any other h: a model from a speaker's position in `speakers_` (the sorted
        ids, as strings) to g's shape. The remaining arguments say how to train it: `optimizer`
        ("adam"), `epochs` (50) and others of `fit`.
        """
        rows = as_rows(x, y, groups, sample_weight, fit_arguments.get("steps_per_epoch"))
        frozen = self._prepare(rows)
        if selector is None:
            if unused := sorted(fit_arguments.keys() - {"steps_per_epoch", "verbose"}):
                warnings.warn(
                    f"Without a `selector`, `select` does not use {unused}.", stacklevel=2
                )
            self._select(frozen, rows)
            return self.speaker_effects_
        rows = frozen.cache(rows, self.max_cache_bytes)
        statistics = frozen.statistics(rows)
        with self.training_strategy.scope():
            selector(np.zeros(1, "int32"))
        effects = select_by_gradient(
            selector,
            frozen,
            rows,
            self.l1_strength,
            statistics.label_model() if self.adjust_for_label else None,
            **{"optimizer": "adam", "epochs": 50, "seed": self.seed, **fit_arguments},
        )
        self._select(frozen, rows, statistics, effects)
        return self.speaker_effects_

    def add(self, x: Any, y: Any = None, *, groups: Any = None, **options: Any) -> History:
        """Train f on g(X) + h(Z) * noise, with g and h frozen. Takes `fit`'s arguments."""
        phase = self._phase(x, y, groups, **options).cached(self._cache_bytes)
        return phase.run(self._addition_loop(phase))

    def solve_head(
        self, x: Any, y: Any, *, groups: Any, ridge: float = 0.0, sample_weight: Any = None
    ) -> None:
        """Select, then add in closed form, for a head that is one linear `Dense` layer.

        This is the exact minimum of Eq. 2's mean squared error plus `ridge` times the kernel's
        squared norm. It holds g(X) in memory.
        """
        rows = as_rows(x, y, groups, sample_weight)
        frozen = self._prepare(rows)
        layers = getattr(self.head, "layers", [self.head])
        dense, *others = (one for one in layers if not isinstance(one, keras.layers.InputLayer))
        is_dense = isinstance(dense, keras.layers.Dense) and dense.use_bias and not others
        if not is_dense or dense.activation is not keras.activations.linear:
            raise ValueError(
                "`head` must be one Dense layer with a bias and no activation. Received: "
                f"{self.head!r}. Train any other head with `add`."
            )
        rows = frozen.cache(rows, 2**62)
        self._select(frozen, rows)
        noise = noise_covariance(self._effects, self._speaker_rows, self.noise)
        data = rows.data
        parts = frozen.matrix(frozen.of(data)), frozen.labels(data), row_weights(data)
        moments = LinearMoments(*map(np.asarray, parts))
        kernel = moments.kernel(self.noise_scale**2 * noise, ridge)
        dense.set_weights([kernel, moments.mean_target - moments.mean_feature @ kernel])
        self.trained = True

    def tune(
        self, x: Any, y: Any = None, *, groups: Any = None, grid: Any, **options: Any
    ) -> pd.DataFrame:
        """Select and add once for each setting, always from the present head, and keep the best.

        `grid` is a scikit-learn parameter grid over `noise_scale`, `l1_strength`,
        `adjust_for_label` and `noise`. The other arguments are `fit`'s, and must include
        `validation_data` or `validation_split`. Returns each setting's loss on those rows.
        """
        settings = list(ParameterGrid(grid))
        for name in set().union(*settings):
            require_choice(name, TUNABLE, "grid")
        phase = self._phase(x, y, groups, **options).cached(self._cache_bytes)
        if phase.validation is None:
            raise ValueError("`validation_data` must hold rows to compare on. Received: None.")
        statistics = phase.frozen.statistics(phase.rows)
        start, defaults = self.head.get_weights(), {name: getattr(self, name) for name in TUNABLE}
        results: list[dict[str, Any]] = []

        def apply(setting: dict[str, Any], weights: list[np.ndarray]) -> None:
            for name, value in (defaults | setting).items():
                setattr(self, name, value)
            self._check_settings()
            self.head.set_weights(weights)
            self._select(phase.frozen, phase.rows, statistics)

        for setting in settings:
            apply(setting, start)
            loop = self._addition_loop(phase)
            phase.run(loop)
            loop.reset_optimizer()
            loss = phase.validation_loss(loop)
            if all(loss < result["val_loss"] for result in results):
                best = setting, self.head.get_weights()
            results.append(defaults | setting | {"val_loss": loss})
        apply(*best)
        return pd.DataFrame(results)
