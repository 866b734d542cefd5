"""Trains the pretrained "sentiment_text" models, and writes them into the package.

python -m benchmarks.sentiment.pretrain

They learn from CMU-MOSEI without its test split, and the classifier from GoEmotions too. Nothing
here reads MOSI. `benchmarks.sentiment.text` measures them.
"""

import numpy as np
import pandas as pd

from benchmarks.common import data_folder
from benchmarks.sentiment import data
from keras_sal import SentimentClassifier, SentimentRegressor
from keras_sal.estimators.pretrained import pretrained_file

POSITIVE_EMOTIONS, NEGATIVE_EMOTIONS = ["joy"], ["anger", "disgust", "fear", "sadness"]


def mosei() -> pd.DataFrame:
    table = data.load("mosei_utterances", "mosei")
    return table.loc[table.split != "test", ["text", "label", "speaker"]]


def goemotions() -> pd.DataFrame:
    """The comments whose emotion has a sign. Their authors are unknown, so each has its own."""
    table = pd.read_csv(data_folder() / "text_suite" / "goemotions.csv.gz")
    table = table[table.label.isin(POSITIVE_EMOTIONS + NEGATIVE_EMOTIONS)]
    label = np.where(table.label.isin(POSITIVE_EMOTIONS), 1.0, -1.0)
    return table[["text"]].assign(label=label, speaker=[f"comment {row}" for row in table.index])


def write(model: SentimentClassifier | SentimentRegressor) -> None:
    print(type(model).__name__, model.settings_, "adaptation:", model.adaptation_)
    path = pretrained_file("sentiment_text", isinstance(model, SentimentClassifier))
    model.save(path)
    print(path, f"{path.stat().st_size:,} bytes")


def main() -> None:
    write(SentimentRegressor(pretrained=False).fit(mosei()))
    # The classifier starts from the regressor, and a row counts by the strength of its sentiment.
    table = pd.concat([mosei().query("label != 0"), goemotions()])
    classes = np.where(table.label > 0, "positive", "negative")
    write(SentimentClassifier().fit(table, classes, sample_weight=table.label.abs()))


if __name__ == "__main__":
    main()
