"""The default and accurate presets on unseen speakers, with and without SAL.

python -m benchmarks.sentiment.presets [--accurate]
"""

import argparse
import time
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import cached, mean_sd, print_table
from benchmarks.sentiment import data
from keras_sal import SentimentClassifier, SentimentRegressor
from keras_sal.data.schema import Schema
from keras_sal.estimators.accurate import FINE_TUNED_ENCODER
from keras_sal.estimators.fine_tuning import LowerBlocks
from keras_sal.metrics import classification_metrics, intensity_metrics, speaker_intervals
from keras_zoo_core.encoders import load_encoder

PROTOCOLS = {"paper's protocol": data.mosi_paper, "standard split": data.mosi_standard}
PUBLISHED = {
    "SAL-CNN (Wang et al. 2017), verbal": ["0.732", ""],
    "Self-MM, as rerun by MMSA": ["", "0.855"],
    "MMML": ["", "0.904"],
}


@cached
def classify(protocol: str, preset: str, sal: bool, seed: int) -> dict[str, Any]:
    train, test = PROTOCOLS[protocol]()
    start = time.process_time()
    model = SentimentClassifier(preset, sal=sal, random_state=seed).fit(train)
    result = {"seconds": time.process_time() - start, "settings": model.settings_}
    result["probabilities"] = result["frozen"] = model.predict_proba(test)
    if model.preset_.state.pop("fine_tuned", None):
        inputs = model.network_inputs(test)
        positive = np.asarray(model.preset_.build_network()(inputs))
        result["frozen"] = np.hstack([1 - positive, positive])
    return result


@cached
def regress(seed: int) -> dict[str, float]:
    train, test = data.mosi_scores()
    predicted = SentimentRegressor(random_state=seed).fit(train).predict(test)
    return intensity_metrics(test.label, predicted)


@cached
def planted_accuracy(kind: str, sal: bool, seed: int) -> float:
    train, test = data.planted(seed, kind)
    return SentimentClassifier(sal=sal, random_state=seed).fit(train).score(test, test.label)


def describe(protocol: str, runs: list[np.ndarray]) -> dict[str, str]:
    """Means over seeds, and the interval of the mean accuracy from resampling test speakers."""
    test = PROTOCOLS[protocol]()[1]
    scores = pd.DataFrame([classification_metrics(test.label, run, [False, True]) for run in runs])
    correct = np.mean([run.argmax(1) == test.label for run in runs], axis=0)
    interval = speaker_intervals(lambda rows: {"": correct[rows].mean()}, test.speaker).iloc[0]
    return {name: mean_sd(scores[name]) for name in scores} | {
        "95% interval of accuracy": f"{interval.low:.3f} to {interval.high:.3f}"
    }


def mosi_tables(with_accurate: bool) -> None:
    for column, (protocol, split) in enumerate(PROTOCOLS.items()):
        train, test = split()
        rows: dict[str, dict[str, Any]] = {
            "Majority class": {"accuracy": data.majority(test)},
            "Linear probe, text and acoustic": {"accuracy": data.linear_probe(train, test)},
            "Linear probe, text": {
                "accuracy": data.linear_probe(data.only(train, ("text",)), test)
            },
            **{name: {"accuracy": v[column]} for name, v in PUBLISHED.items() if v[column]},
        }
        for name, sal in ("Default without SAL", False), ("Default", True):
            runs = [classify(protocol, "default", sal, seed) for seed in data.SEEDS]
            rows[name] = describe(protocol, [run["probabilities"] for run in runs])
        if with_accurate:
            runs = [classify(protocol, "accurate", True, seed) for seed in range(3)]
            for name, key in ("Accurate, not fine-tuned", "frozen"), ("Accurate", "probabilities"):
                rows[name] = describe(protocol, [run[key] for run in runs])
        title = f"MOSI, {protocol}: {len(train)} training and {len(test)} test rows"
        print_table(title, pd.DataFrame.from_dict(rows, orient="index"))


def intensity_table() -> None:
    train, test = data.mosi_scores()
    constant = intensity_metrics(test.label, np.full(len(test), train.label.median()))
    runs = pd.DataFrame([regress(seed) for seed in data.SEEDS])
    self_mm = {"acc2_without_zeros": 0.855, "f1_without_zeros": 0.854, "mae": 0.708}
    table = pd.DataFrame(
        {
            "Training median": constant,
            "Self-MM, as rerun by MMSA": self_mm | {"correlation": 0.796},
            "SentimentRegressor": runs.apply(mean_sd),
        }
    )
    counts = f"{constant['n_with_zeros']} rows, {constant['n_without_zeros']} without zeros"
    print_table(f"MOSI intensity: {counts}", table[~table.index.str.startswith("n_")])


def planted_table() -> None:
    rows = {}
    for kind in "columns", "rotated", "absent":
        splits = [data.planted(seed, kind) for seed in data.SEEDS]
        rows[kind] = {
            "majority": mean_sd(data.majority(test) for _, test in splits),
            "linear probe": mean_sd(data.linear_probe(*split) for split in splits),
            "default without SAL": mean_sd(planted_accuracy(kind, False, s) for s in data.SEEDS),
            "default": mean_sd(planted_accuracy(kind, True, s) for s in data.SEEDS),
        }
    print_table("Planted speaker confound", pd.DataFrame(rows).T.rename_axis("confound"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accurate", action="store_true", help="also fine-tune RoBERTa-large")
    with_accurate = parser.parse_args().accurate
    if with_accurate:
        # Every run scores the same test rows, so keep their frozen states too.
        table = data.load("mosi_utterances", "mosi")
        texts = Schema.of(table).read(table)["text"]
        encoder: Any = load_encoder(FINE_TUNED_ENCODER)
        LowerBlocks(encoder).states(texts, keep=True)
    planted_table()
    mosi_tables(with_accurate)
    intensity_table()


if __name__ == "__main__":
    main()
