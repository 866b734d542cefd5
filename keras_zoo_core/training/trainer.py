"""Training an explicit list of variables on a loss function."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import keras
import tensorflow as tf
from numpy.typing import ArrayLike

from keras_zoo_core.tensors import Nest, Tensor
from keras_zoo_core.training.arguments import Data, Inputs, as_data
from keras_zoo_core.training.loop import Loop
from keras_zoo_core.training.model import LoopModel, OptimizerLike
from keras_zoo_core.training.step import Logs
from keras_zoo_core.training.strategies import StrategyLike, in_scope, resolve_strategy, strategy_of

# Takes a batch, in whatever structure the data has, and whether this is training.
LossFunction: TypeAlias = Callable[[Any, bool], Tensor | Mapping[str, Tensor]]


class Trainer(Loop):
    """Trains an explicit list of variables, and keeps its trace from one fit to the next.

    Parameters
    ----------
    loss_fn : callable
        `loss_fn(batch, training)` returns the loss of each row, shape (n,), or a dict with it
        under "loss". In a dict, "sample_weight" multiplies the rows' weights, "y_true" and "y_pred"
        go to `metrics`, and any other per-row value is logged as a weighted mean. As in Keras, a
        batch's loss is its weighted sum divided by its number of rows. It is traced without
        AutoGraph: use `keras.ops.cond`, not `if`, on tensors.
    variables : list of keras.Variable
        The only variables that the optimizer changes.
    optimizer : str or keras.optimizers.Optimizer
        Under "mixed_float16" it is wrapped in a `LossScaleOptimizer`, as `compile` would do.
    model : keras.Model, optional
        What callbacks see. Its regularisers and `add_loss` terms (means over the rows) join the
        loss, and its random layers draw different noise on each replica.
    metrics : list of keras.metrics.Metric
    strategy : None, str or tf.distribute.Strategy
        By default the one that the variables were made in; any other is refused. An optimizer or
        metric made outside its scope is replaced by a copy made inside.

    Examples
    --------
    >>> import numpy as np
    >>> centre = keras.Variable(0.0)
    >>> trainer = Trainer(lambda rows, _: (centre - rows) ** 2, [centre], optimizer="sgd")
    >>> trainer.fit(np.array([1.0, 3.0])).history
    {'loss': [5.0]}
    """

    def __init__(
        self,
        loss_fn: LossFunction,
        variables: Sequence[keras.Variable],
        *,
        optimizer: OptimizerLike,
        model: keras.Model | None = None,
        metrics: Sequence[keras.metrics.Metric] = (),
        strategy: StrategyLike = None,
    ) -> None:
        if not variables:
            raise ValueError(
                "variables must name at least one variable; received none. Build the model "
                "first, and check that it is trainable."
            )
        chosen = strategy_of(variables) if strategy is None else resolve_strategy(strategy)
        if not all(chosen.extended.variable_created_in_scope(v.value) for v in variables):
            raise ValueError(
                f"variables must be made in the scope of the strategy, {chosen}. "
                "Build the model inside `with strategy.scope():`."
            )
        with chosen.scope():
            trained = _LossModel(loss_fn, variables, model, [in_scope(m, chosen) for m in metrics])
            trained.compile(optimizer, jit_compile=False)
        super().__init__(trained, shown_model=model)

    def fit(
        self,
        data: Inputs,
        *,
        sample_weight: ArrayLike | None = None,
        validation_data: Inputs | None = None,
        validation_weight: ArrayLike | None = None,
        **options: Any,
    ) -> keras.callbacks.History:
        """Train from the variables' and the optimizer's present state.

        Parameters
        ----------
        data, validation_data : nest of arrays, or batched tf.data.Dataset
            A batch has the same structure, with floats as `keras.config.floatx()`. Every worker
            passes the same data. A dataset is streamed, with its own batches and order.
        sample_weight, validation_weight : array of shape (n,), optional
        seed : int, optional
            Decides the order of the rows.
        depends_on : nest of arrays, texts and numbers, optional
            Whatever `loss_fn` reads besides the batch and `model`. A checkpoint is resumed only if
            this is the same.
        **options
            As in Keras: `epochs`, `batch_size` (over all replicas together), `callbacks`,
            `shuffle`, `verbose` (0 by default), `initial_epoch`, `steps_per_epoch`,
            `validation_steps`, `validation_batch_size` and `validation_freq`.

        Raises
        ------
        FloatingPointError
            When the loss or a variable stops being finite.
        """
        validation = None if validation_data is None else _as_x(validation_data, validation_weight)
        # Callbacks reach the learning rate through the model that they see.
        own_optimizer = getattr(self.shown_model, "optimizer", None)
        self.shown_model.optimizer = self.optimizer
        try:
            return self.run_epochs(_as_x(data, sample_weight), validation, **options)
        finally:
            self.shown_model.optimizer = own_optimizer

    def evaluate(
        self, data: Inputs, *, batch_size: int = 32, sample_weight: ArrayLike | None = None
    ) -> Logs:
        """The loss, logged values and metrics on `data`, with `training=False`."""
        return self.run_test(_as_x(data, sample_weight), batch_size)


def train(
    loss_fn: LossFunction,
    variables: Sequence[keras.Variable],
    data: Inputs,
    *,
    optimizer: OptimizerLike,
    model: keras.Model | None = None,
    metrics: Sequence[keras.metrics.Metric] = (),
    strategy: StrategyLike = None,
    **fit_arguments: Any,
) -> keras.callbacks.History:
    """Train once: `Trainer(...).fit(data, **fit_arguments)`."""
    trainer = Trainer(
        loss_fn, variables, optimizer=optimizer, model=model, metrics=metrics, strategy=strategy
    )
    return trainer.fit(data, **fit_arguments)


def _as_x(data: Inputs, weights: ArrayLike | None) -> Data:
    """All of a batch goes to `loss_fn`, also the second part of a dataset's tuple."""
    whole = tf.data.Dataset.zip((data,)) if isinstance(data, tf.data.Dataset) else data
    return as_data(whole, sample_weight=weights)


