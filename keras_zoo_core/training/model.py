"""A Keras model whose `fit` and `evaluate` run its own steps in our loop."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_zoo_core.training.arguments import (
    as_data,
    class_weights,
    map_batches,
    split_off_last,
)
from keras_zoo_core.training.callbacks import display_mode
from keras_zoo_core.training.loop import Loop
from keras_zoo_core.training.step import Step
from keras_zoo_core.training.strategies import in_scope, resolve_strategy, strategy_of


class ModelStep(Step):
    """Runs a compiled model's `train_step` and `test_step`, on batches made by `as_batch`."""

    def __init__(self, model: "LoopModel") -> None:
        variables, strategy = model.trainable_variables, model.training_strategy
        super().__init__(model, variables, model.optimizer, model.metrics, strategy)
        self.run_eagerly, self.jit_compile = model.run_eagerly, model.jit_compile
        self._logged: dict[bool, dict[str, bool]] = {}

    def build(self, first_rows: Callable[[], Any]) -> None:
        x, y, weights = self.unpack(first_rows())
        with keras.StatelessScope(collect_losses=True):
            outputs = self.model(x, training=False)
            self.model.compute_loss(x, y, outputs, weights)
            self.model.compute_metrics(x, y, outputs, sample_weight=weights)
        self.variables, self.metrics = self.model.trainable_variables, self.model.metrics

    def settings(self) -> Any:
        return self.model.changeable_settings()

    def unpack(self, batch: Mapping[str, Any]) -> tuple[Any, Any, Any]:
        return batch["x"], batch.get("y"), batch.get("weight")

    def on_rows(self, batch: Any, training: bool) -> tf.Tensor:
        step = self.model.train_step if training else self.model.test_step
        logs = step(keras.utils.pack_x_y_sample_weight(*self.unpack(batch)))
        values = {name: tf.cast(value, tf.float64) for name, value in logs.items()}
        self._logged[training] = {name: value.shape.rank == 0 for name, value in values.items()}
        scalars = [value for value in values.values() if value.shape.rank == 0]
        return tf.stack([tf.zeros((), tf.float64), *scalars])

    def accumulate(self, totals: tf.Tensor, means: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        return means

    def logs(self, totals: np.ndarray, training: bool) -> dict[str, Any]:
        """As in Keras: the metrics' results, unless the step logs other things."""
        logged, results = self._logged[training], self.model.get_metrics_result()
        if results.keys() != logged.keys():
            last = zip(filter(logged.get, logged), totals[1:], strict=True)
            results = {name: results[name] for name in results if name in logged} | dict(last)
        return {name: np.asarray(value).tolist() for name, value in results.items()}


class LoopModel(keras.Model):
    """Takes Keras's arguments and runs Keras's steps, in a loop that adds three things.

    It gives the same weights on any number of replicas and workers, can be resumed, and runs many
    steps in each call from Python.
    """

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = seed
        self.trainer: Loop | None = None

    @property
    def training_strategy(self) -> tf.distribute.Strategy:
        weights = self.weights
        return strategy_of(weights) if weights else resolve_strategy(self.distribute_strategy)

    def compile(self, optimizer: Any = "adam", *arguments: Any, **options: Any) -> None:
        """As in Keras, with Adam as the default optimizer."""
        strategy = self.training_strategy
        with strategy.scope():
            optimizer = optimizer and in_scope(keras.optimizers.get(optimizer), strategy)
            super().compile(optimizer, *arguments, **options)
        self.trainer = None

    def get_compile_config(self) -> dict[str, Any]:
        config = super().get_compile_config()
        return config and config | {"optimizer_built": self.optimizer.built}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        config = dict(config)
        was_built = config.pop("optimizer_built", False)
        self.compile(**keras.saving.deserialize_keras_object(config))
        if was_built:
            self.optimizer.build(self.trainable_variables)

    def changeable_settings(self) -> Any:
        """Settings that a step reads as it runs. A checkpoint serves only the same ones."""
        return ()

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Mapping[int, float] | None = None,
        sample_weight: Any = None,
        **options: Any,
    ) -> keras.callbacks.History:
        """As in Keras. `seed`, by default the model's, decides the order of the rows."""
        data, validation = self._data(x, y, sample_weight), self._validation(validation_data)
        if validation_split and validation is None:
            data, validation = split_off_last(data, validation_split)
        options.setdefault("seed", self.seed)
        self.history = self._loop().run_epochs(
            self.with_class_weights(data, class_weight),
            validation,
            batch_size=batch_size,
            epochs=epochs,
            verbose=verbose,
            callbacks=callbacks,
            shuffle=shuffle,
            **options,
        )
        return self.history

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
    ) -> Any:
        """As in Keras."""
        data = self._data(x, y, sample_weight)
        logs = self._loop().run_test(data, batch_size, steps, verbose, callbacks)
        # Keras's order: by the metrics' own names, then the rest alphabetically.
        names = [
            one.name for metric in self.metrics for one in getattr(metric, "metrics", [metric])
        ]
        values = [logs[name] for name in dict.fromkeys([*names, *sorted(logs)]) if name in logs]
        return logs if return_dict else values[0] if len(values) == 1 else values

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        *rest: Any,
        **options: Any,
    ) -> Any:
        """As in Keras."""
        return super().predict(x, batch_size, display_mode(verbose), *rest, **options)

    def export_inputs(self) -> Any:
        """The model's inputs, as things with a shape, a dtype and perhaps a name."""
        raise NotImplementedError

    def export(
        self,
        filepath: Any,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Any = None,
        **options: Any,
    ) -> None:
        """As in Keras. The inputs keep their names and types."""
        if input_signature is None:
            inputs = self.export_inputs()
            specs = [
                tf.TensorSpec((None, *leaf.shape[1:]), leaf.dtype, _input_name(path, leaf))
                for path, leaf in keras.tree.flatten_with_path(inputs)
            ]
            input_signature = [keras.tree.pack_sequence_as(inputs, specs)]
        super().export(filepath, format, verbose, input_signature, **options)

    def _data(self, x: Any, y: Any = None, sample_weight: Any = None, prefix: str = "") -> Any:
        """Arrays or a dataset, as the steps take them. Messages name arguments with `prefix`."""
        return as_data(x, y, sample_weight)

    def _validation(self, data: Any) -> Any:
        if data is None:
            return None
        parts = data if isinstance(data, list | tuple) else (data,)
        x, y, weights = (*parts, None, None)[:3]
        return self._data(x, y, weights, prefix="validation_data ")

    def _labels(self, batch: Mapping[str, Any]) -> Any:
        return batch.get("y")

    def with_class_weights(self, data: Any, class_weight: Mapping[int, float] | None) -> Any:
        def weigh(batch: dict[str, Any], class_weight: Mapping[int, float]) -> dict[str, Any]:
            if "weight" in batch:
                raise ValueError(
                    "`class_weight` and `sample_weight` cannot both be given. Multiply them into "
                    "one `sample_weight`."
                )
            return batch | {"weight": class_weights(self._labels(batch), class_weight)}

        return (
            map_batches(data, partial(weigh, class_weight=class_weight)) if class_weight else data
        )

    def require_compiled(self) -> None:
        if not self.compiled:
            raise ValueError("The model has no loss. Call `compile(optimizer, loss)` first.")

    def _loop(self) -> Loop:
        """The loop of the last call, with its traces, unless what it traced has changed."""
        self.require_compiled()
        step, old = ModelStep(self), self.trainer and self.trainer.step
        if self.trainer is None or _traced_state(step) != _traced_state(old):
            self.trainer = Loop(step)
        return self.trainer


def _input_name(path: tuple, leaf: Any) -> str:
    if path and isinstance(path[-1], str):
        return "_".join(map(str, path))
    return leaf.name or "_".join(map(str, ("inputs", *path)))


def _traced_state(step: Any) -> tuple:
    return step.run_eagerly, step.jit_compile, [id(x) for x in (step.optimizer, *step.variables)]
