"""Small tools for the tables that readers return."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tfds_builders.common.archives import read_file
from tfds_builders.common.errors import SourceError


def read_csv(path: Path, columns: Iterable[str] = (), **options: Any) -> pd.DataFrame:
    """Read a delimited file as strings, so that an id such as 0012 or a text "NA" survives."""
    return parse_csv(read_file(path), path, columns, **options)


def parse_csv(
    contents: bytes, where: object, columns: Iterable[str] = (), **options: Any
) -> pd.DataFrame:
    try:
        table = pd.read_csv(io.BytesIO(contents), dtype=str, na_filter=False, **options)
    except ValueError as error:
        raise SourceError(f"{where} cannot be read as a table: {error}") from error
    require_columns(table, columns, where)
    return table


def require_columns(table: pd.DataFrame, columns: Iterable[str], where: object) -> None:
    if missing := [name for name in columns if name not in table]:
        raise SourceError(
            f"{where} must have the columns {missing}, but has {list(table.columns)[:20]}. "
            "The dataset's card describes the layout."
        )


def numbers(values: Any, where: object) -> np.ndarray:
    """Convert to floats. A blank or "None" becomes NaN; any other word is an error."""
    cells = np.asarray(values, dtype=object)
    try:
        return np.where((cells == "") | (cells == "None"), np.nan, cells).astype(float)
    except (TypeError, ValueError) as error:
        raise SourceError(f"{where} must hold numbers, but: {error}.") from error


def whole_numbers(values: Any, where: object) -> np.ndarray:
    floats = numbers(values, where)
    if len(wrong := floats[~np.isfinite(floats) | (floats != np.round(floats))]):
        raise SourceError(f"{where} must hold whole numbers, but holds {wrong[0]}.")
    return floats.astype(np.int64)


def recode(values: pd.Series, codes: Mapping[Any, Any], where: object) -> pd.Series:
    if len(unknown := values[~values.isin(list(codes))]):
        raise SourceError(
            f"{values.name} in {where} must be one of {list(codes)}, but holds {unknown.iloc[0]!r}."
        )
    return values.map(codes)


def vector_columns(vector: str, values: Any, names: Iterable[object] = ()) -> pd.DataFrame:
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
