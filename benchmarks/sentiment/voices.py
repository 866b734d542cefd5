"""Emotion from voices and faces, on new speakers, with and without adapting to them.

python -m benchmarks.sentiment.voices
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import cached, data_folder, print_table
from benchmarks.sentiment import data
from benchmarks.speech_corpora import speech_table
from keras_sal import SentimentClassifier


def with_faces(table: pd.DataFrame) -> pd.DataFrame:
    """RAVDESS with each clip's mean OpenFace action units (Luna-Jiménez et al. 2021)."""
    faces = pd.read_csv(data_folder() / "speech" / "ravdess" / "face.csv")
    return table.merge(faces.filter(regex="^(path$|visual_)"), on="path", validate="1:1")


@cached
def ridge_probe(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    """A ridge classifier's predictions, with its penalty chosen on held-out training speakers."""
    known, new = data.vectors(train, test)
    probe = make_pipeline(StandardScaler(), RidgeClassifier())
    grid = {"ridgeclassifier__alpha": np.logspace(2, 4, 5)}
    search = GridSearchCV(probe, grid, cv=GroupKFold(5))
    return search.fit(known, train.label, groups=train.speaker).predict(new)


@cached
def right_answers(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    """How many test rows each model gets right."""
    model = SentimentClassifier().fit(train)
    plain = SentimentClassifier(sal=False).fit(train) if model.uses_sal_ else model
    predictions: dict[str, Any] = {
        "ridge classifier": ridge_probe(train, test),
        "without SAL": plain.predict(test),
        "default": model.predict(test),
        "adapted": model.predict(test, groups="speaker"),
        # Each speaker's rows of one label pass as a speaker of their own.
        "adapted, in one mood": model.predict(test, groups=test.speaker.astype(str) + test.label),
    }
    return {name: float((found == test.label).sum()) for name, found in predictions.items()}


def figures(table: pd.DataFrame) -> dict[str, Any]:
    """Accuracy over all rows, with its standard deviation between folds."""
    folds = data.speaker_splits(table)
    counts = pd.DataFrame([right_answers(*fold) for fold in folds])
    spread = counts.div([len(test) for _, test in folds], axis=0).std(ddof=0)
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
