"""Checking where results will go, adding them to a user's rows, and writing them."""

import argparse
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from keras_zoo_cli.inputs import ModelInput
from keras_zoo_core.cluster import is_chief
from keras_zoo_core.tables import check_table_suffix, column_key, write_table

log = logging.getLogger(__name__)

Results = Mapping[str, np.ndarray]
Scorer = Callable[[pd.DataFrame], Results]

_INPUTS = ("interest", "pile", "table", "model", "liwc", "word_vectors")
_OUTPUT_SUFFIXES = {"output": (), "report": (".html", ".htm"), "save_model": (".keras",)}
_DECIMALS = 6


def check_paths(arguments: argparse.Namespace) -> None:
    """Refuse now what would fail, or destroy an input, after the work is done."""
    inputs = [path for name in _INPUTS if (path := getattr(arguments, name, None))]
    for path in inputs:
        if not path.exists():
            raise FileNotFoundError(f"There is no file or folder at {path}. Check the path.")
    for name, suffixes in _OUTPUT_SUFFIXES.items():
        if (path := getattr(arguments, name, None)) is None:
            continue
        if not suffixes:
            check_table_suffix(path)
        elif path.suffix.lower() not in suffixes:
            raise ValueError(f"The name {path} must end in {suffixes[0]}. Change it.")
        if path.is_dir() or not os.access(path.resolve().parent / ".", os.W_OK | os.X_OK):
            raise ValueError(f"Cannot write {path}. Name a file in an existing, writable folder.")
        if path.exists() and any(path.samefile(source) for source in inputs):
            raise ValueError(f"The output {path} is also an input. Give the output another name.")


def emit(path: Path | None, chunks: Iterable[pd.DataFrame]) -> None:
    if is_chief():
        write_table(path, chunks)
        announce(path)


def announce(path: Path | None) -> None:
    if path is not None and is_chief():
        log.info("Wrote %s.", path)


def show(text: object) -> None:
    if is_chief():
        print(text)


def with_results(
    rows: pd.DataFrame, results: Results, problems: np.ndarray, *, explain: bool
) -> pd.DataFrame:
    """`rows` with the results of those that had no problem and, if `explain`, the problems."""
    added: dict[str, Any] = {}
    for name, values in results.items():
        is_float = values.dtype.kind == "f"
        added[name] = np.full(len(rows), np.nan if is_float else None)
        added[name][problems == ""] = values.astype(float).round(_DECIMALS) if is_float else values
    if explain:
        added["problem"] = problems
    taken = set(map(column_key, rows.columns))
    columns = [pd.Series(v, rows.index, v.dtype, _free_name(k, taken)) for k, v in added.items()]
    return pd.concat([rows, *columns], axis=1)


def _free_name(name: str, taken: set[str]) -> str:
    free = name
    while column_key(free) in taken:
        free = f"model_{free}"
    if free != name:
        log.warning("The input has a column %r already; the new one is %r.", name, free)
    return free


def warn_of_unscored(count: int) -> None:
    if count:
        log.warning("%s row(s) could not be scored; their problem column says why.", f"{count:,}")


class Stream:
    """Scores a table of any length in bounded memory.

    Making one reads the whole table, so that a bad line is reported before any long work.
    """

    def __init__(self, source: ModelInput) -> None:
        self.source, self.rows, self.unscored = source, 0, 0
        if source.groups:
            for chunk in source.table.chunks():
                source.numbers.observe(chunk)
        for chunk in source.table.chunks():
            self.rows += len(chunk)
            self.unscored += int((source.of(chunk)[1] != "").sum())
        if not self.rows:
            raise source.table.no_rows()

    def scored(
        self, score: Scorer, empty: Results, arguments: argparse.Namespace
    ) -> Iterator[pd.DataFrame]:
        """The shard's rows with their results. `empty` is what `score` would give for no rows."""
        shard, shards = arguments.shard
        # The blocks depend on the table alone, so a model sees the same batches, and gives the
        # same digits, however the work is split.
        blocks = max(16, self.rows // 5_000)
        is_own_block = np.arange(blocks) * shards // blocks + 1 == shard
        total = round(self.rows * is_own_block.mean())
        first = 0
        with tqdm(
            desc="Scoring", total=total, unit="row", disable=arguments.quiet, leave=False
        ) as bar:
            for chunk in self.source.table.chunks():
                if first == 0:  # so that even an empty shard has its header
                    yield self._with_results(chunk[:0], empty, np.array([], object))
                numbers = np.arange(first, first + len(chunk)) * blocks // self.rows
                first += len(chunk)
                if not is_own_block[numbers].any():
                    continue
                frame, problems = self.source.of(chunk)
                for block in np.unique(numbers[is_own_block[numbers]]):
                    own = numbers == block
                    usable = frame[own & (problems == "")]
                    results = score(usable) if len(usable) else empty
                    yield self._with_results(chunk[own], results, problems[own])
                    bar.update(own.sum())
        warn_of_unscored(self.unscored)

    def _with_results(self, rows: pd.DataFrame, results: Results, problems: Any) -> pd.DataFrame:
        return with_results(rows, results, problems, explain=self.unscored > 0)
