"""Small tools for the tables that readers return."""

import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_zoo_core.tables.cells import as_strings
from keras_zoo_core.tables.columns import distinct_names
from keras_zoo_core.tables.dialect import BadQuotes, Dialect
from keras_zoo_core.tables.encodings import decode_text, detect_encoding
from keras_zoo_core.tables.header import used_width
from keras_zoo_core.tables.numbers import parse_numbers
from tfds_builders.common.archives import read_file
from tfds_builders.common.errors import SourceError

_Code = TypeVar("_Code")


def read_csv(
    path: Path, columns: Iterable[str] = (), delimiter: str = ",", header: Sequence[str] = ()
) -> pd.DataFrame:
    """Strings, so that an id such as 0012 survives. `header` is for a file without one."""
    rows = csv_rows(read_file(path), path, delimiter)
    table = with_header([list(header), *rows] if header else rows, path)
    require_columns(table, columns, path)
    return table


def csv_rows(contents: bytes, where: object, delimiter: str = ",") -> list[list[str]]:
    """A published file's layout is known, so nothing of it is guessed."""
    encoding = detect_encoding(io.BytesIO(contents), where, unless_unicode="cp1252")
    dialect = Dialect(delimiter)
    lines = io.StringIO(decode_text(contents, where, encoding), newline="")
    try:
        return dialect.rows([text for _, text in dialect.records(lines, math.inf) if text.strip()])
    except BadQuotes as error:
        raise SourceError(f"{where} has an unclosed quote mark in line {error}.") from error


def with_header(rows: Sequence[list[str]], where: object) -> pd.DataFrame:
    """The first row names the columns."""
    if not rows or any(used_width(row) > len(rows[0]) for row in rows):
        raise SourceError(f"{where} cannot be read as a table: its header is missing or too short.")
    width = len(rows[0])
    cells = [(row + [""] * width)[:width] for row in rows[1:]]
    return pd.DataFrame(cells, columns=distinct_names(rows[0]), dtype=str)


def require_columns(table: pd.DataFrame, columns: Iterable[str], where: object) -> None:
    if missing := [name for name in columns if name not in table]:
        raise SourceError(
            f"{where} must have the columns {missing}, but has {list(table.columns)[:20]}. "
            "The dataset's card describes the layout."
        )


def numbers(values: ArrayLike, where: object) -> np.ndarray:
    """Convert to floats. A blank or "None" becomes NaN; any other word is an error."""
    cells = np.asarray(values, dtype=object)
    strings = as_strings(None if cell == "None" else cell for cell in cells.flat)
    floats, unreadable = parse_numbers(strings)
    if unreadable.any():
        raise SourceError(
            f"{where} must hold numbers, but holds {cells.flat[unreadable.argmax()]!r}."
        )
    return floats.reshape(cells.shape)


def whole_numbers(values: ArrayLike, where: object) -> np.ndarray:
    floats = numbers(values, where)
    if len(wrong := floats[~np.isfinite(floats) | (floats != np.round(floats))]):
        raise SourceError(f"{where} must hold whole numbers, but holds {wrong[0]}.")
    return floats.astype(np.int64)


def recode(values: pd.Series, codes: Mapping[_Code, object], where: object) -> pd.Series:
    if len(unknown := values[~values.isin(list(codes))]):
        raise SourceError(
            f"{values.name} in {where} must be one of {list(codes)}, but holds {unknown.iloc[0]!r}."
        )
    return values.map(codes)


def vector_columns(vector: str, values: ArrayLike, names: Iterable[object] = ()) -> pd.DataFrame:
    """Name a matrix's columns ``<vector>_<name>``; they are numbered when no names are given."""
    matrix = np.asarray(values)
    suffixes = list(names) or range(matrix.shape[1])
    if len(suffixes) != matrix.shape[1]:
        raise SourceError(
            f"The {vector} features must have {len(suffixes)} columns, but the files hold "
            f"{matrix.shape[1]}. Use the original files."
        )
    return pd.DataFrame(matrix, columns=[f"{vector}_{suffix}" for suffix in suffixes])


def valid_text(value: object) -> str:
    """Return "" for a missing text, and "?" for half a surrogate pair, which UTF-8 cannot store."""
    return value.encode(errors="replace").decode().strip() if isinstance(value, str) else ""


def side_by_side(*tables: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([table.reset_index(drop=True) for table in tables], axis=1)


def distinct_documents(table: pd.DataFrame) -> pd.DataFrame:
    """Drop empty texts, repeats, and every copy of a text that occurs under both labels."""
    words = table["text"].map(lambda text: " ".join(text.split()))
    contradictory = table["label"].groupby(words).transform("nunique") > 1
    return table[(words != "") & ~contradictory & ~words.duplicated()]
