"""The accurate preset on MOSI's standard split, with and without fine-tuning.

python -m benchmarks.sentiment.accurate [--seeds 3] [--dev]
"""

import argparse
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.common import cached, mean_sd, print_table
from benchmarks.sentiment import data
from keras_sal import SentimentRegressor
from keras_sal.estimators import fine_tuning
from keras_sal.metrics import intensity_metrics

_SHOWN = ["mae", "correlation", "acc2_without_zeros", "f1_without_zeros", "acc5", "acc7"]


def _split(part: str) -> data.Tables:
    table = data.load("mosi_utterances", "mosi")
    return table[table.split == "train"], table[table.split == part]


@cached
def predictions(part: str, fine_tuned: bool, seed: int) -> np.ndarray:
    known, new = _split(part)
    # Blocks that take no step keep a head of zeros, and so get no vote.
    with mock.patch.object(fine_tuning, "EPOCHS", fine_tuning.EPOCHS if fine_tuned else 0):
        return SentimentRegressor("accurate", random_state=seed).fit(known).predict(new)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--dev", action="store_true", help="score the validation rows")
    arguments = parser.parse_args()
    part = "validation" if arguments.dev else "test"
    known, new = _split(part)
    runs = {"Training median": [np.full(len(new), known.label.median())]}
    for name, fine_tuned in ("Accurate, not fine-tuned", False), ("Accurate", True):
        runs[name] = [predictions(part, fine_tuned, seed) for seed in range(arguments.seeds)]
    rows = {
        name: pd.DataFrame([intensity_metrics(new.label, one) for one in outputs])[_SHOWN]
        for name, outputs in runs.items()
    }
    table = pd.DataFrame({name: scores.apply(mean_sd) for name, scores in rows.items()}).T
    print_table(f"MOSI's {part} rows", table)


if __name__ == "__main__":
    main()
