"""The splits that the sentiment benchmarks share, and their two baselines."""

from functools import cache

import h5py
import numpy as np
import pandas as pd
from scipy.stats import ortho_group
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import data_folder, mean_sd
from keras_sal.data.features import as_vectors, sentiment_encoder
from keras_sal.data.schema import Schema
from keras_sal.data.speakers import speaker_codes, speaker_folds
from keras_sal.metrics import intensity_metrics
from keras_zoo_core.encoders.loading import EncoderSpec
from tfds_builders import load_table, prepare

Tables = tuple[pd.DataFrame, pd.DataFrame]


@cache
def load(name: str, folder: str) -> pd.DataFrame:
    """A dataset, through `tfds.load`, from the source files in KERAS_ZOO_DATA."""
    prepare(name, data_folder() / folder)
    return load_table(name)


def polar(table: pd.DataFrame, neutral: float = 0.0) -> pd.DataFrame:
    """Without the rows whose score is within `neutral` of 0; `label` becomes positive or not."""
    table = table[table.label.abs() > neutral]
    return table.assign(label=table.label > 0)


def first_videos(table: pd.DataFrame) -> Tables:
    """The paper's protocol: no neutral rows, and the first 62 videos in ASCII order to train."""
    is_first = table.video_id.isin(sorted(set(table.video_id))[:62])
    return polar(table[is_first], 0.5), polar(table[~is_first], 0.5)


def mosi_paper() -> Tables:
    return first_videos(load("mosi_utterances", "mosi"))


def mosi_scores() -> Tables:
    """The standard split's training and test rows, with their scores from -3 to 3."""
    table = load("mosi_utterances", "mosi")
    return table[table.split == "train"], table[table.split == "test"]


def mosi_standard() -> Tables:
    train, test = mosi_scores()
    return polar(train), polar(test)


def mosi_poria() -> Tables:
    """The only split on which MOSI's visual features, learned with its labels, may be scored."""
    table = polar(load("mosi_utterances/poria", "mosi"), 0.5)
    return table[table.split == "train"], table[table.split == "test"]


def mosei_scores() -> pd.DataFrame:
    """Every fifth row of the test split."""
    table = load("mosei_utterances", "mosei")
    return table[table.split == "test"].iloc[::5]


def mosei_test() -> pd.DataFrame:
    return polar(mosei_scores(), 0.5)


def youtube() -> pd.DataFrame:
    return polar(load("youtube_opinions", "youtube"))


def ict_mmmo() -> pd.DataFrame:
    """Whole reviews in MOSI's acoustic columns, whose order is inferred from similar means."""

    def read(kind: str) -> np.ndarray:
        parts = []
        for split in "train", "valid", "test":
            with h5py.File(data_folder() / "ict_mmmo" / "mfn" / f"{kind}_{split}.h5") as file:
                parts.append(file["d1"][:])
        return np.concatenate(parts)

    steps, columns = read("audio"), mosi_paper()[0].filter(like="acoustic_").columns
    means = steps.sum(1) / steps.any(2).sum(1, keepdims=True)
    table = pd.DataFrame(means[:, : len(columns)], columns=columns)
    return polar(table.assign(label=read("y").ravel() - 3, speaker=range(len(table))))


def planted(seed: int, kind: str = "columns") -> Tables:
    """Made-up data: 40 speakers of 25 rows, each 90% one label; 200 new, balanced speakers.

    20 columns shift by 0.25 with the label. 100 hold a fixed vector for each speaker. "rotated"
    mixes all 120, and "absent" keeps only the 20.
    """
    rng = np.random.default_rng(seed)
    order, rotation = rng.permutation(120), ortho_group.rvs(120, random_state=rng)

    def draw(speakers: int, loyalty: float) -> pd.DataFrame:
        speaker = np.repeat(np.arange(speakers), 25)
        label = (speaker % 2 == 1) == (rng.random(len(speaker)) < loyalty)
        signal = rng.normal(size=(len(label), 20)) + np.where(label, 0.25, -0.25)[:, None]
        identity = rng.normal(size=(speakers, 100))[speaker] + rng.normal(0, 0.3, (len(label), 100))
        features = np.hstack([signal, identity])[:, order]
        if kind == "absent":
            features = signal
        elif kind == "rotated":
            features = features @ rotation
        return pd.DataFrame(features).add_prefix("acoustic_").assign(label=label, speaker=speaker)

    return draw(40, 0.9), draw(200, 0.5)


def made_up(speakers: int = 8, rows: int = 12) -> pd.DataFrame:
    """For the quick sizes: scores from -2 to 2, which one word and four columns show."""
    rng, size = np.random.default_rng(0), speakers * rows
    speaker, label = np.arange(size) // rows, np.resize([-2.0, 2, -1, 1, 0], size)
    sound = rng.normal(label[:, None], 1, (size, 4)) + rng.normal(size=(speakers, 4))[speaker]
    words = np.array(["awful", "dull", "long", "fine", "superb"])[label.astype(int) + 2]
    table = pd.DataFrame(sound).add_prefix("acoustic_")
    return table.assign(text=np.char.add("it was ", words), label=label, speaker=speaker)


def hashed_words(texts: list[str], width: int = 32) -> np.ndarray:
    """For the quick sizes, in place of a text encoder."""
    return HashingVectorizer(n_features=width).transform(texts).toarray()


def speaker_splits(table: pd.DataFrame, folds: int = 5) -> list[Tables]:
    """Training and test rows for each fold, with no speaker in both."""
    sides = speaker_folds(speaker_codes(table.speaker)[0], folds, seed=0)
    return [(table.iloc[kept], table.iloc[held_out]) for kept, held_out in sides]


def only(table: pd.DataFrame, modalities: tuple[str, ...]) -> pd.DataFrame:
    return table[[c for c in table if c.startswith(modalities) or c in ("label", "speaker")]]


def vectors(
    train: pd.DataFrame, test: pd.DataFrame, spec: EncoderSpec | None = None
) -> list[np.ndarray]:
    """Each table's modalities side by side, text as the default encoder's vector."""
    schema = Schema.of(train)
    encoder = sentiment_encoder(spec) if "text" in schema.widths else None
    return [
        np.hstack([as_vectors(values, encoder) for values in schema.read(table).values()])
        for table in (train, test)
    ]


def majority(test: pd.DataFrame) -> float:
    """The share of the test set's own commonest class, which no constant answer beats."""
    return float(test.label.value_counts(normalize=True).max())


def intensity_scores(test: pd.DataFrame, runs: dict[str, list[np.ndarray]]) -> pd.DataFrame:
    """A row for each model, from its predictions under each seed."""
    shown = ["mae", "correlation", "acc2_without_zeros", "acc5", "acc7"]
    rows = {
        name: pd.DataFrame([intensity_metrics(test.label, run) for run in own])[shown].apply(
            mean_sd
        )
        for name, own in runs.items()
    }
    return pd.DataFrame(rows).T


def linear_probe(
    train: pd.DataFrame, test: pd.DataFrame, encoder: EncoderSpec | None = None
) -> float:
    """Accuracy of logistic regression, with its penalty chosen on held-out training speakers."""
    known, new = map(np.nan_to_num, vectors(train, test, encoder))
    probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    grid = {"logisticregression__C": np.logspace(-4, 0, 5)}
    search = GridSearchCV(probe, grid, cv=GroupKFold(5), scoring="neg_log_loss")
    search.fit(known, train.label, groups=train.speaker)
    return float((search.predict(new) == test.label).mean())
