"""Emotion from voices and faces, on new speakers, with and without adapting to them.

python -m benchmarks.sentiment.voices
"""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import cached, data_folder, print_table
from benchmarks.sentiment import data
from benchmarks.speech_corpora import speech_table
from keras_sal import SentimentClassifier
from keras_sal.data.speakers import speaker_codes, speaker_folds


def with_faces(table: pd.DataFrame) -> pd.DataFrame:
    """RAVDESS with each clip's mean OpenFace action units (Luna-Jiménez et al. 2021)."""
    faces = pd.read_csv(data_folder() / "speech" / "ravdess" / "face.csv")
    return table.merge(faces.filter(regex="^(path$|visual_)"), on="path", validate="1:1")


def splits(table: pd.DataFrame, seed: int = 0) -> list[data.Tables]:
    folds = speaker_folds(speaker_codes(table.speaker)[0], seed=seed)
    return [(table.iloc[kept], table.iloc[held_out]) for kept, held_out in folds]


@cached
def right_answers(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    """How many test rows each model gets right."""
    model = SentimentClassifier().fit(train)
    plain = SentimentClassifier(sal=False).fit(train) if model.uses_sal_ else model
    predictions: dict[str, Any] = {
        "without SAL": plain.predict(test),
        "default": model.predict(test),
        "adapted": model.predict(test, groups="speaker"),
        # Each speaker's rows of one label pass as a speaker of their own.
        "adapted, in one mood": model.predict(test, groups=test.speaker + test.label),
    }
    counts = {name: float((found == test.label).sum()) for name, found in predictions.items()}
    return {"linear probe": data.linear_probe(train, test) * len(test), **counts}


def figures(table: pd.DataFrame) -> dict[str, Any]:
    """Accuracy over all rows, with its standard deviation between folds."""
    folds = splits(table)
    counts = pd.DataFrame([right_answers(*fold) for fold in folds])
    spread = counts.div([len(test) for _, test in folds], axis=0).agg(np.std)
    return {"majority class": data.majority(table)} | {
        name: f"{counts[name].sum() / len(table):.3f} ± {spread[name]:.3f}" for name in counts
    }


def main() -> None:
    ravdess = speech_table("ravdess")
    corpora = {
        "RAVDESS, sound": ravdess,
        "RAVDESS, sound and face": with_faces(ravdess),
        "ASED": speech_table("ased"),
        "URDU": speech_table("urdu"),
    }
    rows = {name: figures(table) for name, table in corpora.items()}
    print_table("Accuracy on new speakers, in five folds", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
