"""Checking where results will go, adding them to a user's rows, and writing them."""

import logging
import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import pandas as pd
from tqdm import tqdm

from keras_zoo_cli.inputs import ModelInput
from keras_zoo_cli.options import Options
from keras_zoo_core.cluster import is_chief
from keras_zoo_core.tables import check_table_suffix, column_key, write_table
from keras_zoo_core.tables.source import STDIN

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Results = Mapping[str, np.ndarray]
Scorer = Callable[[pd.DataFrame], Results]

_DECIMALS = 6
_SPOOL_MEMORY = 2**26  # bytes


def check_paths(options: Options) -> None:
    """Refuse now what would fail, or destroy an input, after the work is done."""
    if options.inputs.count(STDIN) > 1:
        raise ValueError("Only one input can be - (standard input). Save the other to a file.")
    inputs = [path for path in options.inputs if isinstance(path, Path) and path != STDIN]
    if absent := [source for source in inputs if not source.exists()]:
        raise FileNotFoundError(f"There is no file or folder at {absent[0]}. Check the path.")
    for path in filter(None, options.tables_written):
        check_table_suffix(path)
    for named, suffixes in (options.report, (".html", ".htm")), (options.save_model, (".keras",)):
        if named and named.suffix.lower() not in suffixes:
            raise ValueError(f"The name {named} must end in {suffixes[0]}. Change it.")
    outputs = set()
    for path in filter(None, [*options.tables_written, options.report, options.save_model]):
        if path.is_dir() or not os.access(path.resolve().parent / ".", os.W_OK | os.X_OK):
            raise ValueError(f"Cannot write {path}. Name a file in an existing, writable folder.")
        if path.exists() and any(path.samefile(source) for source in inputs):
            raise ValueError(f"The output {path} is also an input. Give the output another name.")
        if path.resolve() in outputs:
            raise ValueError(f"Two outputs are named {path}. Give one of them another name.")
        outputs.add(path.resolve())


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
    added: dict[str, np.ndarray] = {}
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


class _Spool(Generic[Item]):
    """Items kept in order: in memory at first, and then in a file that has no name."""

    def __init__(self) -> None:
        self._file, self._ends = tempfile.SpooledTemporaryFile(_SPOOL_MEMORY), [0]  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, item: Item) -> None:
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
        self._ends.append(self._file.tell())

    def __iter__(self) -> Iterator[Item]:
        for start in self._ends[:-1]:
            self._file.seek(start)
            yield pickle.load(self._file)


class Stream:
    """Scores a table of any length in bounded memory.

    Making one reads the whole table, once, so that a bad line is reported before any long work.
    The frames that a model is given are indexed by row number, from 0.
    """

    def __init__(self, source: ModelInput) -> None:
        self.source, self.rows, self.unscored = source, 0, 0
        self.chunks = _Spool[pd.DataFrame]()
        self._inputs = _Spool[tuple[pd.DataFrame, np.ndarray]]()
        for chunk in source.table.chunks():
            source.numbers.observe(chunk)
            self.chunks.append(chunk)
        for chunk in self.chunks:
            frame, problems = source.of(chunk)
            frame.index = pd.RangeIndex(self.rows, self.rows + len(chunk))
            self._inputs.append((frame, problems))
            self.rows += len(chunk)
            self.unscored += int((problems != "").sum())
        if not self.rows:
            raise source.table.no_rows()

    def usable(self) -> Iterator[pd.DataFrame]:
        """The model's columns of all rows that have no problem, whatever the shard."""
        return (frame[problems == ""] for frame, problems in self._inputs if "" in problems)

    def scored(self, score: Scorer, empty: Results, options: Options) -> Iterator[pd.DataFrame]:
        """The shard's rows with their results. `empty` is what `score` would give for no rows."""
        shard, shards = options.shard
        # The blocks depend on the table alone, so a model sees the same batches, and gives the
        # same digits, however the work is split.
        count = max(16, self.rows // 5_000)
        is_own_block = np.arange(count) * shards // count + 1 == shard
        total, hidden = round(self.rows * is_own_block.mean()), not options.verbose
        with tqdm(desc="Scoring", total=total, unit="row", disable=hidden, leave=False) as bar:
            for chunk, (frame, problems) in zip(self.chunks, self._inputs, strict=True):
                blocks = frame.index.to_numpy() * count // self.rows
                own, parts = np.flatnonzero(is_own_block[blocks]), []
                for block in np.unique(blocks[own]):
                    if len(usable := frame[(blocks == block) & (problems == "")]):
                        parts.append(score(usable))
                    bar.update((blocks == block).sum())
                if len(own) or frame.index[0] == 0:  # Even an empty shard has its header.
                    rows = slice(own[0], own[-1] + 1) if len(own) else slice(0)
                    results = {k: np.concatenate([p[k] for p in parts or [empty]]) for k in empty}
                    explain = self.unscored > 0
                    yield with_results(chunk.iloc[rows], results, problems[rows], explain=explain)
        warn_of_unscored(self.unscored)
