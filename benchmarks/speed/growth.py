"""The Python interface on a given number of rows."""

from functools import partial
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from benchmarks.speed.inputs import headlines, utterances, vectors
from benchmarks.speed.timing import Work
from keras_mvae import SVDD, DensityFeatures, OneClassTextClassifier
from keras_sal import SALModel, SentimentClassifier


def fit_on_examples(rows: int) -> Work:
    return partial(OneClassTextClassifier("fast").fit, headlines(rows, ("war",)))


def fit_on_pile(rows: int) -> Work:
    model = OneClassTextClassifier("fast")
    return partial(model.fit, headlines(100, ("war",)), unlabeled=headlines(rows))


def score(rows: int) -> Work:
    return partial(fit_on_pile(1000)().decision_function, headlines(rows))


def density_and_svdd(rows: int) -> Work:
    train = vectors(rows, 256)
    return lambda: (DensityFeatures().fit_transform(train), SVDD().fit(train))


def fit_sentiment(rows: int) -> Work:
    return partial(SentimentClassifier().fit, utterances(rows))


def streamed_sal(rows: int) -> Work:
    """Select, and add for one epoch: 100 rows a speaker, 256 features, nothing cached."""

    def batch(numbers: Any) -> tuple[Any, Any, Any]:
        x = tf.random.stateless_normal((tf.size(numbers), 64), (numbers[0], 0))
        return x, tf.cast(x[:, 0] > 0, "float32"), numbers % (rows // 100)

    representation = keras.Sequential([keras.Input((64,)), layers.Dense(256, "tanh")])
    model = SALModel(representation, layers.Dense(1, "sigmoid"), trained=True, max_cache_bytes=0)
    model.compile("adam", "binary_crossentropy")
    return partial(model.fit, tf.data.Dataset.range(rows).batch(1000).map(batch), epochs=1)
