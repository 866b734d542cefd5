"""The sentiment estimators on made-up features, at their usual size and at ten times that.

Time: about 1 minute.
Data: made up.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold

from benchmarks.common import command_line, cpu_name, print_table
from keras_sal import SentimentClassifier

WIDTHS = {"acoustic": 880, "visual": 35}
CLASSES, ROWS_EACH = 8, 60


def recordings(rows: int, widths: dict[str, int]) -> pd.DataFrame:
    """As wide as the extractor's sound features with a face, and with an imprint to adapt to."""
    rng = np.random.default_rng(0)
    speaker, label = np.arange(rows) // ROWS_EACH, rng.integers(CLASSES, size=rows)
    parts = []
    for name, width in widths.items():
        means = rng.normal(0, 2 / width**0.5, (CLASSES, width))
        imprints = rng.normal(0, 0.7, (speaker.max() + 1, width))
        features = means[label] + imprints[speaker] + rng.normal(size=(rows, width))
        parts.append(pd.DataFrame(features).add_prefix(f"{name}_"))
    return pd.concat([*parts, pd.DataFrame({"label": label, "speaker": speaker})], axis=1)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def timings(table: pd.DataFrame, with_probe: bool) -> dict[str, float]:
    model = SentimentClassifier()
    found = {"Fit": seconds(partial(model.fit, table))}
    if with_probe:
        search = GridSearchCV(LogisticRegression(), {"C": np.logspace(-4, 0, 5)}, cv=GroupKFold(5))
        features = table.drop(columns=["label", "speaker"])
        work = partial(search.fit, features, table.label, groups=table.speaker)
        found["Tuning a logistic regression on the same folds"] = seconds(work)
    if not model.adaptation_:
        raise SystemExit("The model chose not to adapt, so that cannot be timed. Use more rows.")
    model.predict(table[:1])
    return found | {
        "Predict": seconds(partial(model.predict, table)),
        "Predict, adapting to each speaker": seconds(partial(model.predict, table, "speaker")),
        "Predict 100 rows, one call each": sum(
            seconds(partial(model.predict, table[row : row + 1])) for row in range(100)
        ),
    }


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--rows", type=int, default=1500)
    arguments = parser.parse_args()
    widths = {"acoustic": 12} if arguments.quick else WIDTHS
    sizes = [600] if arguments.quick else [arguments.rows, 10 * arguments.rows]
    table = {
        f"{size:,} rows": timings(recordings(size, widths), size == sizes[0]) for size in sizes
    }
    title = (
        f"Sentiment, {sum(widths.values())} features and {CLASSES} classes: seconds on {cpu_name()}"
    )
    print_table(title, pd.DataFrame(table))


if __name__ == "__main__":
    main()
