"""A loaded dataset goes straight into the models, and a flawed one is stopped there."""

import pickle

import keras
import numpy as np
import pytest
import tensorflow_datasets as tfds

from keras_mvae import OneClassTextClassifier
from keras_sal import SALModel, SentimentClassifier
from tests.builders.made_up.files import write_files, zipped
from tests.helpers import word_encoder
from tfds_builders import load_table, prepare

MMSA = "mosi_utterances/mmsa"


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    """Made-up utterances whose sound tells the score, with the flaws of real feature files."""
    random, splits = np.random.default_rng(0), {}
    for split, videos in {"train": 6, "valid": 1, "test": 2}.items():
        scores = np.tile([-2.0, 2.0], 5 * videos)
        audio = scores[:, None, None] + random.normal(size=(len(scores), 3, 5))
        audio[::3, 0, 0] = -np.inf
        vision = random.normal(size=(len(scores), 3, 20))
        vision[::4] = 0
        splits[split] = {
            "id": [f"{split}{row // 10}$_${row % 10 + 1}" for row in range(len(scores))],
            "raw_text": ["WELL THEN"] * len(scores),
            "regression_labels": scores,
            "audio": audio,
            "vision": vision,
        }
    folder = write_files(tmp_path_factory.mktemp("mmsa"), {"aligned_50.pkl": pickle.dumps(splits)})
    prepare(MMSA, folder, data_dir=folder / "tfds", verify=False)
    return str(folder / "tfds")


@pytest.fixture(scope="module")
def classifier(data_dir):
    train = load_table(MMSA, "train", data_dir=data_dir)
    return SentimentClassifier(encoder=word_encoder).fit(
        train, train.label > 0, groups=train.speaker
    )


@pytest.fixture
def held_out(data_dir):
    return load_table(MMSA, "test", data_dir=data_dir)


def test_a_table_from_flawed_files_trains_a_sentiment_classifier(classifier, held_out):
    assert held_out.attrs["non_finite"]["acoustic"] and held_out.attrs["missing_rows"]["visual"]
    assert np.mean(classifier.predict(held_out) == (held_out["label"] > 0)) >= 0.9


def test_an_infinity_that_was_not_cleaned_is_refused_by_column_and_row(classifier, held_out):
    held_out.loc[7, "acoustic_2"] = -np.inf
    with pytest.raises(ValueError, match=r"(?s)(?=.*acoustic_2)(?=.*\b7\b)"):
        classifier.predict(held_out)


def test_another_extractors_columns_are_refused_with_both_widths(classifier, held_out):
    other = held_out.drop(columns=["acoustic_3", "acoustic_4"])
    with pytest.raises(ValueError, match=r"(?s)(?=.*acoustic)(?=.*\b5\b)(?=.*\b3\b)"):
        classifier.predict(other)


def test_a_tfds_dataset_trains_a_sal_model(data_dir, held_out):
    keras.utils.set_random_seed(0)
    model = SALModel(
        keras.Sequential([keras.Input((5,)), keras.layers.Dense(4)]),
        keras.Sequential([keras.Input((4,)), keras.layers.Dense(1, "sigmoid")]),
    )
    model.compile(optimizer=keras.optimizers.Adam(0.1), loss="binary_crossentropy")
    rows = tfds.load(MMSA, split="train", data_dir=data_dir, batch_size=20)
    model.fit(rows.map(lambda r: (r["acoustic"], r["label"] > 0, r["speaker"])), epochs=3)
    predicted = model.predict(held_out.filter(like="acoustic_").to_numpy()).ravel() > 0.5
    assert np.mean(predicted == (held_out["label"] > 0)) >= 0.9


def test_a_table_trains_a_one_class_classifier(tmp_path):
    random = np.random.default_rng(0)
    words = {
        "info": ["crashes", "freezes", "login", "error", "after", "update", "when", "saving"],
        "non-info": ["love", "it", "great", "fun", "best", "game", "ever", "wow"],
    }
    files = {
        f"notes/{part}/{kind}.txt": "".join(
            f"lenfour ratingone {' '.join(random.choice(words[kind], 4))}\n" for _ in range(40)
        )
        for kind in words
        for part in ("trainL", "test")
    }
    write_files(tmp_path, {"AR_Miner.zip": zipped(files)})
    prepare("relevant_reviews", tmp_path, data_dir=tmp_path / "tfds", verify=False)
    table = load_table("relevant_reviews", data_dir=tmp_path / "tfds")
    finder = OneClassTextClassifier(preset="fast").fit(
        table.query("label == 1 and split == 'train'")
    )
    test = table.query("split == 'test'")
    assert np.mean((finder.predict(test) == 1) == test["label"]) >= 0.8
