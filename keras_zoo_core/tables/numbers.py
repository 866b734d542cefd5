"""Numbers as people write them: with a decimal point or comma, and perhaps grouped."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_zoo_core.tables.cells import MISSING_WORDS, arrow_strings, cell_text, plain_values
from keras_zoo_core.tables.table import Table, TableError

DEGREE_LIMITS = {"latitude": 90, "longitude": 360}  # Longitudes may run from 0 to 360.

_LARGEST = float(np.finfo(np.float32).max)  # Models compute in single precision.
_OTHER_MARK = {".": ",", ",": "."}
_MISSING = (*MISSING_WORDS, "-")
_USUAL_MISSING = pa.array(["", "NA", "NaN"], pa.large_string())


def _pattern(mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[mark]} '][0-9]{{3}})+"
    digits = rf"(?:{grouped}|[0-9]+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return re.compile(rf"[-+]?(?:{digits})(?:e[-+]?[0-9]+)?")


_PATTERNS = {mark: _pattern(mark) for mark in _OTHER_MARK}
_TO_PYTHON = {m: str.maketrans(m, ".", f"{other} '") for m, other in _OTHER_MARK.items()}


class NumberReader:
    """Reads numeric columns. `observe` every chunk first: one cell can settle what 1,234 means."""

    def __init__(self, table: Table, columns: Sequence[str], decimal: str | None = None) -> None:
        self.table, self.columns, self.decimal = table, list(columns), decimal
        # For each column and decimal mark, the first cell that only that mark explains.
        self._evidence: dict[str, dict[str, str]] = {column: {} for column in columns}
        self._ambiguous: dict[str, tuple[Any, str]] = {}

    def observe(self, chunk: pd.DataFrame) -> None:
        for column in [] if self.decimal else self.columns:
            cells, known = chunk[column], self._evidence[column]
            if pd.api.types.is_numeric_dtype(cells.dtype):
                continue
            strings = arrow_strings(cells)
            marks = {mark for mark in _OTHER_MARK if strings is None or _holds(strings, mark)}
            # The first few cells usually show every mark that the column has.
            for rows in (8, len(cells)):
                if marks - known.keys():
                    self._observe_cells(column, cells.iloc[:rows])

    def _observe_cells(self, column: str, cells: pd.Series) -> None:
        known = self._evidence[column]
        # Only where semicolons hint at decimal commas is 1.234 in doubt.
        doubtful = ".," if self.table.delimiter == ";" else ","
        for position, cell in zip(cells.index, plain_values(cells), strict=True):
            text = _written(cell) if isinstance(cell, str) else ""
            fitting = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text)]
            if len(fitting) == 1 and fitting[0] not in known:
                known[fitting[0]] = f"{text} ({self.table.unit} {position})"
            elif len(fitting) == 2 and any(mark in text for mark in doubtful):
                self._ambiguous.setdefault(column, (position, text))

    def parse(self, chunk: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
        """Return the numbers (NaN where missing) and, for each row, what was wrong or ""."""
        problems = np.full(len(chunk), "", object)
        numbers = {}
        for column in self.columns:
            values = self._parse_column(column, chunk[column])
            if values.dtype == object:
                values, bad = _frames(values)
            elif (bad := np.abs(values) > _LARGEST).any():
                values = np.where(bad, np.nan, values)
            numbers[column] = values
            for row in np.flatnonzero(bad):
                problems[row] = problems[row] or _problem(column, chunk[column].iloc[row : row + 1])
        return pd.DataFrame(numbers, chunk.index), pd.Series(problems, chunk.index, dtype=object)

    def _parse_column(self, column: str, cells: pd.Series) -> np.ndarray:
        """Floats, with infinity for what is no number; or the cells themselves, if lists."""
        if pd.api.types.is_numeric_dtype(cells.dtype):
            return cells.to_numpy(float, na_value=np.nan)
        mark, strings = self._mark(column), arrow_strings(cells)
        if strings is not None and (mark == "." or not _holds(strings, ".")):
            pointed = strings if mark == "." else pc.replace_substring(strings, ",", ".")
            if (numbers := plain_numbers(pointed)) is not None:
                return numbers
        values = plain_values(cells)
        if any(isinstance(value, list) for value in values):
            return np.fromiter(values, object, len(values))
        return np.array([_number(value, mark) for value in values], float)

    def _mark(self, column: str) -> str:
        if self.decimal:
            return self.decimal
        own = self._evidence[column]
        if len(own) == 2:
            raise TableError(
                f"{self.table.path}, column {column!r} has both {own['.']} and {own[',']}. "
                "Write them alike, or name the decimal mark with --decimal."
            )
        if own:
            return next(iter(own))
        marks = {mark for found in self._evidence.values() for mark in found}
        if len(marks) == 1:
            return marks.pop()
        if column in self._ambiguous:
            position, text = self._ambiguous[column]
            raise TableError(
                f"{self.table.where(position, column)}: {text} could have decimals or thousands. "
                "Name the decimal mark with --decimal , or --decimal ."
            )
        return "."


def plain_numbers(strings: pa.Array) -> np.ndarray | None:
    """The quick way for the usual column, of ungrouped numbers and blanks. None for any other."""
    with suppress(pa.ArrowInvalid):
        return _floats(strings)
    with suppress(pa.ArrowInvalid):
        return _floats(pc.if_else(pc.is_in(strings, _USUAL_MISSING), None, strings))
    return None


def _floats(strings: pa.Array) -> np.ndarray:
    return strings.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _holds(strings: pa.Array, mark: str) -> bool:
    """Whether the mark, or a character that may stand for it, is among the array's bytes."""
    content = (strings.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    return mark.encode() in content or not content.isascii()


def _written(text: str) -> str:
    """A cell in one spelling of digits, spaces and signs."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    return text.strip().lower()


def _number(cell: Any, mark: str) -> float:
    if isinstance(cell, float):
        return cell
    text = _written(cell_text(int(cell) if isinstance(cell, bool) else cell))
    mark = mark if isinstance(cell, str) else "."
    if _PATTERNS[mark].fullmatch(text):
        return float(text.translate(_TO_PYTHON[mark]))
    return math.nan if text in _MISSING else math.inf


def _problem(column: str, cell: pd.Series) -> str:
    text = cell_text(plain_values(cell)[0])
    is_huge = any(_LARGEST < abs(_number(text, m)) < math.inf for m in _PATTERNS)
    fault = "a number too large to compute with" if is_huge else "not a finite number"
    return f"column {column!r} holds {text[:40]!r}, {fault}"


def _frames(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cells that each hold a sequence of frames; a missing one becomes an empty sequence."""
    sequences, bad = np.empty(len(values), object), np.zeros(len(values), bool)
    for row, value in enumerate(values):
        try:
            with np.errstate(over="ignore"):
                frames = np.array([] if value is None else value, np.float32)
        except (ValueError, TypeError, OverflowError):
            frames = np.array(np.nan)
        bad[row] = frames.ndim == 0 or not np.isfinite(frames).all()
        sequences[row] = np.zeros(0, np.float32) if bad[row] else frames
    return sequences, bad
