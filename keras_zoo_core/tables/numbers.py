"""Numbers as people write them: with a decimal point or comma, and perhaps grouped."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_zoo_core.tables.cells import MISSING_WORDS, TEXT, cell_text, plain_values, strings_of
from keras_zoo_core.tables.table import Table, TableError

DEGREE_LIMITS = {"latitude": 90, "longitude": 360}  # Longitudes may run from 0 to 360.

_LARGEST = float(np.finfo(np.float32).max)  # Models compute in single precision.
_GROUPING = {".": "[, ']", ",": "[. ']"}  # for each decimal mark
_MISSING = pa.array([*MISSING_WORDS, "-", "NA"], TEXT)


def parse_numbers(strings: pa.Array, mark: str = ".") -> tuple[np.ndarray, np.ndarray]:
    """The numbers, with NaN for any other cell, and which cells are neither numbers nor missing."""
    if mark == "." or not _may_hold(strings, "."):
        with suppress(pa.ArrowInvalid):  # Most columns have no grouping, spaces or words to undo.
            pointed = strings if mark == "." else pc.replace_substring(strings, ",", ".")
            is_missing = pc.is_in(strings, _MISSING)
            return _floats(pc.if_else(is_missing, None, pointed)), np.zeros(len(strings), bool)
    strings = _normalized(strings)
    fits = _fit(strings, mark)
    unreadable = ~fits & ~pc.is_in(strings, _MISSING).to_numpy(zero_copy_only=False)
    plain = pc.replace_substring(pc.replace_substring_regex(strings, _GROUPING[mark], ""), ",", ".")
    return _floats(pc.if_else(fits, plain, None)), unreadable


class NumberReader:
    """Reads numeric columns. `observe` every chunk first: one cell can settle what 1,234 means."""

    def __init__(self, table: Table, columns: Sequence[str], decimal: str | None = None) -> None:
        self.table, self.columns, self.decimal = table, list(columns), decimal
        # For each column and decimal mark, the first cell that only that mark explains.
        self._evidence: dict[str, dict[str, str]] = {column: {} for column in columns}
        self._ambiguous: dict[str, str] = {}

    def observe(self, chunk: pd.DataFrame) -> None:
        for column in [] if self.decimal else self.columns:
            if not pd.api.types.is_numeric_dtype(chunk[column].dtype):
                strings = _written(chunk[column])
                marks = {mark for mark in _GROUPING if _may_hold(strings, mark)}
                # The first few cells usually show every mark that the column has.
                for rows in (8, len(strings)):
                    if marks - self._evidence[column].keys():
                        self._observe_cells(column, _normalized(strings[:rows]), chunk.index)

    def _observe_cells(self, column: str, strings: pa.Array, positions: pd.Index) -> None:
        point, comma = _fit(strings, "."), _fit(strings, ",")
        for mark, only in ((".", point & ~comma), (",", comma & ~point)):
            for row in np.flatnonzero(only)[:1]:
                shown = f"{strings[row]} ({self.table.unit} {positions[row]})"
                self._evidence[column].setdefault(mark, shown)
        # Only where semicolons hint at decimal commas is 1.234 in doubt.
        doubtful = _matches(strings, "[.,]" if self.table.delimiter == ";" else ",")
        for row in np.flatnonzero(point & comma & doubtful)[:1]:
            shown = f"{self.table.where(positions[row], column)}: {strings[row]}"
            self._ambiguous.setdefault(column, shown)

    def parse(self, chunk: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
        """Return the numbers (NaN where missing) and, for each row, what was wrong or ""."""
        problems = np.full(len(chunk), "", object)
        numbers = {}
        for column in self.columns:
            values, bad = self._parse_column(column, chunk[column])
            for row in np.flatnonzero(bad):
                text = cell_text(plain_values(chunk[column].iloc[row : row + 1])[0])
                is_huge = values.dtype == float and np.isfinite(values[row])
                fault = "a number too large to compute with" if is_huge else "not a finite number"
                problems[row] = problems[row] or f"column {column!r} holds {text[:40]!r}, {fault}"
            numbers[column] = values if values.dtype == object else np.where(bad, np.nan, values)
        return pd.DataFrame(numbers, chunk.index), pd.Series(problems, chunk.index, dtype=object)

    def _parse_column(self, column: str, cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Floats or sequences of frames, and which of them cannot be used."""
        if pd.api.types.is_numeric_dtype(cells.dtype):
            values = cells.to_numpy(float, na_value=np.nan)
            return values, np.abs(values) > _LARGEST
        stored = [] if cells.dtype.kind == "U" else plain_values(cells)
        if any(isinstance(cell, list) for cell in stored):
            return _frames(stored)
        values, unreadable = parse_numbers(_written(cells), self._mark(column))
        if stored:  # A workbook's column can hold both numbers and texts.
            pairs = zip(stored, values, strict=True)
            values = np.array([value if _is_text(cell) else cell for cell, value in pairs], float)
        return values, unreadable | (np.abs(values) > _LARGEST)

    def _mark(self, column: str) -> str:
        if self.decimal:
            return self.decimal
        own = self._evidence[column]
        if len(own) == 2:
            raise TableError(
                f"{self.table.path}, column {column!r} has both {own['.']} and {own[',']}. "
                "Write them alike, or name the decimal mark with --decimal."
            )
        marks = set(own) or {mark for found in self._evidence.values() for mark in found}
        if len(marks) == 1:
            return marks.pop()
        if column in self._ambiguous:
            raise TableError(
                f"{self._ambiguous[column]} could have decimals or thousands. "
                "Name the decimal mark with --decimal , or --decimal ."
            )
        return "."


def _is_text(cell: object) -> bool:
    return not isinstance(cell, int | float | Decimal)


def _written(cells: pd.Series) -> pa.Array:
    """The cells as text, with blanks for those that are stored as numbers."""
    if cells.dtype.kind != "U":
        cells = pd.Series([c if _is_text(c) else None for c in plain_values(cells)], dtype=object)
    return strings_of(cells)


def _may_hold(strings: pa.Array, mark: str) -> bool:
    """Whether the mark, or a character that may stand for it, is among the array's bytes."""
    content = (strings.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    return mark.encode() in content or not content.isascii()


def _normalized(strings: pa.Array) -> pa.Array:
    """In one spelling of digits, spaces and signs."""
    strings = pc.replace_substring(pc.utf8_normalize(strings.fill_null(""), "NFKC"), "\u2212", "-")
    return pc.utf8_lower(pc.utf8_trim_whitespace(strings))


def _fit(strings: pa.Array, mark: str) -> np.ndarray:
    grouped = rf"[1-9]\d{{0,2}}(?:{_GROUPING[mark]}\d{{3}})+"
    digits = rf"(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+"
    return _matches(strings, rf"^[-+]?(?:(?:{digits})(?:e[-+]?\d+)?|inf)$")


def _matches(strings: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)


def _floats(strings: pa.Array) -> np.ndarray:
    return strings.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _frames(values: Sequence[object]) -> tuple[np.ndarray, np.ndarray]:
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
