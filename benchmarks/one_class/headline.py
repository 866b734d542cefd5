"""The text suite: our presets beside PyOD, pulearn and logistic regression on the same encoder.

Time: about 6 minutes.
Data: text_suite.

PyOD and pulearn run in the interpreter that KERAS_ZOO_PEERS names, or else in this one.
"""

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import cached, command_line, print_table
from benchmarks.one_class import runs
from benchmarks.one_class.runs import judged, run, sentence_vectors, summary
from benchmarks.one_class.suite import Task, tasks

Results = dict[str, list[dict[str, float]]]


@cached
def peer_scores(suite: list[Task]) -> dict[str, np.ndarray]:
    arrays = {}
    for number, task in enumerate(suite):
        arrays[f"examples {number}"] = sentence_vectors(task.examples)
        arrays[f"pile {number}"] = sentence_vectors(task.pile)
    python = os.environ.get("KERAS_ZOO_PEERS", sys.executable)
    with tempfile.TemporaryDirectory() as folder:
        given, output = Path(folder, "vectors.npz"), Path(folder, "scores.npz")
        np.savez(given, allow_pickle=False, **arrays)
        subprocess.run([python, Path(__file__).with_name("peers.py"), given, output], check=True)
        return dict(np.load(output))


def measured(suite: list[Task], with_peers: bool) -> tuple[Results, Results]:
    """With a pile, and without."""
    with_pile: Results = defaultdict(list)
    alone: Results = defaultdict(list)
    for task in suite:
        vectors = sentence_vectors(task.examples), sentence_vectors(task.pile)
        default, five = run(task), task.with_examples(5)
        for name, scores in {
            "Accept everything": np.ones(len(task.pile)),
            "Ours, default": default.scores,
            "Ours, fast": run(task, preset="fast").scores,
            "Logistic regression": runs.logistic_regression(*vectors),
            "Ours, default, five examples": run(five).scores,
            "Logistic regression, five examples": runs.logistic_regression(
                vectors[0][:5], vectors[1]
            ),
        }.items():
            with_pile[name].append(judged(task, scores))
        alone["Accept everything"].append(judged(task, np.ones(len(task.pile))))
        alone["Ours, default"].append(judged(task, run(task, False).scores))
        alone["Ours, fast"].append(judged(task, run(task, False, preset="fast").scores))
        alone["Five nearest examples"].append(judged(task, runs.nearest_examples(*vectors), False))
    for key, scores in (peer_scores(suite) if with_peers else {}).items():
        number, name = key.split("/")
        (alone if "PyOD" in name else with_pile)[name].append(judged(suite[int(number)], scores))
    return with_pile, alone


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--part", choices=["dev", "report"], default="report")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    suite = tasks(arguments.part, arguments.quick)
    with_pile, alone = measured(suite, not (arguments.no_peers or arguments.quick))
    print_table("With a pile", summary(with_pile))
    print_table("Without a pile", summary(alone))
    each = pd.DataFrame(with_pile["Ours, default"], [task.name for task in suite])
    each["AUROC without a pile"] = [row["AUROC"] for row in alone["Ours, default"]]
    each["True share"] = [f"{task.truth.mean():.0%}" for task in suite]
    each["Interval"] = ["{:.0%} to {:.0%}".format(*run(task).interval) for task in suite]
    each["Trust"] = [run(task).trust for task in suite]
    print_table("Each task, default preset", each)


if __name__ == "__main__":
    main()
