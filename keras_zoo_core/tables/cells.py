"""Cells of any format as plain Python values and as text."""

import datetime
import json
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from keras_zoo_core.checks import MAX_DOCUMENT_CHARACTERS
from keras_zoo_core.tables.table import Cell, Table, TableError

MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null")
TEXT = pa.large_string()
NO_ABSTRACT = "[No abstract available]"  # Scopus writes this for a blank


def is_blank(cell: Cell) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def plain_values(column: pd.Series) -> list[Cell]:
    """Python values, with None for whatever is missing."""
    if isinstance(column.dtype, pd.ArrowDtype):
        values = pa.array(column).to_pylist()
    else:
        values = column.tolist()
    return [value if type(value) is str else _plain(value) for value in values]


def strings_of(column: pd.Series) -> pa.Array:
    """The cells as text, in one Arrow array."""
    if column.dtype.kind != "U":
        return as_strings(plain_values(column))
    array = pa.array(column.array)
    return (array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array).cast(TEXT)


def as_strings(values: Iterable[Cell]) -> pa.Array:
    return pa.array([None if v is None else encodable(cell_text(v)) for v in values], TEXT)


def _plain(value: Cell) -> Cell:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return None if pd.api.types.is_scalar(value) and pd.isna(value) else value


def cell_text(cell: Cell) -> str:
    """A plain value as a CSV would hold it."""
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=cell_text)
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")  # spreadsheets keep dates as midnights
    return str(cell)


def encodable(text: str) -> str:
    """Spell out half a surrogate pair (a cut-off emoji in JSON), which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def joined_texts(table: Table, columns: pd.DataFrame) -> list[str]:
    """Each row's texts, such as a title and an abstract, as one."""
    parts = [read_texts(table, column) for _, column in columns.items()]
    return [" ".join(p for p in row if p and p != NO_ABSTRACT) for row in zip(*parts, strict=True)]


def read_texts(table: Table, column: pd.Series) -> list[str]:
    """Texts for a model, rid of the traces of the system that saved them."""
    texts = []
    for position, cell in zip(column.index, plain_values(column), strict=True):
        if isinstance(cell, list | dict):
            raise TableError(
                f"{table.where(position, column.name)} holds a {type(cell).__name__}, not a "
                "text. Name another column with --text-column."
            )
        text = cell_text(cell)
        if len(text) > MAX_DOCUMENT_CHARACTERS:
            raise TableError(
                f"{table.where(position, column.name)} has {len(text):,} characters; the limit "
                f"is {MAX_DOCUMENT_CHARACTERS:,}. Split it into shorter documents."
            )
        text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
        if not text.isascii():
            text = unicodedata.normalize("NFC", encodable(text))
            text = text.replace("\xa0", " ").replace("\ufeff", "")
        texts.append(text.strip())
    return texts
