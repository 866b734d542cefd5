"""The finder's speed: a large pile beside the fastest peer, and a fit beside version 0.1.0.

    python -m benchmarks.speed.one_class [--quick] [--only find fit] [--runner ctranslate2]

KERAS_ZOO_DATA names the folder of the corpora, KERAS_ZOO_RELEASED the source of 0.1.0, and
KERAS_ZOO_PEERS an interpreter with the runners. Run `benchmarks.speed.encoding` first: it converts
the encoder for each runner, and shows which is the fastest.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.common import data_folder, print_table
from benchmarks.one_class.data import sample
from benchmarks.one_class.runs import logistic_regression
from benchmarks.one_class.suite import corpus, task
from benchmarks.speed.encoding import PEERS, run_runner
from keras_mvae import OneClassTextClassifier
from keras_zoo_core.encoders.pooling import unit_rows
from keras_zoo_core.huggingface import GRANITE

_ROOT = Path(__file__).parents[2]
_FIND = "import sys; from keras_zoo_cli.mvae.parser import main; sys.exit(main())"
# The first fit of each kind fills the embedding cache, so that the second is all fitting.
_FITS = """
import json, sys, time
from keras_mvae import OneClassTextClassifier
seconds = []
for preset, examples, pile in json.load(sys.stdin):
    for _ in range(2):
        start = time.process_time()
        OneClassTextClassifier(preset).fit(examples, unlabeled=pile)
    seconds.append(time.process_time() - start)
print(json.dumps(seconds))
"""


def large_pile(rows: int) -> tuple[list[str], pd.DataFrame]:
    """About 2% are banking77's questions about transfers, 11% its others, the rest headlines."""
    questions = corpus("banking77").assign(label=lambda t: t["label"].str.contains("transfer"))
    matches = sample(questions[questions["label"]], len(questions))
    titles = pd.read_csv(data_folder() / "gdelt_standin/gdelt_2026_keyword_events.tsv.gz", sep="\t")
    others = sample(questions[~questions["label"]], rows * 11 // 100)
    own = matches.iloc[40 : 40 + rows // 50]
    headlines = sample(titles, rows - len(own) - len(others)).rename(columns={"title": "text"})
    pile = pd.concat([own, others, headlines.assign(label=False)])[["text", "label"]]
    return list(matches["text"][:40]), sample(pile, rows).reset_index(drop=True)


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


def _ours(examples: list[str], pile: pd.DataFrame, folder: Path) -> pd.Series:
    pd.DataFrame({"text": examples}).to_csv(folder / "examples.csv", index=False)
    pile[["text"]].to_csv(folder / "pile.csv", index_label="number")
    words = [
        "find",
        "examples.csv",
        "pile.csv",
        "-o",
        "found.csv",
        "--save-model",
        "model.keras",
        "-q",
    ]
    variables = os.environ | {"PYTHONPATH": str(_ROOT), "KERAS_ZOO_CACHE_MB": "0"}
    subprocess.run([sys.executable, "-c", _FIND, *words], cwd=folder, env=variables, check=True)
    return pd.read_csv(folder / "found.csv", index_col="number")["score"].sort_index()


def _peer(examples: list[str], pile: pd.DataFrame, runner: str) -> np.ndarray:
    job = {"pile": (examples, examples + list(pile["text"]))}
    vectors = unit_rows(run_runner(runner, {GRANITE: job})["pile vectors"])
    return logistic_regression(vectors[: len(examples)], vectors[len(examples) :])


def find(rows: int, runner: str) -> None:
    """Both sides are timed from the start of their process, with no vector cached."""
    (examples, pile), table, scores = large_pile(rows), {}, {}
    with tempfile.TemporaryDirectory() as folder:
        for name, work in {
            "`keras-mvae find`": lambda: _ours(examples, pile, Path(folder)),
            f"{PEERS[runner]}, then logistic regression": lambda: _peer(examples, pile, runner),
        }.items():
            start, cpu = time.perf_counter(), _cpu_seconds()
            scores[name] = np.asarray(work())
            table[name] = {
                "Seconds": f"{time.perf_counter() - start:.0f}",
                "CPU seconds": f"{_cpu_seconds() - cpu:.0f}",
                "Average precision": average_precision_score(pile["label"], scores[name]),
            }
        model = OneClassTextClassifier.load(Path(folder, "model.keras"))
    title = f"Finding {pile['label'].mean():.1%} of {len(pile):,} short texts"
    print_table(title, pd.DataFrame(table).T)
    is_accepted = model.decision_function(pile["text"][pile["label"]]) > 0
    lost = is_accepted & (scores["`keras-mvae find`"][pile["label"]] <= 0)
    print(f"\nScreening lost {lost.sum()} of the {is_accepted.sum()} matches that pass when read.")


def fits() -> None:
    short = task("stackoverflow_titles", "excel")
    large = list(corpus("stackoverflow_titles").query("role != 'example'")["text"][:4000])
    cases = {
        "40 examples": ("default", short.examples, None),
        "40 examples, pile of 1,200": ("default", short.examples, short.pile),
        f"40 examples, pile of {len(large):,}": ("default", short.examples, large),
        "40 examples, pile of 1,200, fast": ("fast", short.examples, short.pile),
    }
    seconds = {}
    for name, source in ("Now", _ROOT), ("0.1.0", os.environ["KERAS_ZOO_RELEASED"]):
        with tempfile.TemporaryDirectory() as folder:
            own = {"KERAS_ZOO_CACHE": folder} if name == "0.1.0" else {}
            printed = subprocess.check_output(
                [sys.executable, "-c", _FITS],
                input=json.dumps(list(cases.values())).encode(),
                cwd=folder,
                env=os.environ | own | {"PYTHONPATH": str(source)},
            )
        seconds[name] = [f"{value:.1f}" for value in json.loads(printed)]
    print_table("CPU seconds of a fit, without encoding", pd.DataFrame(seconds, list(cases)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", nargs="+", choices=["find", "fit"], default=["find", "fit"])
    parser.add_argument("--runner", choices=list(PEERS), default="openvino")
    arguments = parser.parse_args()
    if "find" in arguments.only:
        find(3_000 if arguments.quick else 100_000, arguments.runner)
    if "fit" in arguments.only:
        fits()


if __name__ == "__main__":
    main()
