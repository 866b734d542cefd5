"""CPU time of SAL and of the classifier, each beside its alternative. Compiling is included.

python -m benchmarks.sentiment.speed [--epochs 50]
"""

import argparse
import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from keras import layers

from benchmarks.common import print_table
from benchmarks.sentiment import data
from keras_sal import GaussianSamplingLayer, SALModel, SentimentClassifier, paper_cnn
from keras_sal.presets.base import SENTIMENT_ENCODER
from keras_sal.speakers import speaker_codes
from keras_sal.word_vectors import words_of
from keras_zoo_core.encoders import load_encoder


def cpu_seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def usual_sal(x: np.ndarray, y: np.ndarray, speakers: np.ndarray, epochs: int) -> None:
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


def our_sal(x: np.ndarray, y: np.ndarray, speakers: np.ndarray, epochs: int) -> None:
    model = SALModel(*paper_cnn({"text": x.shape[1:]}), adjust_for_label=False, trained=True)
    model.compile(keras.optimizers.Adam(1e-4), "mse")
    model.fit({"text": x}, y, groups=speakers, batch_size=50, epochs=epochs)


def sal_phases(epochs: int) -> tuple[float, float]:
    """Random word vectors, in sentences as long as MOSI's first 1,000."""
    table = data.mosi_paper()[0][:1000]
    has_word = np.arange(60) < np.array([[len(words_of(text))] for text in table.text])
    x = np.random.default_rng(0).standard_normal((1000, 60, 300), "float32") * has_word[..., None]
    job = x, table.label.to_numpy("float32"), speaker_codes(table.speaker)[0], epochs
    return cpu_seconds(usual_sal, *job), cpu_seconds(our_sal, *job)


def classifier_times() -> dict[str, tuple[float, float]]:
    train, test = data.mosi_standard()
    encoder, model = load_encoder(SENTIMENT_ENCODER), SentimentClassifier()
    with tempfile.TemporaryDirectory() as empty_cache:
        os.environ["KERAS_ZOO_CACHE"] = empty_cache
        encoding = cpu_seconds(encoder.encode, train.text.str.lower())
        tuning = cpu_seconds(model.fit, train)
        model.predict(test[-1:])
        rows = [test[row : row + 1] for row in range(40)]
        # A changed ending keeps each text out of the cache.
        bare = sum(cpu_seconds(encoder.encode, row.text.str.lower() + " a") for row in rows)
        whole = sum(cpu_seconds(model.predict, row.assign(text=row.text + " i")) for row in rows)
    return {
        "Default fit on MOSI, beside encoding its texts": (encoding, encoding + tuning),
        "Scoring one row, beside the bare encoder": (bare / len(rows), whole / len(rows)),
    }


def streamed(rows: int) -> dict[str, Any]:
    """Select and add one epoch from tf.data: 100 rows a speaker, 256 features, nothing cached."""

    def batch(numbers: Any) -> tuple[Any, Any, Any]:
        x = tf.random.stateless_normal((tf.size(numbers), 64), (numbers[0], 0))
        return x, tf.cast(x[:, 0] > 0, "float32"), numbers % (rows // 100)

    representation = keras.Sequential([keras.Input((64,)), layers.Dense(256, "tanh")])
    model = SALModel(representation, layers.Dense(1, "sigmoid"), trained=True, max_cache_bytes=0)
    model.compile("adam", "binary_crossentropy")
    dataset = tf.data.Dataset.range(rows).batch(1000).map(batch)
    idle = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = cpu_seconds(lambda: model.fit(dataset, epochs=1))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - idle
    return {
        "rows": rows,
        "speakers": rows // 100,
        "seconds": seconds,
        "MB above idle": peak // 1024,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=50)
    epochs = parser.parse_args().epochs
    # A process's peak memory never falls, so each size gets a new one.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        growth = list(pool.map(streamed, [10_000, 100_000, 1_000_000]))
    print_table("SAL from tf.data", pd.DataFrame(growth))
    times = {f"Select and add, {epochs} epochs each, beside stock Keras": sal_phases(epochs)}
    table = pd.DataFrame(times | classifier_times(), index=["beside", "ours"]).T
    print_table("CPU seconds", table.assign(ratio=table.ours / table.beside))


if __name__ == "__main__":
    main()
