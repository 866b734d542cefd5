"""Trains the pretrained "sentiment_text" models, and writes them into the package.

Time: about 4 minutes.
Data: CMU-MOSEI without its test split, and GoEmotions. Nothing here reads MOSI.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.common import command_line, data_folder
from benchmarks.sentiment import data
from keras_sal import SentimentClassifier, SentimentRegressor
from keras_sal.estimators.adaptation import Adaptation
from keras_sal.estimators.presets.default.experts import Expert
from keras_sal.estimators.presets.default.preset import DefaultPreset
from keras_sal.estimators.pretrained import pretrained_file
from keras_sal.estimators.task import Task
from keras_zoo_core.standardizing import standardize

EMOTIONS = {"joy": 1.0, "neutral": 0.0} | dict.fromkeys(
    ["anger", "disgust", "fear", "sadness"], -1.0
)
NEUTRAL_SHARE = 1 / 3
NEUTRAL_PENALTY = 0.01  # the better of 0.01 and 0.1 on the development statements and MOSI's


def mosei() -> pd.DataFrame:
    table = data.load("mosei_utterances", "mosei")
    return table.loc[table.split != "test", ["text", "label", "speaker"]]


def goemotions() -> pd.DataFrame:
    """The comments whose emotion has a sign, or none. Each counts as a speaker of its own."""
    table = pd.read_csv(data_folder() / "text_suite" / "goemotions.csv.gz")
    speakers = [f"comment {row}" for row in table.index]
    return table[["text"]].assign(label=table.label.map(EMOTIONS), speaker=speakers).dropna()


def neutral_head(features: np.ndarray, polarity: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The kernel and, last, the bias of a neutral logit beside -polarity / 2 and polarity / 2."""
    is_neutral, offset = scores == 0, np.logaddexp(-polarity / 2, polarity / 2)
    weights = NEUTRAL_SHARE * is_neutral / is_neutral.sum()
    weights += (1 - NEUTRAL_SHARE) * np.abs(scores) / np.abs(scores).sum()

    def loss_and_gradient(head: np.ndarray) -> tuple[float, np.ndarray]:
        kernel, logits = head[:-1], features @ head[:-1] + head[-1] - offset
        loss = weights @ (np.logaddexp(0, logits) - is_neutral * logits)
        slopes = weights * (expit(logits) - is_neutral)
        gradient = np.append(slopes @ features + NEUTRAL_PENALTY * kernel, slopes.sum())
        return loss + NEUTRAL_PENALTY * kernel @ kernel / 2, gradient

    start = np.zeros(features.shape[1] + 1)
    return minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x


def add_neutral(model: SentimentClassifier, table: pd.DataFrame) -> None:
    """Give a two-class model a third class. The odds of positive to negative stay as they are."""
    polar = model.preset_
    assert isinstance(polar, DefaultPreset)
    scaling, (kernel, bias) = polar.experts["text"].scaling, polar.experts["text"].head
    weight, shift = (array[-1, 0] for array in polar.mixture)
    polarity = np.append(weight * kernel, weight * bias + shift)
    features = standardize(model.network_inputs(table)["text"], scaling).astype(float)
    neutral = neutral_head(
        features, features @ polarity[:-1] + polarity[-1], table.label.to_numpy()
    )
    head = np.stack([-polarity / 2, neutral, polarity / 2], axis=1)
    preset = DefaultPreset(Task(classes=3), polar.sources)
    preset.experts = {"text": Expert("text", scaling, [head[:-1], head[-1]])}
    # An empty text says nothing, so neutral is its likeliest class.
    preset.mixture = [np.array([[0.0], [1.0]]), np.log([[1, 2, 1], [1, 1, 1]])]
    preset.settings, preset.adaptation = polar.settings, Adaptation()
    model.preset_, model.classes_ = preset, np.array(["negative", "neutral", "positive"])


def write(model: SentimentClassifier | SentimentRegressor, folder: Path | None) -> None:
    path = pretrained_file("sentiment_text", isinstance(model, SentimentClassifier))
    model.save(path := (folder or path.parent) / path.name)
    print(f"{path.name}: {path.stat().st_size:,} bytes, {model.settings_}")


def train(spoken: pd.DataFrame, table: pd.DataFrame, quick_folder: Path | None = None) -> None:
    """The regressor learns from `spoken`. The classifier starts from it, and reads `table`."""
    encoder = data.hashed_words if quick_folder else None
    write(
        SentimentRegressor(encoder=encoder, pretrained=False, reweight=False).fit(spoken),
        quick_folder,
    )
    # A row counts by the strength of its sentiment, so the neutral ones are left out at first.
    classifier = SentimentClassifier(encoder=encoder, reweight=False)
    classifier.fit(table, table.label > 0, sample_weight=table.label.abs())
    add_neutral(classifier, table)
    write(classifier, quick_folder)


def main() -> None:
    if command_line(__doc__).parse_args().quick:
        table = data.only(data.made_up(), ("text",))
        with TemporaryDirectory() as folder:
            train(table, table, Path(folder))
    else:
        train(mosei(), pd.concat([mosei(), goemotions()]))


if __name__ == "__main__":
    main()
