"""Epochs, validation, callbacks and history around the compiled steps."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from keras_zoo_core.cluster import is_chief
from keras_zoo_core.training.callbacks import (
    VariableHolder,
    for_this_worker,
    lend_optimizer,
    watches_batches,
)
from keras_zoo_core.training.checkpoints import Checkpoint, Progress
from keras_zoo_core.training.feeds import Feed, make_feed
from keras_zoo_core.training.fused_adam import fused_adam
from keras_zoo_core.training.step import LossFunction, Step, seed_states
from keras_zoo_core.training.strategies import from_chief, resolve_strategy, strategy_of

# Enough to hide the cost of a Python call, and few enough for Ctrl-C and the progress bar.
_STEPS_PER_CALL = 32


class Trainer:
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
    model : keras.Model, optional
        What callbacks see. Its regularisers and `add_loss` terms (means over the rows) join the
        loss, and its random layers draw different noise on each replica.
    metrics : list of keras.metrics.Metric
    strategy : None, str or tf.distribute.Strategy
        By default the one that the variables were made in; any other is refused. An optimizer or
        metric made outside its scope is replaced by a copy made inside.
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
        self.variables = list({id(variable): variable for variable in variables}.values())
        if not self.variables:
            raise ValueError(
                "variables must name at least one variable; received none. Build the model "
                "first, and check that it is trainable."
            )
        self.strategy = (
            strategy_of(self.variables) if strategy is None else resolve_strategy(strategy)
        )
        if not all(map(self._is_in_scope, self.variables)):
            raise ValueError(
                f"variables must be made in the scope of the strategy, {self.strategy}. "
                "Build the model inside `with strategy.scope():`."
            )
        with self.strategy.scope():
            self.optimizer = self._in_scope(keras.optimizers.get(optimizer))
            self.metrics = [self._in_scope(metric) for metric in metrics]
            if not self.optimizer.built:
                self.optimizer.build(self.variables)
        self.model = VariableHolder(self.variables) if model is None else model
        # A built optimizer may have been used; `reset_optimizer` returns to this point.
        self._optimizer_start = [tf.identity(slot.value) for slot in self.optimizer.variables]
        self._step = Step(
            loss_fn, self.variables, self.optimizer, model, self.metrics, self.strategy
        )
        self._traces: dict[tuple[bool, str], Callable] = {}

    def reset_optimizer(self) -> None:
        """Put the optimizer's moments, step count and learning rate back as they first were."""
        for slot, value in zip(self.optimizer.variables, self._optimizer_start, strict=True):
            slot.value.assign(value)

    def fit(
        self,
        data: Any,
        *,
        epochs: int = 1,
        batch_size: int = 32,
        sample_weight: Any = None,
        validation_data: Any = None,
        validation_weight: Any = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        shuffle: bool = True,
        seed: int | None = None,
        verbose: int = 0,
    ) -> keras.callbacks.History:
        """Train from the variables' and the optimizer's present state.

        Parameters
        ----------
        data, validation_data : nest of arrays, or batched tf.data.Dataset
            A batch has the same structure, with floats as `keras.config.floatx()`. Every worker
            passes the same data. A dataset is streamed, with its own batches and order.
        batch_size : int
            Rows in a step, over all replicas together.
        sample_weight, validation_weight : array of shape (n,), optional
        seed : int, optional
            Decides the order of the rows.
        verbose : int
            Anything but 0 shows a progress bar on stderr.

        Raises
        ------
        FloatingPointError
            When the loss or a variable stops being finite.
        """
        _require_count(epochs, "epochs", minimum=0)
        _require_count(batch_size, "batch_size", minimum=1)
        feed = make_feed(data, sample_weight, batch_size, ("data", "sample_weight"))
        validation = None
        if validation_data is not None:
            names = ("validation_data", "validation_weight")
            validation = make_feed(validation_data, validation_weight, batch_size, names)
        checkpoint = Checkpoint(
            self._resumable_variables,
            lambda: f"{feed.fingerprint()} {epochs} {shuffle} {seed} {self._optimizer_settings()}",
            self.strategy,
        )
        first_seed = from_chief(np.random.randint(2**31), self.strategy) if seed is None else seed
        progress = checkpoint.restore(Progress(seed=int(first_seed)))

        history = keras.callbacks.History()
        history.history = progress.history
        listeners = for_this_worker(callbacks or ())
        per_batch = any(map(watches_batches, callbacks or ()))
        bar = tqdm(
            desc="Training",
            unit="step",
            total=feed.steps and feed.steps * (epochs - progress.epochs_done),
            disable=not (verbose and is_chief()),
            leave=False,
        )
        with bar, lend_optimizer(self.model, self.optimizer), _sums_in_written_order():
            self.model.stop_training = False
            events = keras.callbacks.CallbackList(
                [*listeners, history], model=self.model, epochs=epochs, steps=feed.steps, verbose=0
            )
            if not progress.finished:
                events.on_train_begin()
                logs: dict[str, float] = {}
                while progress.epochs_done < epochs and not self.model.stop_training:
                    epoch = progress.epochs_done
                    rng = np.random.default_rng([progress.seed, epoch]) if shuffle else None
                    batch_events = events if per_batch else None
                    events.on_epoch_begin(epoch)
                    logs = self._pass(feed, True, rng, batch_events, bar)
                    self._share_moving_statistics()
                    if validation is not None:
                        events.on_test_begin()
                        scores = self._pass(validation, False, events=batch_events)
                        events.on_test_end(scores)
                        logs |= {f"val_{name}": value for name, value in scores.items()}
                    bar.set_postfix(logs, refresh=False)
                    events.on_epoch_end(epoch, logs)
                    progress.epochs_done += 1
                    checkpoint.save(progress)
                self._require_finite_variables()
                self.optimizer.finalize_variable_values(self.variables)
                events.on_train_end(logs)
                progress.finished = True
                checkpoint.save(progress)
        history.epoch = list(range(progress.epochs_done))
        return history

    def evaluate(
        self, data: Any, *, batch_size: int = 32, sample_weight: Any = None
    ) -> dict[str, float]:
        """The loss, logged values and metrics on `data`, with `training=False`."""
        _require_count(batch_size, "batch_size", minimum=1)
        return self._pass(
            make_feed(data, sample_weight, batch_size, ("data", "sample_weight")), False
        )

    def _pass(
        self,
        feed: Feed,
        training: bool,
        rng: np.random.Generator | None = None,
        events: keras.callbacks.CallbackList | None = None,
        bar: tqdm | None = None,
    ) -> dict[str, float]:
        """Go through the data once. `events` hears of every batch, at one step for each call."""
        run = self._trace(feed, training)
        phase = "train" if training else "test"
        steps_per_call = _STEPS_PER_CALL if events is None else 1
        for metric in self.metrics:
            metric.reset_state()
        steps, sums = 0, np.zeros(1)
        for arguments in feed.calls(steps_per_call, rng):
            if events is not None:
                getattr(events, f"on_{phase}_batch_begin")(steps)
            taken, new_sums = (result.numpy() for result in run(*arguments))
            steps, sums = steps + int(taken), sums + new_sums
            if taken:
                _require_finite_loss(self._step.means(sums, training)["loss"], training)
                if bar is not None:
                    bar.update(int(taken))
                if events is not None:
                    getattr(events, f"on_{phase}_batch_end")(steps - 1, self._logs(sums, training))
            if (
                taken < steps_per_call
                or steps == feed.steps
                or (training and self.model.stop_training)
            ):
                break
        if not steps:
            raise ValueError(
                f"The {'training' if training else 'validation'} dataset gave no batch. Pass one "
                "that has rows and can be read once for each epoch."
            )
        return self._logs(sums, training)

    def _logs(self, sums: np.ndarray, training: bool) -> dict[str, Any]:
        logs = self._step.means(sums, training)
        for metric in self.metrics:
            result = metric.result()
            named = result if isinstance(result, dict) else {metric.name: result}
            logs |= {name: np.asarray(value).tolist() for name, value in named.items()}
        return logs

    def _trace(self, feed: Feed, training: bool) -> Callable:
        key = (training, repr(feed.signature))
        if key not in self._traces:
            run, step = feed.run, partial(self._step, training=training)
            function = tf.function(lambda *arguments: run(step, *arguments), autograph=False)
            with self.strategy.scope(), fused_adam(self.optimizer, len(self.variables)):
                self._traces[key] = function.get_concrete_function(*feed.signature)
        return self._traces[key]

    def _share_moving_statistics(self) -> None:
        """Each replica keeps its own BatchNormalization averages; make them one model again."""
        if self.strategy.num_replicas_in_sync > 1:
            for variable in self.model.non_trainable_weights:
                if variable.name.startswith("moving_"):
                    variable.assign(from_chief(variable.numpy(), self.strategy))

    def _optimizer_settings(self) -> dict[str, Any]:
        # The name counts the optimizers made so far, which a rerun need not repeat.
        return self.optimizer.get_config() | {"name": type(self.optimizer).__name__}

    def _resumable_variables(self) -> list[keras.Variable]:
        trained = {id(variable) for variable in self.variables}
        others = [weight for weight in self.model.weights if id(weight) not in trained]
        return [*self.variables, *others, *seed_states(self.model), *self.optimizer.variables]

    def _require_finite_variables(self) -> None:
        for variable in self.variables:
            if not np.isfinite(variable.numpy()).all():
                raise FloatingPointError(f"Training made {variable.path} non-finite. {_REMEDY}")

    def _is_in_scope(self, variable: keras.Variable) -> bool:
        return bool(self.strategy.extended.variable_created_in_scope(variable.value))

    def _in_scope(self, thing: Any) -> Any:
        if all(map(self._is_in_scope, thing.variables)):
            return thing
        return type(thing).from_config(thing.get_config())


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


@contextmanager
def _sums_in_written_order() -> Iterator[None]:
    """TensorFlow would reorder sums by the layers' names, which count the layers made before.

    The same seed would then give other last digits the second time in a process.
    """
    option = "arithmetic_optimization"
    before = tf.config.optimizer.get_experimental_options().get(option)
    tf.config.optimizer.set_experimental_options({option: False})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({option: before})


_REMEDY = "Check the inputs for NaN, infinite or huge values, or lower the learning rate."


def _require_finite_loss(loss: float, training: bool) -> None:
    if not math.isfinite(loss):
        phase = "training" if training else "validation"
        raise FloatingPointError(f"The {phase} loss became {loss}. {_REMEDY}")


def _require_count(value: Any, name: str, *, minimum: int) -> None:
    if not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number from {minimum} up; received {value!r}.")
