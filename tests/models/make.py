"""Saves a small model of each preset in the present format, with the scores that it must keep.

    python -m tests.models.make

Files that exist are left alone, and all data is made up. Format 1 comes from running this in a
checkout of 0.1.0, where `fine_tuning` is imported from `keras_sal` itself.
"""

import contextlib
import json
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd

from keras_mvae import OneClassTextClassifier, TextSorter
from keras_sal import SentimentClassifier, SentimentRegressor, load_model
from keras_sal.estimators.presets.accurate import fine_tuning
from keras_zoo_core.saving import FORMAT_VERSION
from tests.helpers import word_encoder

FOLDER = Path(__file__).resolve().parent
# Random weights from `masked_checkpoint` in tests/sal/test_accurate_preset.py; words w0 to w38.
CHECKPOINT = "checkpoint"
WORD_VECTORS = "checkpoint/words.txt"  # random too
# Holds each format to its own way of splitting words and sentences.
MIXED_SCRIPTS = "Olá, MUNDO! w1 it's 很好看。 w0 42"


def documents(seed, rows, words):
    rng = np.random.default_rng(seed)
    places = {"latitude": rng.normal(38, 1, rows), "longitude": rng.normal(0, 1, rows)}
    texts = [" ".join(f"w{word}" for word in row) for row in rng.choice(words, (rows, 8))]
    return pd.DataFrame(places | {"stars": rng.normal(size=rows)}).round(3).assign(text=texts)


def utterances(seed, rows):
    rng = np.random.default_rng(seed)
    words, speaker = rng.integers(0, 14, (rows, 4)), np.arange(rows) % 10
    label = (words < 2).any(1)
    voices = rng.normal(size=(rows, 4)) + rng.normal(size=(10, 4))[speaker] + label[:, None]
    texts = ["so " + " ".join(f"w{word}" for word in row) for row in words]
    table = pd.DataFrame(voices.round(3)).add_prefix("acoustic_")
    return table.assign(text=texts, label=label, speaker=speaker)


def finder(preset, with_pile=False, **settings):
    examples = documents(0, 30, range(14))
    pile = pd.concat([documents(1, 15, range(14)), documents(2, 45, range(8, 39))])
    model = OneClassTextClassifier(preset, numeric_columns=["stars"], **settings)
    return model.fit(examples, unlabeled=pile if with_pile else None), pile.iloc[12:18]


def sorter():
    examples = pd.concat([documents(0, 6, range(10)), documents(1, 6, range(10, 20))])
    pile = pd.concat([documents(2 + n, 20, range(10 * n, 10 * n + 9)) for n in range(4)])
    model = TextSorter("fast").fit(examples, np.repeat(["a", "b"], 6), unlabeled=pile)
    return model, pile.iloc[::12][["text"]]


def sentiment(model, columns="."):
    table, new = (utterances(seed, rows).filter(regex=columns) for seed, rows in ((0, 400), (1, 6)))
    # A tiny random transformer needs larger steps than a pretrained one.
    with mock.patch.multiple(fine_tuning, _LEARNING_RATE=3e-3, EPOCHS=15):
        return model.fit(table.astype({"label": float})), new.drop(columns="label")


RECIPES = {
    "finder-default": lambda: finder("default", encoder=CHECKPOINT),
    "finder-default-pile": lambda: finder("default", True, encoder=CHECKPOINT),
    "finder-fast": lambda: finder("fast"),
    "finder-pile": lambda: finder("fast", True),
    "finder-paper": lambda: finder("paper", encoder=word_encoder, hidden_dims=[12], latent_dim=6),
    "sorter": sorter,
    "sentiment-default": lambda: sentiment(SentimentClassifier(encoder=word_encoder)),
    "sentiment-intensity": lambda: sentiment(SentimentRegressor(encoder=CHECKPOINT)),
    "sentiment-paper": lambda: sentiment(SentimentClassifier("paper"), "acoustic|label|speaker"),
    "sentiment-paper-text": lambda: sentiment(
        SentimentClassifier("paper", word_vectors=WORD_VECTORS), "text|label|speaker"
    ),
    "sentiment-accurate": lambda: sentiment(
        SentimentClassifier("accurate", encoder=word_encoder, fine_tune=CHECKPOINT)
    ),
}


def scores(model, rows):
    table = pd.DataFrame(rows)
    if isinstance(model, OneClassTextClassifier):
        return model.decision_function(table)
    return getattr(model, "predict_proba", model.predict)(table)


def load(path):
    """The checkpoint has moved since the model was saved, and a function is never stored."""
    checkpoint, name = FOLDER / CHECKPOINT, path.stem
    encoder = checkpoint if re.search("finder-default|intensity", name) else word_encoder
    if name == "sorter":
        return TextSorter.load(path)
    if name in ("finder-fast", "finder-pile"):
        return OneClassTextClassifier.load(path)
    if name.startswith("finder"):
        return OneClassTextClassifier.load(path, encoder)
    if name == "sentiment-paper-text":
        return load_model(path, word_vectors=FOLDER / WORD_VECTORS)
    return load_model(path, encoder, fine_tune=checkpoint if "accurate" in name else None)


def main():
    folder = FOLDER / f"format-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, recipe in RECIPES.items():
        if not (path := folder / f"{name}.keras").exists():
            model, table = recipe()
            rows = table.to_dict("records")
            if "text" in table:
                rows[-1]["text"] = MIXED_SCRIPTS
            expected = {"rows": rows, "outputs": scores(model, rows).tolist()}
            model.save(path)
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    # A model records where its checkpoint was, which should not be anyone's own folder.
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copytree(FOLDER / CHECKPOINT, CHECKPOINT)
        main()
