"""Writing a table chunk by chunk, in the format that its extension names."""

import csv
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import compress, count
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import pandas as pd

from keras_zoo_core.files import atomic_output
from keras_zoo_core.tables.cells import cell_text, encodable, plain_values
from keras_zoo_core.tables.parquet import write_parquet
from keras_zoo_core.tables.table import TableError
from keras_zoo_core.tables.workbooks import write_workbook

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
_SUFFIXES = (*_DELIMITERS, ".jsonl", ".xlsx", ".parquet")
_FORMULA = re.compile(r"\s*+(?![-+][\d.,]*(?:\d[eE][-+]?\d+)?\s*\Z)[-+=@]")


def check_table_suffix(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise TableError(
            f"The output's extension names its format, and must be one of {', '.join(_SUFFIXES)}; "
            f"received {path}."
        )
    return suffix


def write_table(path: str | os.PathLike[str] | None, chunks: Iterable[pd.DataFrame]) -> None:
    """Write chunks that have the same columns, whole or not at all. None is CSV on stdout."""
    if path is None:
        sys.stdout.flush()
        _write_delimited(sys.stdout.buffer, chunks, ",")
        sys.stdout.buffer.flush()
        return
    suffix = check_table_suffix(path)
    with atomic_output(path) as temporary:
        if suffix == ".parquet":
            write_parquet(temporary, chunks)
        elif suffix == ".xlsx":
            write_workbook(temporary, _rows(chunks))
        else:
            with temporary.open("wb") as stream:
                if suffix == ".jsonl":
                    _write_json_lines(stream, _rows(chunks))
                else:
                    _write_delimited(stream, chunks, _DELIMITERS[suffix])


def _rows(
    chunks: Iterable[pd.DataFrame], convert: Callable[[list[Any]], list[Any]] = list
) -> Iterator[Iterable[Any]]:
    """The header, then every row. `convert` takes a whole column at a time."""
    for number, chunk in enumerate(chunks):
        if number == 0:
            yield convert(list(chunk.columns))
        yield from zip(*(convert(plain_values(cells)) for _, cells in chunk.items()), strict=True)


def _write_delimited(stream: BinaryIO, chunks: Iterable[pd.DataFrame], delimiter: str) -> None:
    # Told to end lines with "\n" alone, the csv module would leave a cell's "\r" unquoted.
    lines = SimpleNamespace(write=lambda line: stream.write(encodable(line[:-2] + "\n").encode()))
    csv.writer(lines, delimiter=delimiter).writerows(_rows(chunks, _defused))


def _defused(cells: list[Any]) -> list[str]:
    """Keep a spreadsheet from running a text as a formula. Numbers stay as they are."""
    texts = [cell if type(cell) is str else cell_text(cell) for cell in cells]
    for row in compress(count(), map(_FORMULA.match, texts)):
        if isinstance(cells[row], str | bytes):
            texts[row] = f"'{texts[row]}"
    return texts


def _write_json_lines(stream: BinaryIO, rows: Iterator[Iterable[Any]]) -> None:
    names = next(rows, ())
    for row in rows:
        line = json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False, default=cell_text)
        stream.write(f"{encodable(line)}\n".encode())
