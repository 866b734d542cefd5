"""The accurate preset on MOSI's standard split, with and without fine-tuning.

Time: about 5 minutes.
Data: CMU-MOSI.
"""

from unittest import mock

import numpy as np

from benchmarks.common import command_line, print_table
from benchmarks.sentiment import data
from keras_sal import SentimentRegressor
from keras_sal.estimators.presets.accurate import preset
from keras_sal.estimators.presets.accurate.fine_tuning import LowerBlocks, UpperBlocks, fine_tune
from keras_sal.estimators.task import SentimentTraining
from keras_zoo_core.huggingface import GRANITE


def _untrained(
    lower: LowerBlocks, states: list[np.ndarray], training: SentimentTraining
) -> UpperBlocks:
    """Its head is all zeros, so it gets no vote."""
    return UpperBlocks(lower, training.task.outputs)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--dev", action="store_true", help="score the validation rows")
    parser.add_argument("--fine-tune", help="a transformer in place of RoBERTa-large")
    arguments = parser.parse_args()
    model = SentimentRegressor("accurate", fine_tune=arguments.fine_tune)
    if arguments.quick:
        model.set_params(encoder=data.hashed_words, fine_tune=arguments.fine_tune or GRANITE)
        known, new = data.speaker_splits(data.made_up(rows=4), 4)[0]
    else:
        table, part = (
            data.load("mosi_utterances", "mosi"),
            "validation" if arguments.dev else "test",
        )
        known, new = table[table.split == "train"], table[table.split == part]
    runs = {"Training median": [np.full(len(new), known.label.median())]}
    for name, tuning in ("Accurate, not fine-tuned", _untrained), ("Accurate", fine_tune):
        with mock.patch.object(preset, "fine_tune", tuning):
            runs[name] = [
                model.set_params(random_state=seed).fit(known).predict(new)
                for seed in range(arguments.seeds)
            ]
    print_table(f"Intensity: {len(new)} rows", data.intensity_scores(new, runs))


if __name__ == "__main__":
    main()
