"""Times each feature beside its alternative, then the commands, growth and the datasets.

    python -m benchmarks.speed [--only WORD ...]        # needs the bench extra and a quiet machine

Each timing is a new process with an empty cache. Loading a model and compiling are counted;
importing libraries is counted for the commands only.
"""

import argparse
import sys
from importlib import import_module
from typing import Any

import pandas as pd

from benchmarks.common import print_table
from benchmarks.speed.timing import Timing, measure

_BALANCED = "PyOD balanced", 2, "one_class.texts_to_scores", "default"
_FAST = "PyOD fast", 10, "one_class.texts_to_scores", "fast"
# Work: the alternative, the least ratio of its time to ours, and the setup with its arguments.
COMPARISONS: dict[str, tuple[Any, ...]] = {
    "Default preset, 1,200 short texts (SMS)": (*_BALANCED, "SMS", 200, 1000),
    "Default preset, 250 long texts (Fake.br)": (*_BALANCED, "Fake.br", 50, 200),
    "Default preset, 250 long texts (GossipCop)": (*_BALANCED, "GossipCop", 50, 200),
    "Fast preset, 20,000 headlines": (*_FAST, "headlines", 200, 19_800),
    "Encoding 900 texts of mixed length": ("sentence-transformers", 1.2, "one_class.encoding"),
    "Second run over 400 texts": ("the first", 20, "one_class.second_run"),
    "MVAE protocol, 10 folds x 36 settings": ("the usual way", 10, "one_class.paper_protocol"),
    "Density of 6,800 rows": ("`silhouette_samples`", 30, "one_class.density"),
    "SVDD fit, 10,000 rows": ("`OneClassSVM`", 1, "one_class.svdd", "fit"),
    "SVDD scoring, 10,000 rows": ("`OneClassSVM`", 3, "one_class.svdd", "score"),
    "SAL phases, 50 epochs each": ("the usual way", 4, "sentiment.sal_phases", 50),
    "Sentiment fit on MOSI": ("encoding its texts", 1 / 3, "sentiment.fit_on_mosi"),
    "One text at a time, one-class": ("the bare encoder", 1 / 1.5, "one_class.one_at_a_time"),
    "One text at a time, sentiment": ("the bare encoder", 1 / 1.5, "sentiment.one_at_a_time"),
}
_TRAINING_SIZES, _LARGE_SIZES = (1_000, 10_000, 100_000), (10_000, 100_000, 1_000_000)
# Work: the sizes, and the setup with the arguments that come before the size.
GROWTH: dict[str, tuple[Any, ...]] = {
    "Fit, fast: examples": (_TRAINING_SIZES, "growth.fit_on_examples"),
    "Fit, fast: pile": (_LARGE_SIZES, "growth.fit_on_pile"),
    "`decision_function`, fast": (_LARGE_SIZES, "growth.score"),
    "Fit, density and SVDD": (_TRAINING_SIZES, "growth.density_and_svdd"),
    "Fit, sentiment: acoustic": (_TRAINING_SIZES, "growth.fit_sentiment"),
    "SAL from `tf.data`, 100 rows a speaker": (_LARGE_SIZES, "growth.streamed_sal"),
    "`keras-mvae predict`, fast": ((1, *_LARGE_SIZES), "commands.mvae_predict"),
    "`keras-mvae find`, fast": ((200, 2_000, 20_000), "commands.mvae_find", "fast"),
    "`keras-mvae find`, default": ((200, 2_000, 20_000), "commands.mvae_find", "default"),
    "`keras-sal fit`, acoustic": (_TRAINING_SIZES, "commands.sal", "fit"),
    "`keras-sal audit`, acoustic": (_TRAINING_SIZES, "commands.sal", "audit"),
    "`keras-sal predict`, acoustic": (_TRAINING_SIZES, "commands.sal", "predict"),
    "`keras-mvae find --help`": ((0,), "commands.help_page"),
}


def _cell(timing: Timing) -> str:
    score = "" if timing.score is None else f", AUROC {timing.score:.2f}"
    return f"{timing.seconds:.3g} s, {timing.peak_megabytes:,} MB{score}"


def compare(work: str) -> dict[str, str]:
    beside, target, *setup = COMPARISONS[work]
    ours, theirs = (measure(*setup, side) for side in (True, False))
    print(work, ours, theirs, file=sys.stderr)
    return {
        "Work": work,
        "Ours": _cell(ours),
        "Beside": f"{beside}: {_cell(theirs)}",
        "Speed-up": f"{theirs.seconds / ours.seconds:.3g}x",
        "Target": f"{target:.2g}x",
    }


def grow(work: str) -> list[dict[str, str]]:
    sizes, *setup = GROWTH[work]
    timings = {size: measure(*setup, size) for size in sizes}
    print(work, timings, file=sys.stderr)
    return [
        {
            "Work": work,
            "Rows": f"{size:,}" if size else "",
            "Seconds": f"{timing.seconds:.3g}",
            "Peak MB": f"{timing.peak_megabytes:,}",
            "MB before the work": f"{timing.idle_megabytes:,}" if timing.idle_megabytes else "",
        }
        for size, timing in timings.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="rows whose name has one of these")
    words = parser.parse_args().only

    def is_wanted(work: str) -> bool:
        return any(word in work for word in words)

    if rows := [compare(work) for work in filter(is_wanted, COMPARISONS)]:
        print_table("Beside the alternatives", pd.DataFrame(rows))
    if rows := [row for work in filter(is_wanted, GROWTH) for row in grow(work)]:
        print_table("Growth, and the commands", pd.DataFrame(rows))
    if is_wanted("TFDS"):
        # Only now, since each timed process would inherit this one's peak memory.
        import_module("benchmarks.speed.datasets").main()


if __name__ == "__main__":
    main()
