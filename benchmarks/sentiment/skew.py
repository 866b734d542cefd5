"""SAL and its controls on real voices, as each training speaker leans more to one class.

python -m benchmarks.sentiment.skew [--draws 3] [--plot docs/results/skew.png]

RAVDESS becomes two classes. Each training speaker keeps the same number of rows at every skew, and
the new speakers keep all of theirs, which are balanced.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import cached, mean_sd, print_table
from benchmarks.sentiment import data
from benchmarks.speech_corpora import speech_table
from keras_sal import SentimentClassifier
from keras_zoo_core.media import VoiceChange
from keras_zoo_core.plots import new_figure

PLEASANT, UNPLEASANT = ["happy", "calm", "surprised"], ["sad", "angry", "fearful"]
SKEWS = (0.5, 0.7, 0.9)
ROWS_EACH = 20
MODELS: dict[str, bool | str] = {
    "plain": False,
    "uniform noise": "uniform",
    "shuffled speakers": "shuffled",
    "SAL": True,
}
ADAPTED = "SAL with adaptation"


def two_classes(table: pd.DataFrame) -> pd.DataFrame:
    table = table[table.label.isin(PLEASANT + UNPLEASANT)]
    return table.assign(label=table.label.isin(PLEASANT))


def skewed(table: pd.DataFrame, skew: float, draw: int) -> pd.DataFrame:
    """`ROWS_EACH` rows of each speaker. Half of the speakers lean to each class."""
    rng, usual_rows, parts = np.random.default_rng(draw), round(skew * ROWS_EACH), []
    for number, speaker in enumerate(rng.permutation(np.unique(table.speaker))):
        own = table[table.speaker == speaker].sample(frac=1, random_state=rng)
        is_usual = own.label == bool(number % 2)
        parts += [own[is_usual][:usual_rows], own[~is_usual][: ROWS_EACH - usual_rows]]
    return pd.concat(parts)


def in_other_voices(table: pd.DataFrame) -> pd.DataFrame:
    """The same clips, with each speaker's pitch and formants shifted by their own amount."""
    rng, parts = np.random.default_rng(0), []
    for _, clips in table[["path", "speaker", "label"]].groupby("speaker"):
        pitch, formants = np.exp(rng.uniform(-1, 1, 2) * [0.3, 0.15]).round(2).tolist()
        parts.append(
            speech_table("ravdess", clips, voice=VoiceChange(pitch=pitch, formants=formants))
        )
    return pd.concat(parts)


@cached
def accuracies(train: pd.DataFrame, test: pd.DataFrame, sal: bool | str) -> tuple[float, float]:
    """Without and with adapting to the new speakers."""
    model = SentimentClassifier(sal=sal).fit(train, None, train.get("voice"), train.get("weight"))
    plain, adapted = (model.predict(test, groups) == test.label for groups in (None, "speaker"))
    return plain.mean(), adapted.mean()


def cross_validated(table: pd.DataFrame, rows: pd.DataFrame, sal: bool | str) -> np.ndarray:
    """`accuracies` for each fold of `table`, after training on the other speakers' `rows`."""
    tests = [test for _, test in data.speaker_splits(table)]
    return np.array([accuracies(rows[~rows.speaker.isin(t.speaker)], t, sal) for t in tests])


def compare(table: pd.DataFrame, skew: float, draws: int) -> pd.DataFrame:
    """Each model's accuracy in each fold of each draw."""
    samples, columns = [skewed(table, skew, draw) for draw in range(draws)], {}
    for name, sal in MODELS.items():
        found = np.vstack([cross_validated(table, rows, sal) for rows in samples])
        columns[name] = found[:, 0]
    return pd.DataFrame(columns | {ADAPTED: found[:, 1]})


def other_remedies(table: pd.DataFrame) -> pd.DataFrame:
    """On the first draw at the strongest skew."""
    rows = skewed(table, SKEWS[-1], draw=0)
    sizes = rows.groupby(["speaker", "label"]).label.transform("size")
    both = pd.concat([rows, in_other_voices(rows)])
    voices = both.speaker.astype(str) + np.repeat(["", " changed"], len(rows))
    variants = {
        "As they are": rows,
        "Weighted to balance each speaker's classes": rows.assign(weight=1 / sizes),
        "Also in another voice, as the same speaker": both,
        "Also in another voice, as an extra speaker": both.assign(voice=voices),
    }
    figures = {
        title: {
            name: mean_sd(cross_validated(table, own, MODELS[name])[:, 0])
            for name in ("plain", "SAL")
        }
        for title, own in variants.items()
    }
    return pd.DataFrame(figures).T.rename_axis("Training rows")


def plot(runs: dict[float, pd.DataFrame], path: Path) -> None:
    figure, (axis,) = new_figure(1, (6.5, 3.8))
    for name, means in pd.DataFrame({skew: run.mean() for skew, run in runs.items()}).iterrows():
        axis.plot(means, "o-" if name in ("plain", "SAL", ADAPTED) else "x--", label=name)
    axis.set_xticks(SKEWS, [f"{skew:.0%}" for skew in SKEWS])
    axis.set(
        xlabel="Share of a training speaker's rows in one class", ylabel="Accuracy on new speakers"
    )
    axis.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=3, help="resamplings at the strongest skew")
    parser.add_argument("--plot", type=Path, default=Path("skew.png"))
    arguments = parser.parse_args()
    table = two_classes(speech_table("ravdess"))
    runs = {s: compare(table, s, arguments.draws if s == SKEWS[-1] else 1) for s in SKEWS}
    plot(runs, arguments.plot)
    means = {f"{skew:.0%}": run.apply(mean_sd) for skew, run in runs.items()}
    print_table("Accuracy on new speakers", pd.DataFrame(means).T.rename_axis("Skew"))
    last = runs[SKEWS[-1]]
    gains = last.drop(columns=["SAL", ADAPTED]).rsub(last.SAL, axis=0)
    print_table("SAL's lead at the strongest skew", gains.agg(["mean", "std"]))
    print_table("Other remedies at the strongest skew", other_remedies(table))


if __name__ == "__main__":
    main()
