"""Both papers' recipes in stock Keras `fit` and scikit-learn, with every saving that they allow."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import pandas as pd
from keras import layers, ops
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_samples
from sklearn.svm import OneClassSVM

from keras_mvae import VAEBottleneck
from keras_sal import GaussianSamplingLayer


class Protocol:
    """The steps of one fold of the MVAE paper. One compiled model serves all folds."""

    def __init__(self, width: int, clusters: Sequence[int]) -> None:
        self.clusters = clusters
        sizes = {"text": width, "density": len(clusters)}
        inputs = {name: keras.Input((size,), name=name) for name, size in sizes.items()}
        merged = layers.Average()([layers.Dense(width)(x) for x in inputs.values()])
        code = VAEBottleneck(256, beta=1 / 256)(layers.Dense(384)(merged))
        decoded = layers.Dense(384)(code)
        self.encoder = keras.Model(inputs, code)
        self.model = keras.Model(inputs, {n: layers.Dense(s)(decoded) for n, s in sizes.items()})
        error = dict.fromkeys(sizes, lambda x, y: ops.sum(ops.square(x - y), axis=-1))
        self.model.compile("adam", error, steps_per_execution=4)

    def density(self, train: np.ndarray, test: np.ndarray) -> list[np.ndarray]:
        fitted = [KMeans(k, random_state=0).fit(train) for k in self.clusters]
        return [
            np.column_stack([silhouette_samples(rows, one.predict(rows)) for one in fitted])
            for rows in (train, test)
        ]

    def fit(self, x: dict[str, np.ndarray], **options: Any) -> None:
        self.model.fit(x, x, **options)

    def encode(self, x: dict[str, np.ndarray]) -> np.ndarray:
        return self.encoder.predict_on_batch(x)

    def scores(self, train: np.ndarray, test: np.ndarray, nus: Sequence[float]) -> list[np.ndarray]:
        return [OneClassSVM(nu=nu).fit(train).decision_function(test) for nu in nus]


def _convolutions(shape: tuple[int, ...]) -> keras.Model:
    stack = [keras.Input(shape), layers.Reshape((*shape, 1))]
    for filters, size in (25, 3), (50, 2):
        convolution = layers.Conv2D(filters, size, trainable=False)
        stack += [convolution, layers.MaxPooling2D(), layers.Activation("tanh")]
    return keras.Sequential([*stack, layers.Flatten()])


def _add(
    inputs: list[keras.KerasTensor],
    noisy: keras.KerasTensor,
    x: list[np.ndarray],
    y: np.ndarray,
    epochs: int,
) -> None:
    model = keras.Model(inputs, layers.Dense(1, "sigmoid")(layers.Dense(200, "tanh")(noisy)))
    model.compile(keras.optimizers.Adam(1e-4), "mse")
    model.fit(x, y, batch_size=50, epochs=epochs, verbose=0)


def sal_as_published(x: np.ndarray, y: np.ndarray, speakers: np.ndarray, epochs: int) -> None:
    """h is trained by gradient on a one-hot Z, and the frozen CNN runs in every step."""
    one_hot = keras.utils.to_categorical(speakers)
    words, identity = keras.Input(x.shape[1:]), keras.Input(one_hot.shape[1:])
    g = _convolutions(x.shape[1:])(words)
    selector = layers.Dense(g.shape[1], use_bias=False, kernel_regularizer="l1")
    selection = keras.Model([words, identity], g - selector(identity))
    selection.compile("adam", lambda _, gap: ops.sum(gap**2, axis=1) / 2)
    selection.fit([x, one_hot], y, batch_size=50, epochs=epochs, verbose=0)
    selector.trainable = False
    noisy = GaussianSamplingLayer()([g, selector(identity)])
    _add([words, identity], noisy, [x, one_hot], y, epochs)


def sal_with_our_savings(x: np.ndarray, y: np.ndarray, speakers: np.ndarray, epochs: int) -> None:
    """The CNN runs once, and h is each speaker's mean."""
    g = _convolutions(x.shape[1:]).predict(x, verbose=0)
    h = pd.DataFrame(g).groupby(speakers).mean().to_numpy()[speakers]
    inputs = [keras.Input(g.shape[1:]) for _ in range(2)]
    _add(inputs, GaussianSamplingLayer()(inputs), [g, h], y, epochs)
