"""The paper's seven-layer CNN, cut where SAL cuts it."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from keras_sal.networks.standardizing import Standardize
from keras_zoo_core.layers.fusion import MergeFusion
from keras_zoo_core.tensors import Config, Shape, Tensor

# For each convolution: its filters, their shape, and the shape of the pooling after it.
_FOR_WORDS = ((25, (3, 3), (2, 2)), (50, (2, 2), (2, 2)))
_FOR_WINDOWS = ((25, (1, 4), (1, 4)), (50, (1, 4), (1, 4)))
# After both poolings, a row of the feature map reads 8 words, and the next starts 4 later.
_SPAN, _STRIDE = 8, 4


def _glorot(rng: np.random.Generator) -> keras.Initializer:
    return keras.initializers.GlorotUniform(int(rng.integers(2**30)))


def _convolutions(
    design: Sequence[tuple[int, Shape, Shape]],
    shape: tuple[int, ...],
    seed: int | None,
    name: str,
    dtype: keras.DTypePolicy | str | None,
) -> keras.Sequential:
    rng = np.random.default_rng(seed)
    # The authors padded nothing, which leaves too narrow an input without a second convolution.
    padding = "same" if design is _FOR_WINDOWS and shape[1] < 32 else "valid"
    stack = [keras.Input(shape), layers.Reshape((*shape, 1), dtype=dtype)]
    for filters, kernel, pool in design:
        stack += [
            layers.Conv2D(
                filters, kernel, padding=padding, kernel_initializer=_glorot(rng), dtype=dtype
            ),
            layers.MaxPooling2D(pool, padding=padding, dtype=dtype),
            # tanh rises, so after the maximum it gives the same for a quarter of the work.
            layers.Activation("tanh", dtype=dtype),
        ]
    return keras.Sequential(stack, name=name)


@keras.saving.register_keras_serializable(package="keras_sal")
class WordConvolutions(layers.Layer):
    """Maps zero-padded word vectors (rows, words, width) through both convolutions and poolings.

    Each filter's outputs are centred across the vectors' width. That takes off the large offset
    that max pooling leaves, which would swamp the hidden layer. It also makes padding give
    zeros, so the padding, most of a typical input, is never computed.
    """

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = seed
        self.supports_jit = False

    def build(self, input_shape: tuple[int, ...]) -> None:
        if min(input_shape[1], input_shape[2] - _STRIDE) < _SPAN:
            raise ValueError(
                f"The text input must be at least {_SPAN} words by {_SPAN + _STRIDE} dimensions. "
                f"Received: {tuple(input_shape[1:])}. Use wider word vectors."
            )
        self.stack = _convolutions(
            _FOR_WORDS, (_SPAN, input_shape[2]), self.seed, "spans", self.dtype_policy
        )
        starts = np.arange(0, input_shape[1] - _SPAN + 1, _STRIDE, dtype="int32")
        self._spans = starts[:, None] + np.arange(_SPAN, dtype="int32")

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], len(self._spans), *self.stack.output_shape[2:])

    def call(self, inputs: Tensor) -> Tensor:
        _, words, width = inputs.shape
        first_words = ops.arange(ops.shape(inputs)[0], dtype="int32") * words
        spans = ops.reshape(first_words[:, None, None] + self._spans, (-1, _SPAN))
        vectors = ops.reshape(inputs, (-1, width))
        has_words = ops.any(ops.take(ops.any(vectors != 0, axis=1), spans), axis=1)
        # One span more than is needed, because some convolution kernels crash on an empty batch.
        needed = ops.pad(tf.where(has_words)[:, 0], [(1, 0)])
        maps = self.stack(ops.take(vectors, ops.take(spans, needed, axis=0), axis=0))[1:, 0]
        maps = ops.pad(maps - ops.mean(maps, axis=1, keepdims=True), [(1, 0), (0, 0), (0, 0)])
        computed = ops.cast(has_words, "int32")
        maps = ops.take(maps, ops.cumsum(computed) * computed, axis=0)
        return ops.reshape(maps, (-1, *self.compute_output_shape(inputs.shape)[1:]))

    def get_config(self) -> Config:
        return {**super().get_config(), "seed": self.seed}


def paper_cnn(
    shapes: Mapping[str, tuple[int, ...]],
    outputs: int = 1,
    activation: str = "sigmoid",
    hidden_units: int = 200,
    seed: int | None = None,
    dtype: str | None = None,
) -> tuple[keras.Model, keras.Model]:
    """Return the representation g and the head f, ready for `SALModel`.

    g is convolution, pooling, convolution and pooling for each modality, joined by `MergeFusion`.
    f is a hidden layer and the output. All of it uses tanh.

    Parameters
    ----------
    shapes : dict
        The (steps, features) of each input: (60, 300) for "text", and (5, features) or
        (1, features) for any other. Give those as standard scores, or set the mean and inverse
        spread of their layer "<name>_scaling".
    dtype : str, optional
        The policy of every layer, in place of the global one.

    Examples
    --------
    >>> from keras_sal import SALModel
    >>> model = SALModel(*paper_cnn({"text": (60, 300), "acoustic": (5, 74)}))
    """
    rng = np.random.default_rng(np.random.randint(2**31) if seed is None else seed)
    inputs, maps = {}, []
    for name, shape in shapes.items():
        inputs[name], own_seed = keras.Input(shape, name=name), int(rng.integers(2**30))
        if name == "text":
            features = WordConvolutions(own_seed, name="text_convolutions", dtype=dtype)(
                inputs[name]
            )
        else:
            scores = Standardize(name=f"{name}_scaling", dtype=dtype)(inputs[name])
            features = _convolutions(_FOR_WINDOWS, shape, own_seed, f"{name}_convolutions", dtype)(
                scores
            )
        maps.append(layers.Flatten(name=f"{name}_maps", dtype=dtype)(features))
    representation = keras.Model(
        inputs, MergeFusion("concatenate", name="fusion", dtype=dtype)(maps), name="representation"
    )
    head = [
        keras.Input(representation.output.shape[1:]),
        layers.Dense(
            hidden_units, "tanh", kernel_initializer=_glorot(rng), name="hidden", dtype=dtype
        ),
        layers.Dense(
            outputs, activation, kernel_initializer=_glorot(rng), name="output", dtype=dtype
        ),
    ]
    return representation, keras.Sequential(head, name="head")
