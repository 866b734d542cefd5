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
from keras_sal.estimators.presets.accurate import preset
from keras_sal.estimators.presets.accurate.fine_tuning import LowerBlocks, UpperBlocks, fine_tune
from keras_sal.estimators.task import Training
from keras_sal.metrics import intensity_metrics

_SHOWN = ["mae", "correlation", "acc2_without_zeros", "f1_without_zeros", "acc5", "acc7"]


def _rows(part: str) -> pd.DataFrame:
    return data.load("mosi_utterances", "mosi").query("split == @part")


def _untrained(lower: LowerBlocks, states: list[np.ndarray], training: Training) -> UpperBlocks:
    """Its head is all zeros, so it gets no vote."""
    return UpperBlocks(lower, training.task.outputs)


@cached
def predictions(fine_tuned: bool, seed: int) -> dict[str, np.ndarray]:
    with mock.patch.object(preset, "fine_tune", fine_tune if fine_tuned else _untrained):
        model = SentimentRegressor("accurate", random_state=seed).fit(_rows("train"))
    return {part: model.predict(_rows(part)) for part in ("validation", "test")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--dev", action="store_true", help="score the validation rows")
    arguments = parser.parse_args()
    part = "validation" if arguments.dev else "test"
    known, new = _rows("train"), _rows(part)
    runs = {"Training median": [np.full(len(new), known.label.median())]}
    for name, fine_tuned in ("Accurate, not fine-tuned", False), ("Accurate", True):
        runs[name] = [predictions(fine_tuned, seed)[part] for seed in range(arguments.seeds)]
    rows = {
        name: pd.DataFrame([intensity_metrics(new.label, one) for one in outputs])[_SHOWN]
        for name, outputs in runs.items()
    }
    table = pd.DataFrame({name: scores.apply(mean_sd) for name, scores in rows.items()}).T
    print_table(f"MOSI's {part} rows", table)


if __name__ == "__main__":
    main()
