"""Epochs, validation, callbacks and history around the compiled steps."""

import math
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_zoo_core.training.callbacks import Events, lend_optimizer
from keras_zoo_core.training.checkpoints import Checkpoint, Progress
from keras_zoo_core.training.feeds import Feed, make_feed, no_batch
from keras_zoo_core.training.fingerprints import digest_of, digest_of_constants
from keras_zoo_core.training.step import Step, seed_states
from keras_zoo_core.training.strategies import from_chief

# Enough to hide the cost of a Python call, and few enough for Ctrl-C and the progress bar.
_STEPS_PER_CALL = 32
_REMEDY = "Check the inputs for NaN, infinite or huge values, or lower the learning rate."


class Loop:
    """Runs a `Step` as Keras's `fit` and `evaluate` would, and keeps its traces between calls."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.model, self.optimizer, self.strategy = step.model, step.optimizer, step.strategy
        self._optimizer_start: list[tf.Tensor] = []
        self._traces: dict[tuple[bool, str], Any] = {}

    def reset_optimizer(self) -> None:
        """Put the optimizer's moments, step count and learning rate back as they first were."""
        for slot, value in zip(self.optimizer.variables, self._optimizer_start, strict=False):
            slot.value.assign(value)

    def run_epochs(
        self,
        data: Any,
        validation_data: Any = None,
        *,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = 0,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        shuffle: bool = True,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | Container[int] = 1,
        seed: int | None = None,
        depends_on: Any = (),
        opens: bool = True,
        closes: bool = True,
    ) -> keras.callbacks.History:
        """Train. Most arguments are those of Keras's `fit`; `Trainer.fit` explains the next two.

        Several calls can look like one fit to the callbacks: only the first `opens` it, and only
        the last `closes` it.
        """
        _require_counts(0, epochs=epochs, initial_epoch=initial_epoch)
        feed = self._feed(data, batch_size, steps_per_epoch, "data")
        validation = None
        if validation_data is not None:
            size = validation_batch_size or batch_size
            validation = self._feed(validation_data, size, validation_steps, "validation_data")
        if isinstance(validation_freq, int):
            _require_counts(1, validation_freq=validation_freq)
            validation_freq = range(0, epochs + 1, validation_freq)
        self._prepare(feed, training=True)
        events = Events(callbacks, self.model, verbose, epochs=epochs, steps=feed.steps)
        settings = (initial_epoch, epochs, shuffle, seed, depends_on)
        checkpoint = Checkpoint(
            self._resumable_variables,
            lambda: self._fingerprint(feed, validation, settings),
            self.strategy,
        )
        first_seed = from_chief(np.random.randint(2**31), self.strategy) if seed is None else seed
        progress = checkpoint.restore(Progress(seed=int(first_seed), next_epoch=initial_epoch))
        feed.start(initial_epoch, progress.next_epoch - initial_epoch)
        logs: dict[str, Any] = {}
        with lend_optimizer(self.model, self.optimizer), _sums_in_written_order():
            events.begin(progress, initial_epoch, opens)
            while progress.next_epoch < epochs and not self.model.stop_training:
                epoch = progress.next_epoch
                events.on_epoch_begin(epoch)
                logs = self._pass(feed, True, events, progress.seed if shuffle else None)
                self._share_moving_statistics()
                if validation is not None and epoch + 1 in validation_freq:
                    scores = self._test(validation, events)
                    logs |= {f"val_{name}": value for name, value in scores.items()}
                events.on_epoch_end(epoch, logs)
                progress.next_epoch += 1
                checkpoint.save(events.record(progress))
            self._require_finite_variables()
            if progress.next_epoch > initial_epoch:
                self.optimizer.finalize_variable_values(self.step.variables)
            events.end(logs, closes)
        return events.history

    def run_test(
        self,
        data: Any,
        batch_size: int | None = None,
        steps: int | None = None,
        verbose: int | str = 0,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
    ) -> dict[str, Any]:
        feed = self._feed(data, batch_size, steps, "data")
        self._prepare(feed, training=False)
        return self._test(feed, Events(callbacks, self.model, verbose, epochs=1, steps=feed.steps))

    def _feed(self, data: Any, batch_size: int | None, steps: int | None, name: str) -> Feed:
        _require_counts(1, batch_size=batch_size, steps=steps)
        return make_feed(data, batch_size, steps, name)

    def _prepare(self, feed: Feed, training: bool) -> None:
        """Make every variable, which cannot be done inside the traced loop."""
        with self.strategy.scope():
            if not self._traces:
                self.step.build(feed.first_rows)
            if training and not self._optimizer_start:
                if not self.optimizer.built:
                    self.optimizer.build(self.step.variables)
                slots = self.optimizer.variables
                self._optimizer_start = [tf.identity(slot.value) for slot in slots]

    def _test(self, feed: Feed, events: Events) -> dict[str, Any]:
        self.model.stop_evaluating = False
        events.on_test_begin()
        feed.rewind()
        logs = self._pass(feed, False, events)
        events.on_test_end(logs)
        return logs

    def _pass(
        self, feed: Feed, training: bool, events: Events, seed: int | None = None
    ) -> dict[str, Any]:
        """Go through the data once."""
        run, phase = self._runner(feed, training), "train" if training else "test"
        per_call = self.model.steps_per_execution if events.watches_batches else _STEPS_PER_CALL
        for metric in self.step.metrics:
            metric.reset_state()
        steps, totals = 0, tf.zeros([1], tf.float64)
        for arguments in feed.calls(per_call, seed):
            getattr(events, f"on_{phase}_batch_begin")(steps)
            taken, totals = run(totals, *arguments)
            if not int(taken):
                break
            steps += int(taken)
            logs = self.step.logs(totals.numpy(), training)
            if not math.isfinite(loss := logs.get("loss", 0.0)):
                kind = "training" if training else "validation"
                raise FloatingPointError(f"The {kind} loss became {loss}. {_REMEDY}")
            getattr(events, f"on_{phase}_batch_end")(steps - 1, logs)
            stopped = self.model.stop_training if training else self.model.stop_evaluating
            if stopped or steps == feed.steps:
                break
        if not steps:
            raise no_batch("data" if training else "validation_data")
        return logs

    def _runner(self, feed: Feed, training: bool) -> Any:
        step, feed_run = self.step, feed.run

        def run(*arguments: Any) -> tuple:
            with step.strategy.scope(), step.adapted_optimizer(training):
                return feed_run(partial(step, training=training), *arguments)

        if step.run_eagerly:
            return run
        key = (training, repr(feed.signature))
        if key not in self._traces:
            signature = (tf.TensorSpec([None], tf.float64), *feed.signature)
            self._traces[key] = tf.function(run, autograph=False).get_concrete_function(*signature)
        return self._traces[key]

    def _share_moving_statistics(self) -> None:
        """Each replica keeps its own BatchNormalization averages; make them one model again."""
        if self.strategy.num_replicas_in_sync > 1:
            for variable in self.model.non_trainable_weights:
                if variable.name.startswith("moving_"):
                    variable.assign(from_chief(variable.numpy(), self.strategy))

    def _fingerprint(self, feed: Feed, validation: Feed | None, settings: Any) -> str:
        # The name counts the optimizers made so far, which a rerun need not repeat.
        optimizer = getattr(self.optimizer, "inner_optimizer", self.optimizer)
        config = optimizer.get_config() | {"name": type(optimizer).__name__}
        constants = self.step.run_eagerly or digest_of_constants(self._runner(feed, True))
        data = [feed.fingerprint(), validation and validation.fingerprint()]
        return digest_of([data, settings, repr(config), constants, self.step.settings()])

    def _resumable_variables(self) -> list[keras.Variable]:
        trained = {id(variable) for variable in self.step.variables}
        others = [weight for weight in self.model.weights if id(weight) not in trained]
        return [*self.step.variables, *others, *seed_states(self.model), *self.optimizer.variables]

    def _require_finite_variables(self) -> None:
        for variable in self.step.variables:
            if not np.isfinite(variable.numpy()).all():
                raise FloatingPointError(f"Training made {variable.path} non-finite. {_REMEDY}")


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


def _require_counts(minimum: int, **counts: Any) -> None:
    for name, value in counts.items():
        if value is not None and not (isinstance(value, Integral) and int(value) >= minimum):
            raise ValueError(
                f"{name} must be a whole number from {minimum} up; received {value!r}."
            )
