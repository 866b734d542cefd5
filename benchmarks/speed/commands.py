"""The commands from start to end, imports included, at their usual size and ten times that.

Time: about 5 minutes.
Data: made up.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import chdir
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import command_line, cpu_name, print_table
from keras_zoo_core.tables import write_table

_ROOT = Path(__file__).parents[2]
_PROGRAMS = {"keras-mvae": "keras_zoo_cli.mvae.parser", "keras-sal": "keras_zoo_cli.sal.parser"}
_MEASURED = (
    "import resource, sys; from {} import main; code = main(); "
    "used = resource.getrusage(resource.RUSAGE_SELF); "
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss // 1024); sys.exit(code)"
)


def timed(line: str) -> dict[str, float]:
    program, *words = line.split()
    code = _MEASURED.format(_PROGRAMS[program])
    # A child starts with its parent's peak memory, unless a small process stands in between.
    command = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-c", code, *words, "-q"]
    environment = os.environ | {"PYTHONPATH": str(_ROOT), "KERAS_ZOO_CACHE": "cache"}
    start = time.perf_counter()
    printed = subprocess.check_output(command, env=environment)
    seconds, (cpu, memory) = time.perf_counter() - start, printed.split()[-2:]
    return {"seconds": round(seconds, 1), "CPU seconds": round(float(cpu), 1), "MB": int(memory)}


def write_utterances(path: str, rows: int, columns: int) -> None:
    """Made-up features of 40 speakers, each of whom shifts them."""
    rng = np.random.default_rng(rows)
    speakers, labels = rng.integers(40, size=rows), rng.integers(2, size=rows)
    voices = np.random.default_rng(0).normal(size=(40, columns))
    values = rng.normal(size=(rows, columns)) + voices[speakers] + 0.2 * labels[:, None]
    table = pd.DataFrame(values.astype("float32")).add_prefix("acoustic_")
    table.insert(0, "label", np.array(["negative", "positive"])[labels])
    table.insert(0, "speaker", [f"speaker {number}" for number in speakers])
    write_table(path, [table])


def write_texts(path: str, rows: int, first_word: int = 0) -> None:
    """Twelve made-up words each. Those from `first_word` on are used."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("aeioudklmnrst"), 6)) for _ in range(5000)])
    chosen = np.random.default_rng(rows).choice(words[first_word:], (rows, 12))
    write_table(path, [pd.DataFrame({"text": [" ".join(row) for row in chosen]})])


def measurements(scales: Sequence[float], columns: int) -> Iterator[dict[str, object]]:
    def sizes(usual: int) -> list[int]:
        return [max(100, round(usual * scale)) for scale in scales]

    def row(name: str, rows: int, line: str) -> dict[str, object]:
        return {"Command": name, "Rows": f"{rows:,}", **timed(line)}

    write_texts("examples.csv", 40, first_word=4500)
    for rows in sizes(2_000):
        write_texts("pile.csv", rows)
        line = "keras-mvae find examples.csv pile.csv --preset fast --save-model f.keras -o out.csv"
        yield row("`keras-mvae find --preset fast`", rows, line)
    for rows in sizes(10_000):
        write_texts("pile.csv", rows)
        yield row("`keras-mvae predict`", rows, "keras-mvae predict f.keras pile.csv -o out.csv")
    for rows in sizes(1_000):
        write_utterances(f"train-{rows}.csv", rows, columns)
        yield row("`keras-sal fit`", rows, f"keras-sal fit train-{rows}.csv -o {rows}.keras")
    trained = sizes(1_000)[0]
    predict = f"keras-sal predict {trained}.keras new.csv -o out.csv"
    for rows in sizes(10_000):
        write_utterances("new.csv", rows, columns)
        yield row("`keras-sal predict`", rows, predict)
    yield row("`keras-sal predict --adapt`", rows, f"{predict} --adapt")


def main(argv: Sequence[str] | None = None) -> None:
    parser = command_line(__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of rows")
    parser.add_argument("--columns", type=int, default=100, help="features in each utterance")
    arguments = parser.parse_args(argv)
    scales = [0] if arguments.quick else [arguments.scale, 10 * arguments.scale]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        # Each command starts a process, so there is time for only one in a quick run.
        rows = islice(measurements(scales, arguments.columns), 1 if arguments.quick else None)
        table = pd.DataFrame(rows)
    title = f"The commands, with {arguments.columns} features in each utterance, on {cpu_name()}"
    print_table(title, table)


if __name__ == "__main__":
    main()
