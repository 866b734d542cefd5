"""Writing a table chunk by chunk, in the format that its extension names."""

import csv
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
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
        _write_delimited(sys.stdout.buffer, _rows(chunks), ",")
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
                    _write_delimited(stream, _rows(chunks), _DELIMITERS[suffix])


def _rows(chunks: Iterable[pd.DataFrame]) -> Iterator[Iterable[Any]]:
    """The header, then every row."""
    for number, chunk in enumerate(chunks):
        if number == 0:
            yield list(chunk.columns)
        yield from zip(*(plain_values(column) for _, column in chunk.items()), strict=True)


def _write_delimited(stream: BinaryIO, rows: Iterable[Iterable[Any]], delimiter: str) -> None:
    # Told to end lines with "\n" alone, the csv module would leave a cell's "\r" unquoted.
    lines = SimpleNamespace(write=lambda line: stream.write(encodable(line[:-2] + "\n").encode()))
    csv.writer(lines, delimiter=delimiter).writerows(map(_defused, row) for row in rows)


def _defused(cell: Any) -> str:
    """Keep a spreadsheet from running a text as a formula. Numbers stay as they are."""
    text = cell_text(cell)
    return f"'{text}" if isinstance(cell, str | bytes) and _FORMULA.match(text) else text


def _write_json_lines(stream: BinaryIO, rows: Iterator[Iterable[Any]]) -> None:
    names = next(rows, ())
    for row in rows:
        line = json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False, default=cell_text)
        stream.write(f"{encodable(line)}\n".encode())
