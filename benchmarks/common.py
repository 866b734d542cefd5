"""What the benchmark scripts share."""

import argparse
import os
import platform
import re
from collections.abc import Iterable
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from keras_zoo_core.files import cache_folder

# Keyed by a function's own source and arguments: delete the folder after changing the library.
cached = joblib.Memory(cache_folder() / "benchmarks", verbose=0).cache


def command_line(description: str | None) -> argparse.ArgumentParser:
    """A benchmark's parser. `description` is its docstring, which `python -m benchmarks` lists."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--quick", action="store_true", help="a tiny size, to see that it runs")
    return parser


def cpu_name() -> str:
    """To print beside every speed figure."""
    info = Path("/proc/cpuinfo")
    if not info.exists():
        return platform.processor()
    text = info.read_text()
    name = re.search(r"model name\s*: (.*)", text)
    vectors = "with" if "avx512f" in text else "without"
    return f"{name[1] if name else platform.machine()}, {os.cpu_count()} cores, {vectors} AVX-512"


def data_folder() -> Path:
    folder = os.environ.get("KERAS_ZOO_DATA")
    if not folder:
        raise SystemExit("Set KERAS_ZOO_DATA to the folder that holds the source files.")
    return Path(folder)


def mean_sd(values: Iterable[float]) -> str:
    array = np.array(list(values), float)
    return f"{array.mean():.3f} ± {array.std():.3f}" if len(array) > 1 else f"{array[0]:.3f}"


def print_table(title: str, table: pd.DataFrame) -> None:
    """Print `table` as Markdown, with its index unless that only counts rows."""
    if not isinstance(table.index, pd.RangeIndex):
        table = table.reset_index(
            names=[name or "" for name in table.index.names], allow_duplicates=True
        )
    cells = table.map(
        lambda v: "" if pd.isna(v) else f"{v:.3f}" if isinstance(v, float) else str(v)
    )
    rows = [list(map(str, table.columns)), ["---"] * table.shape[1], *cells.to_numpy().tolist()]
    print(f"\n### {title}\n", *(f"| {' | '.join(row)} |" for row in rows), sep="\n", flush=True)