class _LossModel(LoopModel):
    """A loss function and its variables, in the form that Keras's own `train_step` trains."""

    def __init__(
        self,
        loss_fn: LossFunction,
        variables: Sequence[keras.Variable],
        inner: keras.Model | None,
        metrics: list[keras.metrics.Metric],
    ) -> None:
        super().__init__(dtype=None if inner is None else inner.dtype_policy, autocast=False)
        self.trained = list({id(variable): variable for variable in variables}.values())
        self.loss_fn, self.inner, self.given_metrics = loss_fn, inner, metrics
        self.means: dict[str, keras.metrics.Mean] = {}

    @property
    def trainable_weights(self) -> list[keras.Variable]:
        return list(self.trained)

    trainable_variables = trainable_weights

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        """Without those that `inner` was compiled with."""
        own = [metric for metric in super().metrics if metric.name == "loss"][:1]
        return [*own, *self.means.values(), *self.given_metrics]

    def __call__(self, batch: Nest, training: bool = False) -> dict[str, Tensor]:
        # Layers that loss_fn does not call still hold the losses of their last call.
        stale = list(self.losses)
        result = self.loss_fn(batch, training)
        values = dict(result) if isinstance(result, Mapping) else {"loss": result}
        if "loss" not in values or (self.given_metrics and not {"y_true", "y_pred"} <= set(values)):
            raise ValueError(
                'A dict from loss_fn must have the key "loss" and, with metrics, "y_true" and '
                f'"y_pred"; received {sorted(values)}.'
            )
        fresh = [loss for loss in self.losses if not any(loss is old for old in stale)]
        return values | {"penalties": fresh}

    def call(self, batch: Nest, training: bool = False) -> None:
        """Tells Keras that the model takes `training`."""

    def compute_loss(
        self,
        x: Nest,
        y: None,
        y_pred: dict[str, Tensor],
        sample_weight: Tensor | None = None,
        training: bool = True,
    ) -> Tensor:
        values = dict(y_pred)
        penalty = sum(tf.cast(tf.reduce_sum(one), "float32") for one in values.pop("penalties"))
        targets = [values.pop(key) for key in ("y_true", "y_pred") if key in values]
        values = {name: _per_row(name, value) for name, value in values.items()}
        losses = values.pop("loss")
        weights = tf.ones_like(losses) * values.pop("sample_weight", 1.0)
        if sample_weight is not None:
            weights *= _per_row("sample_weight", sample_weight)
        for name, value in values.items():
            if name not in self.means:
                self.means[name] = keras.metrics.Mean(name=name)
            self.means[name].update_state(value, weights)
        for metric in self.given_metrics:
            metric.update_state(*targets, sample_weight=weights)
        replicas = tf.distribute.get_strategy().num_replicas_in_sync
        return (tf.reduce_mean(losses * weights) + penalty) / replicas


def _per_row(name: str, value: Tensor) -> Tensor:
    value = tf.cast(value, "float32")
    if value.shape.rank is not None and (value.shape.rank == 0 or value.shape[1:] not in ([], [1])):
        raise ValueError(
            f"loss_fn must give one {name!r} for each row, shape (n,); received shape "
            f"{value.shape}. Reduce over every axis but the first."
        )
    return tf.reshape(value, [-1])
