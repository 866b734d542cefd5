"""Writing a table chunk by chunk, in the format that its extension names."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_zoo_core.files import atomic_output, naming_failures
from keras_zoo_core.tables.cells import (
    TEXT,
    as_strings,
    cell_text,
    encodable,
    plain_values,
    strings_of,
)
from keras_zoo_core.tables.parquet import write_parquet
from keras_zoo_core.tables.ris_writer import write_ris
from keras_zoo_core.tables.table import Cell, TableError
from keras_zoo_core.tables.workbook_writer import write_workbook

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
_SUFFIXES = (*_DELIMITERS, ".jsonl", ".xlsx", ".parquet", ".ris")
_FORMULA = r"^[\s\pZ\x0b]*[-+=@]"
_SIGNED_NUMBER = r"^\s*[-+][\d.,]*(\d[eE][-+]?\d+)?\s*$"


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
        with naming_failures("to standard output"):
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
                elif suffix == ".ris":
                    write_ris(stream, chunks)
                else:
                    _write_delimited(stream, chunks, _DELIMITERS[suffix])


def _rows(chunks: Iterable[pd.DataFrame]) -> Iterator[Iterable[Cell]]:
    """The header, then every row."""
    for number, chunk in enumerate(chunks):
        if number == 0:
            yield list(chunk.columns)
        yield from zip(*(plain_values(cells) for _, cells in chunk.items()), strict=True)


def _write_delimited(stream: BinaryIO, chunks: Iterable[pd.DataFrame], delimiter: str) -> None:
    """Whole columns at a time. Arrow's own writer would put quotes around every cell."""
    for number, chunk in enumerate(chunks):
        if number == 0:
            names = _escaped(as_strings(list(chunk.columns)), delimiter)
            stream.write(f"{delimiter.join(names.to_pylist())}\n".encode())
        if len(chunk):
            fields = [_fields(cells, delimiter) for _, cells in chunk.items()]
            lines = _joined(*fields, between=delimiter).to_pylist()
            stream.write("".join(f"{line}\n" if line else '""\n' for line in lines).encode())


def _fields(cells: pd.Series, delimiter: str) -> pa.Array:
    if cells.dtype.kind in "iuf":
        return pa.array(cells, from_pandas=True).cast(TEXT)
    return _escaped(strings_of(cells), delimiter)


def _escaped(texts: pa.Array, delimiter: str) -> pa.Array:
    """Quoted where need be, and never a spreadsheet's formula. Numbers stay as they are."""
    with suppress(pa.ArrowInvalid):  # A column of plain numbers needs no looking at.
        if not pc.any(pc.is_inf(texts.cast(pa.float64()))).as_py():
            return texts
    matches = pc.match_substring_regex
    is_formula = pc.and_not(matches(texts, _FORMULA), matches(texts, _SIGNED_NUMBER))
    texts = pc.if_else(is_formula, _joined("'", texts), texts)
    quoted = _joined('"', pc.replace_substring(texts, '"', '""'), '"')
    return pc.if_else(matches(texts, f'["\\r\\n{delimiter}]'), quoted, texts)


def _joined(*parts: str | pa.Array, between: str = "") -> pa.Array:
    typed = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, between)]
    return pc.binary_join_element_wise(*typed, null_handling="replace")


def _write_json_lines(stream: BinaryIO, rows: Iterator[Iterable[Cell]]) -> None:
    names = next(rows, ())
    for row in rows:
        line = json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False, default=cell_text)
        stream.write(f"{encodable(line)}\n".encode())
