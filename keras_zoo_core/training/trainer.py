"""Training an explicit list of variables on a loss function."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_zoo_core.training.arguments import checked_weights
from keras_zoo_core.training.callbacks import VariableHolder
from keras_zoo_core.training.feeds import count_rows
from keras_zoo_core.training.loop import Loop
from keras_zoo_core.training.step import Step
from keras_zoo_core.training.strategies import in_scope, is_in_scope, resolve_strategy, strategy_of

LossFunction = Callable[[Any, bool], Any]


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
        optimizer: Any,
        model: keras.Model | None = None,
        metrics: Sequence[keras.metrics.Metric] = (),
        strategy: Any = None,
    ) -> None:
        variables = list({id(variable): variable for variable in variables}.values())
        if not variables:
            raise ValueError(
                "variables must name at least one variable; received none. Build the model "
                "first, and check that it is trainable."
            )
        strategy = strategy_of(variables) if strategy is None else resolve_strategy(strategy)
        if not is_in_scope(variables, strategy):
            raise ValueError(
                f"variables must be made in the scope of the strategy, {strategy}. "
                "Build the model inside `with strategy.scope():`."
            )
        model = VariableHolder(variables) if model is None else model
        with strategy.scope():
            optimizer = in_scope(keras.optimizers.get(optimizer), strategy)
            is_scaled = isinstance(optimizer, keras.optimizers.LossScaleOptimizer)
            if model.dtype_policy.name == "mixed_float16" and not is_scaled:
                optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
            metrics = [in_scope(metric, strategy) for metric in metrics]
        super().__init__(_LossStep(loss_fn, model, variables, optimizer, metrics, strategy))

    def fit(
        self,
        data: Any,
        *,
        sample_weight: Any = None,
        validation_data: Any = None,
        validation_weight: Any = None,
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
            Whatever `loss_fn` reads through Python while it runs. A checkpoint is resumed only if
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
        if validation_data is not None:
            validation_data = _weighted(
                validation_data, validation_weight, "validation_data", "validation_weight"
            )
        return self.run_epochs(_weighted(data, sample_weight), validation_data, **options)

    def evaluate(
        self, data: Any, *, batch_size: int = 32, sample_weight: Any = None
    ) -> dict[str, float]:
        """The loss, logged values and metrics on `data`, with `training=False`."""
        return self.run_test(_weighted(data, sample_weight), batch_size)


def train(
    loss_fn: LossFunction,
    variables: Sequence[keras.Variable],
    data: Any,
    *,
    optimizer: Any,
    model: keras.Model | None = None,
    metrics: Sequence[keras.metrics.Metric] = (),
    strategy: Any = None,
    **fit_arguments: Any,
) -> keras.callbacks.History:
    """Train once: `Trainer(...).fit(data, **fit_arguments)`."""
    trainer = Trainer(
        loss_fn, variables, optimizer=optimizer, model=model, metrics=metrics, strategy=strategy
    )
    return trainer.fit(data, **fit_arguments)


def _weighted(
    data: Any, weights: Any, name: str = "data", weight_name: str = "sample_weight"
) -> Any:
    """Pairs (batch, weights), or a dataset of (batch,)."""
    if not isinstance(data, tf.data.Dataset):
        rows = count_rows(data, name)
        weights = np.ones(rows) if weights is None else weights
        return data, checked_weights(weights, rows, weight_name)
    if weights is not None:
        raise ValueError(
            f"{weight_name} cannot be matched to the rows of a tf.data.Dataset. Put the "
            'weights in the dataset and return them from loss_fn under the key "sample_weight".'
        )
    return tf.data.Dataset.zip((data,))


class _LossStep(Step):
    def __init__(self, loss_fn: LossFunction, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.loss_fn = loss_fn
        self._logged: dict[bool, list[str]] = {}

    def on_rows(self, batch: Any, training: bool) -> tf.Tensor:
        rows = tf.shape(tf.nest.flatten(batch)[0])[:1]
        batch, weights = (*batch, tf.ones(rows, keras.config.floatx()))[:2]
        tensors = [variable.value for variable in self.variables]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            if training:
                tape.watch(tensors)
            values, penalty = self._forward(batch, training)
            targets = [values.pop(key) for key in ("y_true", "y_pred") if key in values]
            values = {key: _per_row(key, value, weights) for key, value in values.items()}
            weights = weights * values.pop("sample_weight", 1.0)
            loss = tf.reduce_mean(values.pop("loss") * weights) + penalty
            objective = self.optimizer.scale_loss(loss / self.replicas)
        if training:
            self._apply(tape.gradient(objective, tensors))
        if self.metrics and len(targets) != 2:
            raise ValueError(
                'With metrics, loss_fn must return a dict that has "y_true" and "y_pred" beside '
                '"loss". Add them, or pass no metrics.'
            )
        for metric in self.metrics:
            metric.update_state(*targets, sample_weight=weights)
        self._logged[training] = list(values)
        others = [tf.reduce_mean(value * weights) for value in values.values()]
        return tf.cast(tf.stack([1.0, tf.reduce_mean(weights), loss, *others]), tf.float64)

    def accumulate(self, totals: tf.Tensor, means: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        return totals + means * rows

    def logs(self, totals: np.ndarray, training: bool) -> dict[str, Any]:
        rows, weight, loss, *others = totals.tolist()
        named = zip(self._logged[training], others, strict=True)
        logs = {"loss": loss / rows} | {name: total / (weight or 1.0) for name, total in named}
        for metric in self.metrics:
            result = metric.result()
            results = result if isinstance(result, dict) else {metric.name: result}
            logs |= {name: np.asarray(value).tolist() for name, value in results.items()}
        return logs

    def _forward(self, batch: Any, training: bool) -> tuple[dict[str, Any], Any]:
        # Layers that loss_fn does not call still hold the losses of their last call.
        stale = list(self.model.losses)
        result = self.loss_fn(batch, training)
        values = dict(result) if isinstance(result, Mapping) else {"loss": result}
        if "loss" not in values:
            raise ValueError(
                f'A dict from loss_fn must have the key "loss"; received {sorted(values)}. '
                "Put the per-row loss under that key."
            )
        fresh = [loss for loss in self.model.losses if not any(loss is old for old in stale)]
        return values, sum(tf.cast(tf.reduce_sum(loss), keras.config.floatx()) for loss in fresh)

    def _apply(self, gradients: list[Any]) -> None:
        pairs = [
            pair for pair in zip(gradients, self.variables, strict=True) if pair[0] is not None
        ]
        if not pairs:
            raise ValueError(
                "The loss depends on none of the variables. Pass the variables that loss_fn uses."
            )
        self.optimizer.apply(*(list(column) for column in zip(*pairs, strict=True)))


def _per_row(name: str, value: Any, weights: tf.Tensor) -> tf.Tensor:
    value = tf.cast(value, weights.dtype)
    if value.shape.rank == 2 and value.shape[1] == 1:
        value = value[:, 0]
    if value.shape.rank not in (1, None):
        raise ValueError(
            f"loss_fn must give one {name!r} for each row, shape (n,); received shape "
            f"{value.shape}. Reduce over every axis but the first."
        )
    return tf.reshape(value, tf.shape(weights))
