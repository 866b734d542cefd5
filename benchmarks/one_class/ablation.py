"""What the MVAE and each modality add to the default preset with a pile.

Time: about 2 minutes.
Data: text_suite.
"""

from collections import defaultdict
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.common import command_line, print_table
from benchmarks.one_class.development import Kernels
from benchmarks.one_class.runs import judged
from benchmarks.one_class.suite import Task, tasks
from keras_mvae.constants import CONSTANTS


def variants(task: Task) -> dict[str, dict[str, float]]:
    """Each variant's figures. They share one fit, and differ in the weights of its blocks."""
    kernels, weights = Kernels.of(task), {n: w for n, w in CONSTANTS.items() if "pile/" in n}
    latent, nothing = weights["pile/latent"], dict.fromkeys(weights, 0.0)
    # The latent's weight goes to the sentence vector, and to the modality that only it has read.
    raw = {"pile/latent": 0, "pile/semantic": weights["pile/semantic"] + latent / 2}
    changes = {
        "Everything": {},
        "The five modalities, without the MVAE": raw | {"pile/phrasing": latent / 2},
        "The latent alone": nothing | {"pile/latent": 1},
        "The sentence vector alone": nothing | {"pile/semantic": 1},
    }
    for name in "semantic", "vocabulary", "characters", "linguistic":
        changes[f"`{name}` only through the latent"] = {f"pile/{name}": 0}
    figures = {}
    for name, change in changes.items():
        with mock.patch.dict(CONSTANTS, change):
            learner = kernels.learner()
        scores = learner.held_out(learner.examples)[: learner.size]
        figures[name] = judged(replace(task, truth=kernels.truth), scores, False)
    return figures


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--part", choices=["dev", "report"], default="report")
    arguments, results = parser.parse_args(), defaultdict(list)
    for task in tasks(arguments.part, arguments.quick):
        for name, figures in variants(task).items():
            results[name].append(figures)
    tables = {name: pd.DataFrame(rows).dropna(axis=1) for name, rows in results.items()}
    rows = {}
    for name, table in tables.items():
        change = (table - tables["Everything"])["AUROC"]
        cell = f"{change.mean():+.3f} ± {change.sem():.3f}" if np.any(change) else ""
        rows[name] = {**table.mean(), "Change in AUROC": cell}
    print_table("What each part adds", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
