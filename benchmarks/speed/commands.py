"""The commands from start to end, imports included, on a given number of rows."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.speed import growth
from benchmarks.speed.inputs import headlines, utterances
from benchmarks.speed.timing import Timing, Work

# A child starts with its parent's peak memory, so a small process in between does the counting.
_COUNTER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
)


def _run(line: str) -> Timing:
    name, *arguments = line.split()
    program, start = Path(sys.executable).with_name(name), time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", _COUNTER, program, *arguments, "-q"])
    return Timing(time.perf_counter() - start, int(printed.split()[-1]), 0, None)


def _write(path: str, texts: list[str]) -> None:
    pd.DataFrame({"text": texts}).to_csv(path, index=False)


def mvae_find(preset: str, rows: int) -> Work:
    _write("interest.csv", headlines(100, ("war",)))
    _write("pile.csv", headlines(rows))
    return partial(_run, f"keras-mvae find interest.csv pile.csv --preset {preset} -o out.csv")


def mvae_predict(rows: int) -> Work:
    growth.fit_on_pile(1000)().save("model.keras")
    _write("pile.csv", headlines(rows))
    return partial(_run, "keras-mvae predict model.keras pile.csv -o out.csv")


def sal(action: str, rows: int) -> Work:
    utterances(rows).to_csv("table.csv", index=False)
    if action == "predict":
        growth.fit_sentiment(1000)().save("model.keras")
    files = {
        "fit": "table.csv -o model.keras",
        "audit": "table.csv",
        "predict": "model.keras table.csv -o out.csv",
    }
    return partial(_run, f"keras-sal {action} {files[action]}")


def help_page(rows: int) -> Work:
    return partial(_run, "keras-mvae find --help")
