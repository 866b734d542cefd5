"""Both papers' recipes the usual way: stock Keras `fit` and scikit-learn."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers, ops
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_samples
from sklearn.svm import OneClassSVM

from keras_mvae import VAEBottleneck
from keras_sal import GaussianSamplingLayer


def silhouettes(clusterings: Sequence[KMeans], rows: np.ndarray) -> np.ndarray:
    return np.column_stack([silhouette_samples(rows, k.predict(rows)) for k in clusterings])


def _trained_encoder(inputs: list[np.ndarray], epochs: int) -> keras.Model:
    entries = [keras.Input(values.shape[1:]) for values in inputs]
    hidden = layers.Dense(384)(layers.Average()([layers.Dense(512)(entry) for entry in entries]))
    code = VAEBottleneck(256, beta=1 / 256)(hidden)
    decoded = layers.Dense(384)(code)
    model = keras.Model(entries, [layers.Dense(values.shape[1])(decoded) for values in inputs])
    model.compile("adam", [lambda x, y: ops.sum(ops.square(x - y), axis=-1)] * len(inputs))
    model.fit(inputs, inputs, batch_size=32, epochs=epochs, verbose=0)
    return keras.Model(entries, code)


def paper_grid(
    train: np.ndarray, test: np.ndarray, epochs: Sequence[int], nus: Sequence[float]
) -> list[np.ndarray]:
    """One fold's decision values for each setting."""
    clusterings = [KMeans(k, random_state=0).fit(train) for k in (3, 5, 7, 9)]
    known, new = ([rows, silhouettes(clusterings, rows)] for rows in (train, test))
    scores = []
    for count in epochs:
        encoder = _trained_encoder(known, count)
        codes, new_codes = (encoder.predict(rows, verbose=0) for rows in (known, new))
        scores += [OneClassSVM(nu=nu).fit(codes).decision_function(new_codes) for nu in nus]
    return scores


def select_and_add(x: np.ndarray, y: np.ndarray, speakers: np.ndarray, epochs: int) -> None:
    """Both phases in stock `fit`: a one-hot Z, a gradient for h, and the frozen CNN run anew."""
    one_hot = keras.utils.to_categorical(speakers)
    words, identity = keras.Input(x.shape[1:]), keras.Input(one_hot.shape[1:])
    g = layers.Reshape((*x.shape[1:], 1))(words)
    for filters, size in (25, 3), (50, 2):
        g = layers.MaxPooling2D()(
            layers.Conv2D(filters, size, activation="tanh", trainable=False)(g)
        )
    g = layers.Flatten()(g)
    selector = layers.Dense(g.shape[1], use_bias=False, kernel_regularizer="l1")
    selection = keras.Model([words, identity], g - selector(identity))
    selection.compile("adam", lambda _, gap: keras.ops.sum(gap**2, axis=1) / 2)
    selection.fit([x, one_hot], y, batch_size=50, epochs=epochs, verbose=0)
    selector.trainable = False
    hidden = layers.Dense(200, "tanh")(GaussianSamplingLayer()([g, selector(identity)]))
    addition = keras.Model([words, identity], layers.Dense(1, "sigmoid")(hidden))
    addition.compile(keras.optimizers.Adam(1e-4), "mse")
    addition.fit([x, one_hot], y, batch_size=50, epochs=epochs, verbose=0)
