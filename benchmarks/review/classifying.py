"""What marks teach on the text suite: F1, the share, and whether its interval holds.

Time: about 5 minutes.
Data: text_suite.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from benchmarks.common import command_line, mean_sd, print_table
from benchmarks.one_class.suite import tasks
from benchmarks.review.simulation import SharedStart, first_fit, read
from keras_mvae import Review

_FIRST_STEPS, _SHOWN = 25, [0, 20, 40, 100]


def figures(review: Review, truth: np.ndarray, first: np.ndarray) -> dict[str, float]:
    """How right a review is, and how right it would be had it kept its `first` answers."""
    unread, (low, high) = np.isnan(review.labels), review.share_interval
    matches, share = review.matches, truth.mean()
    return {
        "Marks": len(review.curve),
        "F1 over the pile": f1_score(truth, matches),
        "The same, not learning from the marks": f1_score(truth, np.where(unread, first, matches)),
        "F1 on unread rows": f1_score(truth[unread], matches[unread], zero_division=np.nan),
        "Share within a factor of 1.5": share / 1.5 <= review.share <= share * 1.5,
        "Interval holds": low - 1e-9 <= share <= high + 1e-9,
        "Interval's high end over its low end": high / max(low, 1 / len(truth)),
    }


def steps(review: Review, truth: np.ndarray, marks: int) -> list[dict[str, float]]:
    """The figures before the first mark and after each."""
    first = review.matches
    results = [figures(review, truth, first)]
    for _ in range(marks):
        read(review, truth, 1)
        results.append(figures(review, truth, first))
    return results


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--part", choices=["dev", "report"], default="report")
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    seeds, marks = (1, 3) if arguments.quick else (arguments.seeds, _SHOWN[-1])
    rows = []
    for task in tasks(arguments.part, arguments.quick):
        for seed in range(seeds):
            start = first_fit(task.examples, task.pile, random_state=seed)
            for goal in "classify", "find_all":
                own = steps(SharedStart(start, goal), task.truth, marks)
                rows += [{"Goal": goal, "Seed": seed, **step} for step in own]
    table = pd.DataFrame(rows)
    shown = table.query("Goal == 'classify' and Marks in @_SHOWN").drop(columns="Goal")
    runs = shown.groupby(["Marks", "Seed"])
    by_seed = runs.mean().iloc[:, :-1].join(runs.median().iloc[:, -1])
    print_table("Mean over tasks ± sd over seeds", by_seed.groupby("Marks").agg(mean_sd).T)
    holds = {
        f"The first {last} marks": table.query("0 < Marks <= @last")
        .groupby("Goal")["Interval holds"]
        .mean()
        for last in (_FIRST_STEPS, _SHOWN[-1])
    }
    print_table("Part of the steps at which the interval holds the share", pd.DataFrame(holds))


if __name__ == "__main__":
    main()
