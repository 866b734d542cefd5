"""A Keras model f(g(X)) in which a phase can put something else in g's place."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Self

import keras
import tensorflow as tf

from keras_sal.networks.sal.rows import without_speakers
from keras_zoo_core.training.arguments import as_dataset, map_batches
from keras_zoo_core.training.model import LoopModel


@dataclass(frozen=True)
class _StandIn:
    """Answers to g's name, but calls `function(g, ...)`."""

    owner: keras.Model
    original: keras.Layer
    function: Callable[..., Any]

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.function(self.original, *arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)


# Not an attribute, since replicas are traced side by side in threads of their own.
_stand_in: ContextVar[_StandIn | None] = ContextVar("stand_in", default=None)


class TwoHalves(LoopModel):
    """What `SALModel` is outside its phases. That class documents the arguments."""

    def __init__(self, representation: keras.Layer, head: keras.Layer, **kwargs: Any) -> None:
        # g decides the precision of its own inputs, which may be token numbers.
        super().__init__(**kwargs | {"autocast": False})
        self._representation = representation
        self.head = head
        self._first = SimpleNamespace(inputs=None)

    @property
    def representation(self) -> Any:
        stand_in = _stand_in.get()
        return stand_in if stand_in and stand_in.owner is self else self._representation

    @contextmanager
    def standing_in(self, function: Callable[..., Any]) -> Iterator[None]:
        """Inside, g is frozen, and a call of it runs `function(g, *its arguments)` instead.

        So the frozen phases still go through a subclass's `call`, `compute_loss` and `train_step`.
        """
        token = _stand_in.set(_StandIn(self, self._representation, function))
        try:
            yield
        finally:
            _stand_in.reset(token)

    @property
    def trainable_weights(self) -> list[keras.Variable]:
        return self._not_frozen(super().trainable_weights)

    @property
    def trainable_variables(self) -> list[keras.Variable]:
        return self._not_frozen(super().trainable_variables)

    def _not_frozen(self, variables: list[keras.Variable]) -> list[keras.Variable]:
        if self.representation is self._representation:
            return variables
        frozen = set(map(id, self._representation.weights))
        return [variable for variable in variables if id(variable) not in frozen]

    @property
    def output_names(self) -> list[str] | None:
        """Keras matches a dict of losses, metrics or labels to these."""
        return getattr(self.head, "output_names", None)

    def __call__(self, inputs: Any, *arguments: Any, **options: Any) -> Any:
        outputs = super().__call__(inputs, *arguments, **options)
        if self._first.inputs is None:
            self._first.inputs = keras.tree.map_structure(_spec, inputs)
        return outputs

    def build(self, input_shape: Any) -> None:
        """g and f build themselves when first called."""

    def call(self, inputs: Any, training: bool = False) -> Any:
        features = self.representation(inputs, training=training)
        with warnings.catch_warnings():
            if isinstance(self.head, keras.Model):
                # A model hands a mask on to its layers, though Keras warns that it does not.
                warnings.filterwarnings("ignore", f"Layer '{re.escape(self.head.name)}' .* mask")
            return self.head(features, training=training)

    def predict(self, x: Any, *arguments: Any, **options: Any) -> Any:
        """As in Keras. A dataset may also yield speakers, which are not used."""
        return super().predict(_in_keras_form(x), *arguments, **options)

    def _data(self, x: Any, y: Any = None, sample_weight: Any = None, prefix: str = "") -> Any:
        return super()._data(_in_keras_form(as_dataset(x)), y, sample_weight)

    def export_inputs(self) -> Any:
        g = self._representation
        if type(self).call is TwoHalves.call and getattr(g, "inputs", None):
            return g.inputs[0] if isinstance(g, keras.Sequential) else g.input
        if self._first.inputs is None:
            raise ValueError("The model must be called on some rows before it can be exported.")
        return keras.tree.map_structure(
            lambda tensor: tf.TensorSpec(tensor.shape, tensor.dtype), self._first.inputs
        )

    def get_build_config(self) -> dict[str, Any] | None:
        config = super().get_build_config()
        return config and config | {
            "inputs": keras.saving.serialize_keras_object(self._first.inputs)
        }

    def build_from_config(self, config: dict[str, Any]) -> None:
        self._first.inputs = keras.saving.deserialize_keras_object(config.get("inputs"))
        super().build_from_config(config)

    def get_config(self) -> dict[str, Any]:
        halves = {"representation": self._representation, "head": self.head}
        serialized = {k: keras.saving.serialize_keras_object(v) for k, v in halves.items()}
        return {**keras.Layer.get_config(self), "seed": self.seed, **serialized}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        deserialize = keras.saving.deserialize_keras_object
        return cls(**config | {k: deserialize(config[k]) for k in ("representation", "head")})


def _spec(values: Any) -> keras.KerasTensor | None:
    if values is None:
        return None
    dtype = tf.as_dtype(getattr(values, "dtype", "float32"))
    return keras.KerasTensor((None, *values.shape[1:]), "float32" if dtype.is_floating else dtype)


def _in_keras_form(x: Any) -> Any:
    if isinstance(x, tf.data.Dataset) and isinstance(x.element_spec, tuple):
        return map_batches(x, without_speakers)
    return x
