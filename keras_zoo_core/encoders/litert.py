"""Runs frozen Keras layers on the CPU with 8-bit weights, converted to LiteRT once."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from keras_zoo_core.encoders.devices import cores
from keras_zoo_core.files import atomic_output, private_cache

Build = Callable[[], tuple[Callable[..., tf.Tensor], Sequence[tf.TensorSpec]]]

# Each caller needs its own copy of the weights, so further cores help within each product.
_MOST_CALLERS = 4
_LARGEST_KEPT = 1 << 21  # values in an input; a runner holds on to its largest working memory
_SMALLEST_ROUNDED = 1024  # LiteRT leaves kernels of fewer values as they are
_CHECKSUM_BYTES = 32
_converting = threading.Lock()


def callers() -> int:
    """How many threads should call converted layers at once, to keep every core busy."""
    return min(cores(), _MOST_CALLERS)


def rounded(weight: np.ndarray) -> np.ndarray:
    """The values that conversion leaves of a weight: a kernel has 255 levels for each output."""
    if weight.ndim < 2 or weight.size < _SMALLEST_ROUNDED:
        return weight
    step = np.abs(weight).max(axis=tuple(range(weight.ndim - 1))) / 127
    return np.round(weight / np.where(step > 0, step, 1)) * step


def _convert(build: Build) -> bytes:
    function, signature = build()
    named = [tf.TensorSpec(spec.shape, spec.dtype, f"x{i}") for i, spec in enumerate(signature)]
    traced = tf.function(function, autograph=False).get_concrete_function(*named)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    return converter.convert()


def _load_or_convert(identity: str, build: Build) -> bytes:
    """The converted model. A cache that is damaged, full or read-only only costs time."""
    key = f"{identity} {tf.__version__} {keras.__version__}"
    name = f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.tflite"
    with suppress(OSError):
        stored = (private_cache("converted") / name).read_bytes()
        model = stored[:-_CHECKSUM_BYTES]
        if hashlib.sha256(model).digest() == stored[-_CHECKSUM_BYTES:]:
            return model
    model = _convert(build)
    with suppress(OSError), atomic_output(private_cache("converted") / name) as path:
        path.write_bytes(model + hashlib.sha256(model).digest())
    return model


class Converted:
    """A function of float32 arrays, in LiteRT. Several threads may call it at once.

    Parameters
    ----------
    identity : str
        Changes whenever the weights or the computation do.
    build : callable
        Returns the function, which calls float32 Keras layers and gives one tensor, and a
        `tf.TensorSpec` for each argument. It is called only if the cache has no conversion.
        Axes whose length varies are None.
    """

    def __init__(self, identity: str, build: Build) -> None:
        self._identity, self._build = identity, build
        self._model: bytes | None = None
        self._idle: list[_Runner] = []

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        try:
            runner = self._idle.pop()
        except IndexError:
            with _converting:
                self._model = self._model or _load_or_convert(self._identity, self._build)
            runner = _Runner(self._model)
        output = runner(inputs)
        if inputs[0].size <= _LARGEST_KEPT:
            self._idle.append(runner)
        return output


class _Runner:
    def __init__(self, model: bytes) -> None:
        self._interpreter = Interpreter(model_content=model, num_threads=cores() // callers())
        details = sorted(self._interpreter.get_input_details(), key=lambda input: input["name"])
        self._inputs = [detail["index"] for detail in details]
        self._output = self._interpreter.get_output_details()[0]["index"]
        self._shapes: list[tuple[int, ...]] = []

    def __call__(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        interpreter, shapes = self._interpreter, [array.shape for array in inputs]
        if shapes != self._shapes:
            for index, shape in zip(self._inputs, shapes, strict=True):
                interpreter.resize_tensor_input(index, shape)
            interpreter.allocate_tensors()
            self._shapes = shapes
        for index, array in zip(self._inputs, inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return interpreter.get_tensor(self._output)
