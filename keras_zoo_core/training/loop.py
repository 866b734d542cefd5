"""Epochs, validation, callbacks and history around a step."""

import math
from collections.abc import Container, Sequence
from itertools import islice

import keras
import numpy as np
import tensorflow as tf

from keras_zoo_core.tensors import Nest, Tensor
from keras_zoo_core.training.arguments import Data, require_counts
from keras_zoo_core.training.callbacks import Events
from keras_zoo_core.training.checkpoints import EpochCheckpoint, Progress
from keras_zoo_core.training.feed import Feed, Sweep
from keras_zoo_core.training.step import Logs, Step, StepContext
from keras_zoo_core.training.strategies import from_chief

# Enough to hide the cost of a call from Python, and few enough for Ctrl-C and the progress bar.
_STEPS_PER_CALL = 32
_REMEDY = "Check the inputs for NaN, infinite or huge values, or lower the learning rate."


class Loop:
    """Trains and tests a compiled `LoopModel` as Keras would, and keeps its traces between calls.

    Callbacks are shown `shown_model`, which by default is the model.
    """

    def __init__(
        self,
        model: keras.Model,
        context: StepContext | None = None,
        shown_model: keras.Model | None = None,
    ) -> None:
        self.step = Step(model, context)
        self.model, self.optimizer, self.strategy = model, model.optimizer, self.step.strategy
        self.shown_model = model if shown_model is None else shown_model
        self._is_built = False
        self._optimizer_start: list[Tensor] = []

    def reset_optimizer(self) -> None:
        """Put the optimizer's moments, step count and learning rate back as they first were."""
        for slot, value in zip(self.optimizer.variables, self._optimizer_start, strict=False):
            slot.value.assign(value)

    def run_epochs(
        self,
        data: Data,
        validation_data: Data | None = None,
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
        depends_on: Nest = (),
        opens: bool = True,
        closes: bool = True,
    ) -> keras.callbacks.History:
        """Train. Most arguments are those of Keras's `fit`; `Trainer.fit` explains the next two.

        Several calls can look like one fit to the callbacks: only the first `opens` it, and only
        the last `closes` it.
        """
        require_counts(0, epochs=epochs, initial_epoch=initial_epoch)
        feed, validation = Feed(data, batch_size, steps_per_epoch, "data"), None
        if validation_data is not None:
            size = validation_batch_size or batch_size
            validation = Feed(validation_data, size, validation_steps, "validation_data")
        if isinstance(validation_freq, int):
            require_counts(1, validation_freq=validation_freq)
            validation_freq = range(0, epochs + 1, validation_freq)
        self._build(feed, training=True)
        events = Events(callbacks, self.shown_model, verbose, True, epochs=epochs, steps=feed.steps)
        settings = (initial_epoch, epochs, batch_size, feed.steps, shuffle, seed, depends_on)
        checkpoint = EpochCheckpoint(self.model, self.shown_model, [feed, validation], settings)
        first_seed = from_chief(np.random.randint(2**31), self.strategy) if seed is None else seed
        progress = checkpoint.restore(Progress(seed=int(first_seed), next_epoch=initial_epoch))
        done = progress.next_epoch - initial_epoch
        coming = feed.epochs(initial_epoch, done, progress.seed if shuffle else None)
        logs: Logs = {}
        events.begin(progress, initial_epoch, opens)
        while progress.next_epoch < epochs and not events.model.stop_training:
            epoch = progress.next_epoch
            events.on_epoch_begin(epoch)
            logs = self._pass(next(coming), feed, True, events)
            self._share_moving_statistics()
            if validation is not None and epoch + 1 in validation_freq:
                logs |= {f"val_{name}": v for name, v in self._test(validation, events).items()}
            events.on_epoch_end(epoch, logs)
            progress.next_epoch += 1
            checkpoint.save(events.record(progress))
        for variable in self.model.trainable_variables:
            if not np.isfinite(variable.numpy()).all():
                raise FloatingPointError(f"Training made {variable.path} non-finite. {_REMEDY}")
        if progress.next_epoch > initial_epoch:
            self.optimizer.finalize_variable_values(self.model.trainable_variables)
        events.end(logs, closes)
        return events.history

    def run_test(
        self,
        data: Data,
        batch_size: int | None = None,
        steps: int | None = None,
        verbose: int | str = 0,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
    ) -> Logs:
        feed = Feed(data, batch_size, steps, "data")
        self._build(feed, training=False)
        events = Events(callbacks, self.shown_model, verbose, False, epochs=1, steps=feed.steps)
        return self._test(feed, events)

    def _build(self, feed: Feed, training: bool) -> None:
        with self.strategy.scope():
            if not self._is_built:
                self.step.build(next(feed.batches()))
                self._is_built = True
            if training and not self._optimizer_start:
                if not self.optimizer.built:
                    self.optimizer.build(self.model.trainable_variables)
                slots = self.optimizer.variables
                self._optimizer_start = [tf.identity(slot.value) for slot in slots]

    def _test(self, feed: Feed, events: Events) -> Logs:
        events.model.stop_evaluating = False
        events.on_test_begin()
        logs = self._pass(islice(feed.sweep(), feed.limit), feed, False, events)
        events.on_test_end(logs)
        return logs

    def _pass(self, sweep: Sweep, feed: Feed, training: bool, events: Events) -> Logs:
        run, phase = self.step.function(feed.spec, training), "train" if training else "test"
        per_call = self.model.steps_per_execution if events.watches_batches else _STEPS_PER_CALL
        self.model.reset_metrics()
        steps = 0
        for group in feed.groups(sweep, per_call):
            getattr(events, f"on_{phase}_batch_begin")(steps)
            logs, steps = run(group), steps + len(group.edges) - 1
            if not math.isfinite(loss := logs.get("loss", 0.0)):
                kind = "training" if training else "validation"
                raise FloatingPointError(f"The {kind} loss became {loss}. {_REMEDY}")
            getattr(events, f"on_{phase}_batch_end")(steps - 1, logs)
            if events.model.stop_training if training else events.model.stop_evaluating:
                break
        return self.step.final_logs(logs)

    def _share_moving_statistics(self) -> None:
        """Each replica keeps its own BatchNormalization averages; make them one model again."""
        if self.strategy.num_replicas_in_sync > 1:
            for variable in self.model.non_trainable_weights:
                if variable.name.startswith("moving_"):
                    variable.assign(from_chief(variable.numpy(), self.strategy))
