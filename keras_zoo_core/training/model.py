"""A Keras model whose `fit` and `evaluate` run its own steps in our loop."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import keras
import tensorflow as tf

from keras_zoo_core.tensors import Config, Nest
from keras_zoo_core.training.arguments import (
    Batch,
    Data,
    Inputs,
    as_data,
    class_weights,
    map_batches,
    split_off_last,
)
from keras_zoo_core.training.callbacks import display_mode
from keras_zoo_core.training.fused_adam import FusedAdam
from keras_zoo_core.training.loop import Loop
from keras_zoo_core.training.step import Logs
from keras_zoo_core.training.strategies import in_scope, resolve_strategy, strategy_of

OptimizerLike: TypeAlias = str | keras.optimizers.Optimizer | None


class LoopModel(keras.Model):
    """Takes Keras's arguments and runs Keras's steps, in a loop that adds two things.

    It gives the same weights on any number of replicas and workers, and it can be resumed.
    """

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = seed
        self.trainer: Loop | None = None
        self._traced: tuple[object, ...] = ()

    @property
    def training_strategy(self) -> tf.distribute.Strategy:
        """The strategy in whose scope the weights were made."""
        weights = self.weights
        return strategy_of(weights) if weights else resolve_strategy(self.distribute_strategy)

    def compile(self, optimizer: OptimizerLike = "adam", *arguments: Any, **options: Any) -> None:
        """As in Keras. The default optimizer is "adam", which here means `FusedAdam`."""
        strategy = self.training_strategy
        with strategy.scope():
            chosen = FusedAdam() if optimizer == "adam" else keras.optimizers.get(optimizer)
            super().compile(chosen and in_scope(chosen, strategy), *arguments, **options)
        self.trainer = None

    def get_compile_config(self) -> Config:
        config = super().get_compile_config()
        return config and config | {"optimizer_built": self.optimizer.built}

    def compile_from_config(self, config: Config) -> None:
        config = dict(config)
        was_built = config.pop("optimizer_built", False)
        self.compile(**keras.saving.deserialize_keras_object(config))
        if was_built:
            self.optimizer.build(self.trainable_variables)

    def fit(
        self,
        x: Inputs,
        y: Nest | None = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        validation_split: float = 0.0,
        validation_data: Inputs | None = None,
        shuffle: bool = True,
        class_weight: Mapping[int, float] | None = None,
        sample_weight: Nest | None = None,
        **options: Any,
    ) -> keras.callbacks.History:
        """As in Keras. `seed`, by default the model's, decides the order of the rows."""
        data, validation = self._data(x, y, sample_weight), None
        if validation_data is not None:
            is_tuple = isinstance(validation_data, list | tuple)
            parts = validation_data if is_tuple else [validation_data]
            inputs, labels, weights = (*parts, None, None)[:3]
            validation = self._data(inputs, labels, weights, prefix="validation_data ")
        elif validation_split:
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
        x: Inputs,
        y: Nest | None = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Nest | None = None,
        steps: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        return_dict: bool = False,
    ) -> float | list[float] | Logs:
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
        x: Inputs,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
    ) -> Nest:
        """As in Keras."""
        x = self._without_extras(x)
        return super().predict(x, batch_size, display_mode(verbose), steps, callbacks)

    def export(
        self,
        filepath: str,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Sequence[Nest] | None = None,
        **options: Any,
    ) -> None:
        """As in Keras. The inputs keep their names and types."""
        if input_signature is None:
            inputs = self._input_specs()
            specs = [
                tf.TensorSpec((None, *leaf.shape[1:]), leaf.dtype, _input_name(path, leaf.name))
                for path, leaf in keras.tree.flatten_with_path(inputs)
            ]
            input_signature = [keras.tree.pack_sequence_as(inputs, specs)]
        super().export(filepath, format, verbose, input_signature, **options)

    def with_class_weights(self, data: Data, class_weight: Mapping[int, float] | None) -> Data:
        """`data` with the weight of each row's class."""

        def weigh(batch: Batch) -> Batch:
            if "weight" in batch:
                raise ValueError(
                    "`class_weight` and `sample_weight` cannot both be given. Multiply them into "
                    "one `sample_weight`."
                )
            return batch | {"weight": class_weights(self._labels(batch), class_weight or {})}

        return map_batches(data, weigh) if class_weight else data

    def _input_specs(self) -> Nest:
        """The model's inputs, as things with a shape, a dtype and perhaps a name."""
        raise NotImplementedError

    def _without_extras(self, x: Inputs) -> Inputs:
        """`x` without the parts that Keras knows nothing of."""
        return x

    def _data(
        self, x: Inputs, y: Nest | None = None, sample_weight: Nest | None = None, prefix: str = ""
    ) -> Data:
        return as_data(self._without_extras(x), y, sample_weight, prefix)

    def _labels(self, batch: Batch) -> Nest | None:
        return batch.get("y")

    def _require_compiled(self) -> None:
        if not self.compiled:
            raise ValueError("The model has no loss. Call `compile(optimizer, loss)` first.")

    def _loop(self) -> Loop:
        """The loop of the last call, with its traces, unless what it traced has changed."""
        self._require_compiled()
        held = tuple(map(id, [self.optimizer, *self.trainable_variables]))
        traced = (self.run_eagerly, self.jit_compile, held)
        if self.trainer is None or traced != self._traced:
            self.trainer, self._traced = Loop(self), traced
        return self.trainer


def _input_name(path: tuple[str | int, ...], name: str | None) -> str:
    if path and isinstance(path[-1], str):
        return "_".join(map(str, path))
    return name or "_".join(map(str, ("inputs", *path)))
