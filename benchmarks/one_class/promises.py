"""Whether the share's interval and `recall` hold, and what near-copies do.

Time: about 6 minutes.
Data: text_suite.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.common import command_line, mean_sd, print_table
from benchmarks.one_class.runs import run
from benchmarks.one_class.suite import Task, tasks

_DISGUISES = ("RT @news: {}", "{} Ref. {}", "{} Sent from my phone.")


def intervals(suite: list[Task]) -> dict[str, str]:
    fits = [run(task) for task in suite]
    truth = np.array([task.truth.mean() for task in suite])
    low, high = np.transpose([fit.interval for fit in fits])
    with np.errstate(divide="ignore"):
        ratio = np.median(high / low)
    return {
        "Holds the true share": f"{((low <= truth) & (truth <= high)).sum()} of {len(suite)}",
        "Median interval": f"{np.median(low):.1%} to {np.median(high):.1%}",
        "Median high / low": f"{ratio:.1f}" if np.isfinite(ratio) else "",
        "Cannot tell": str(sum(fit.trust == "cannot tell" for fit in fits)),
        "Accepted": mean_sd((fit.scores > 0).mean() for fit in fits),
    }


def with_twins(task: Task) -> Task:
    """Each example twice: as it is, and as a retweet or with a reference number or a footer."""
    twins = [_DISGUISES[row % 3].format(text, 4100 + row) for row, text in enumerate(task.examples)]
    return replace(task, examples=task.examples + twins)


def recall(task: Task, with_pile: bool, **settings: object) -> float:
    return float((run(task, with_pile, **settings).scores[task.truth] > 0).mean())


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--part", choices=["dev", "report"], default="report")
    arguments = parser.parse_args()
    suite = tasks(arguments.part, arguments.quick)
    piles = {"As they are": suite}
    piles |= {f"{s:.0%} matches": [task.with_share(s) for task in suite] for s in (0, 0.01, 0.9)}
    table = pd.DataFrame({name: intervals(resampled) for name, resampled in piles.items()}).T
    print_table("The share's 90% interval", table)
    if arguments.quick:
        return

    rows = {}
    for name, with_pile in ("With a pile", True), ("Without a pile", False):
        plain, twins = (
            np.array([recall(change(task), with_pile) for task in suite])
            for change in (replace, with_twins)
        )
        asked = [recall(task, True, recall=0.9) for task in suite] if with_pile else plain
        rows[name] = {
            "Recall at recall=0.9": mean_sd(asked),
            "Recall with near-copies / without": mean_sd(twins / plain),
            "Lowest such ratio": (twins / plain).min(),
        }
    print_table("Recall", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
