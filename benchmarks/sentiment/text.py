"""Sentiment from words: the pretrained models and the default preset, on new speakers.

python -m benchmarks.sentiment.text
"""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import cached, data_folder, mean_sd, print_table
from benchmarks.sentiment import data
from keras_sal import SentimentClassifier, SentimentRegressor
from keras_sal.metrics import classification_metrics, intensity_metrics, speaker_intervals

PROTOCOLS = {"standard split": data.mosi_standard, "paper's protocol": data.mosi_paper}
PUBLISHED = {
    "standard split": {"Self-MM, as rerun by MMSA": 0.855, "MMML, the record": 0.904},
    "paper's protocol": {"SAL-CNN (Wang et al. 2017), verbal": 0.732},
}
FEW_ROWS = 100
METRICS = ["accuracy", "f1", "auroc", "brier"]


@cached
def classify(protocol: str, seed: int, rows: int | None = None, **options: Any) -> np.ndarray:
    """The test rows' probabilities, after a fit on this many random training rows or on all."""
    train, test = PROTOCOLS[protocol]()
    train = train.sample(rows, random_state=seed) if rows else train
    return SentimentClassifier(random_state=seed, **options).fit(train).predict_proba(test)


@cached
def regress(seed: int, **options: Any) -> dict[str, float]:
    train, test = data.mosi_scores()
    model = SentimentRegressor(random_state=seed, **options).fit(train)
    return intensity_metrics(test.label, model.predict(test))


def describe(test: pd.DataFrame, runs: list[np.ndarray]) -> dict[str, str]:
    """Means over seeds, and the interval of the mean accuracy from resampling test speakers."""
    scores = pd.DataFrame([classification_metrics(test.label, run, [False, True]) for run in runs])
    correct = np.mean([run.argmax(1) == test.label for run in runs], axis=0)
    interval = speaker_intervals(lambda rows: {"": correct[rows].mean()}, test.speaker).iloc[0]
    return {name: mean_sd(scores[name]) for name in METRICS} | {
        "95% interval of accuracy": f"{interval.low:.3f} to {interval.high:.3f}"
    }


def mosi_table(protocol: str, pretrained: SentimentClassifier) -> None:
    train, test = PROTOCOLS[protocol]()
    rows: dict[str, dict[str, Any]] = {
        "Majority class": {"accuracy": data.majority(test)},
        "Linear probe": {"accuracy": data.linear_probe(train, test)},
        **{name: {"accuracy": value} for name, value in PUBLISHED[protocol].items()},
        "Pretrained, with no MOSI row": describe(test, [pretrained.predict_proba(test)]),
    }
    variants: dict[str, dict[str, Any]] = {"Default": {}}
    if protocol == "standard split":
        variants |= {
            "Default, pretrained=False": {"pretrained": False},
            "Default, sal=False": {"sal": False},
            f"Default on {FEW_ROWS} rows": {"rows": FEW_ROWS},
            f"Default on {FEW_ROWS} rows, pretrained=False": {
                "rows": FEW_ROWS,
                "pretrained": False,
            },
        }
    for name, options in variants.items():
        rows[name] = describe(test, [classify(protocol, seed, **options) for seed in data.SEEDS])
    title = f"MOSI, {protocol}: {len(train)} training and {len(test)} test rows"
    print_table(title, pd.DataFrame.from_dict(rows, orient="index"))


def intensity_table() -> None:
    train, test = data.mosi_scores()
    pretrained = SentimentRegressor.from_preset("sentiment_text").predict(test)
    columns = {
        "Training median": intensity_metrics(test.label, np.full(len(test), train.label.median())),
        "Self-MM, as rerun by MMSA": {
            "acc2_without_zeros": 0.855,
            "mae": 0.708,
            "correlation": 0.796,
        },
        "Pretrained, with no MOSI row": intensity_metrics(test.label, pretrained),
        "Default": pd.DataFrame([regress(seed) for seed in data.SEEDS]).apply(mean_sd),
    }
    shown = ["mae", "correlation", "acc2_without_zeros", "acc2_with_zeros", "acc5", "acc7"]
    print_table(f"MOSI intensity: {len(test)} test rows", pd.DataFrame(columns).loc[shown].T)


def elsewhere_table(pretrained: SentimentClassifier) -> None:
    """The pretrained classifier on its own corpus's test split, and on written texts."""
    tests = {"MOSEI's test split (English, spoken)": data.mosei_test()}
    for title, name in (
        ("Takeaway reviews (Chinese)", "takeaway_reviews_zh"),
        ("Financial PhraseBank (English)", "financial_phrasebank"),
    ):
        table = pd.read_csv(data_folder() / "text_suite" / f"{name}.csv.gz")
        table = table[table.label.isin(pretrained.classes_)].sample(500, random_state=0)
        tests[title] = table.assign(label=table.label == "positive")
    rows = {}
    for title, test in tests.items():
        scores = classification_metrics(test.label, pretrained.predict_proba(test), [False, True])
        rows[title] = {"rows": str(len(test)), "majority class": data.majority(test)}
        rows[title] |= {name: scores[name] for name in METRICS}
    print_table("The pretrained classifier elsewhere", pd.DataFrame.from_dict(rows, orient="index"))


def main() -> None:
    pretrained = SentimentClassifier.from_preset("sentiment_text")
    for protocol in PROTOCOLS:
        mosi_table(protocol, pretrained)
    intensity_table()
    elsewhere_table(pretrained)


if __name__ == "__main__":
    main()
