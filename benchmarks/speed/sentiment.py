"""The sentiment features beside their alternatives."""

from functools import partial

import keras
import numpy as np

from benchmarks.sentiment import data
from benchmarks.speed import usual
from benchmarks.speed.timing import Work
from keras_sal import SALModel, SentimentClassifier, paper_cnn
from keras_sal.data.speakers import speaker_codes
from keras_sal.data.word_vectors import words_of
from keras_sal.estimators.base import SENTIMENT_ENCODER
from keras_zoo_core.encoders import load_encoder


def _select_and_add(x: np.ndarray, y: np.ndarray, speakers: np.ndarray, epochs: int) -> None:
    model = SALModel(*paper_cnn({"text": x.shape[1:]}), adjust_for_label=False, trained=True)
    model.compile(keras.optimizers.Adam(1e-4), "mse")
    model.fit({"text": x}, y, groups=speakers, batch_size=50, epochs=epochs)


def sal_phases(epochs: int, ours: bool) -> Work:
    """Random word vectors, in sentences as long as MOSI's first 1,000."""
    table = data.mosi_paper()[0][:1000]
    has_word = np.arange(60) < np.array([[len(words_of(text))] for text in table.text])
    x = np.random.default_rng(0).standard_normal((1000, 60, 300), "float32") * has_word[..., None]
    job = x, table.label.to_numpy("float32"), speaker_codes(table.speaker)[0], epochs
    return partial(_select_and_add if ours else usual.select_and_add, *job)


def fit_on_mosi(ours: bool) -> Work:
    train = data.mosi_standard()[0]
    if ours:
        return partial(SentimentClassifier().fit, train)
    return lambda: load_encoder(SENTIMENT_ENCODER).encode(train.text.str.lower())


def one_at_a_time(ours: bool) -> Work:
    """50 utterances with their acoustic features, each in a call of its own."""
    train, test = data.mosi_standard()
    SentimentClassifier().fit(train.groupby("speaker").head(2)).save("model.keras")
    model = SentimentClassifier.load("model.keras")
    model.predict(test[-1:])
    rows = [test[row : row + 1] for row in range(50)]
    if ours:
        return lambda: [model.predict(row) for row in rows]
    return lambda: [model.encoder.encode(row.text.str.lower()) for row in rows]
