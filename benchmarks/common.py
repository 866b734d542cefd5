"""What the benchmark scripts share."""

import os
from collections.abc import Iterable
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from keras_zoo_core.files import cache_folder

# Keyed by a function's own source and arguments: delete the folder after changing the library.
cached = joblib.Memory(cache_folder() / "benchmarks", verbose=0).cache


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
