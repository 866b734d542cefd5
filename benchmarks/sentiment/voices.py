"""Emotion from voices and faces, on new speakers, with and without adapting to them.

Time: about 8 minutes.
Data: the RAVDESS, ASED and URDU clips, and RAVDESS's action units.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import command_line, data_folder, print_table
from benchmarks.sentiment import data
from benchmarks.speech_corpora import speech_table
from keras_sal import SentimentClassifier
from keras_sal.data.speakers import speaker_codes

MIXES = 20


def with_faces(table: pd.DataFrame) -> pd.DataFrame:
    """RAVDESS with each clip's mean OpenFace action units (Luna-Jiménez et al. 2021)."""
    faces = pd.read_csv(data_folder() / "speech" / "ravdess" / "face.csv")
    return table.merge(faces.filter(regex="^(path$|visual_)"), on="path", validate="1:1")


def ridge_probe(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    """A ridge classifier's predictions, with its penalty chosen on held-out training speakers."""
    known, new = data.vectors(train, test)
    probe = make_pipeline(StandardScaler(), RidgeClassifier())
    grid = {"ridgeclassifier__alpha": np.logspace(2, 4, 5)}
    search = GridSearchCV(probe, grid, cv=GroupKFold(5))
    return search.fit(known, train.label, groups=train.speaker).predict(new)


def random_mixes(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Rows and their speakers. Each speaker returns `MIXES` times as another, with a mix of moods
    that is drawn uniformly from all mixes.
    """
    speakers, moods = speaker_codes(table.speaker)[0], pd.factorize(table.label)[0]
    rng = np.random.default_rng(0)
    mixes = rng.dirichlet(np.ones(moods.max() + 1), (MIXES, speakers.max() + 1))
    chances = (mixes / mixes.max(2, keepdims=True))[:, speakers, moods]
    draws, rows = np.nonzero(rng.random(chances.shape) < chances)
    return rows, speakers[rows] * MIXES + draws


def accuracies(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    model = SentimentClassifier().fit(train)
    plain = SentimentClassifier(sal=False, reweight=False).fit(train)
    scores, labels, everyone = model.decision_scores(test), test.label.to_numpy(), slice(None)

    def accuracy(rows: np.ndarray | slice, groups: np.ndarray | None = None) -> float:
        predicted = model.classes_[model.from_scores(scores[rows], groups).argmax(1)]
        return (predicted == labels[rows]).mean()

    mixed, mixed_speakers = random_mixes(test)
    return {
        "ridge classifier": (ridge_probe(train, test) == labels).mean(),
        "plain": plain.score(test, labels),
        "default": accuracy(everyone),
        "random mixes": accuracy(mixed),
        "random mixes, adapted": accuracy(mixed, mixed_speakers),
        "one mood, adapted": accuracy(everyone, test.groupby(["speaker", "label"]).ngroup()),
    }


def figures(table: pd.DataFrame, folds: int) -> dict[str, float | str]:
    """Accuracy, each fold counting by its rows, with the standard deviation between folds."""
    splits = data.speaker_splits(table, folds)
    found = pd.DataFrame([accuracies(*split) for split in splits])
    means = np.average(found, 0, [len(test) for _, test in splits])
    return {"majority class": data.majority(table)} | {
        name: f"{mean:.3f} ± {found[name].std(ddof=0):.3f}"
        for name, mean in zip(found, means, strict=True)
    }


def main() -> None:
    if command_line(__doc__).parse_args().quick:
        corpora, folds = {"made up": data.made_up(speakers=10).drop(columns="text")}, 2
    else:
        ravdess, folds = speech_table("ravdess"), 5
        corpora = {
            "RAVDESS, sound": ravdess,
            "RAVDESS, sound and face": with_faces(ravdess),
            "ASED": speech_table("ased"),
            "URDU": speech_table("urdu"),
        }
    rows = {name: figures(table, folds) for name, table in corpora.items()}
    print_table(f"Accuracy on new speakers, in {folds} folds", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
