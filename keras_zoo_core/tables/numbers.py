"""Numbers as people write them: with a decimal point or comma, and perhaps grouped."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from keras_zoo_core.tables.cells import MISSING_WORDS, cell_text, encodable, plain_values
from keras_zoo_core.tables.table import Table, TableError

_OTHER_MARK = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[mark]} '][0-9]{{3}})+"
    return rf"[-+]?(?:(?:{grouped}|[0-9]+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[-+]?[0-9]+)?"


class NumberReader:
    """Reads numeric columns. `observe` every chunk first: one cell can settle what 1,234 means."""

    def __init__(self, table: Table, columns: Sequence[str], decimal: str | None = None) -> None:
        self.table, self.columns, self.decimal = table, list(columns), decimal
        # For each column and decimal mark, the first cell that only that mark explains.
        self._evidence: dict[str, dict[str, str]] = {column: {} for column in columns}
        self._ambiguous: dict[str, pd.Series] = {}

    def observe(self, chunk: pd.DataFrame) -> None:
        for column in self.columns:
            cells, known = chunk[column], self._evidence[column]
            joined = _joined(cells)
            # The first few cells usually show every mark that the column has.
            for rows in (20, len(cells)):
                if joined is None or any(m in joined and m not in known for m in _OTHER_MARK):
                    self._observe_cells(column, _written(cells.iloc[:rows]))

    def _observe_cells(self, column: str, texts: pd.Series) -> None:
        fits = {mark: texts.str.fullmatch(_pattern(mark)) for mark in _OTHER_MARK}
        for mark, other in _OTHER_MARK.items():
            telling = texts[fits[mark] & ~fits[other]]
            if len(telling):
                example = f"{telling.iloc[0]} ({self.table.unit} {telling.index[0]})"
                self._evidence[column].setdefault(mark, example)
        # Only where semicolons hint at decimal commas is 1.234 in doubt.
        doubtful = texts.str.contains("[.,]" if self.table.delimiter == ";" else ",")
        ambiguous = texts[fits["."] & fits[","] & doubtful]
        if len(ambiguous):
            self._ambiguous.setdefault(column, ambiguous.iloc[:1])

    def parse(self, chunk: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
        """Return the numbers (NaN where missing) and, for each row, what was wrong or ""."""
        problems = np.full(len(chunk), "", object)
        numbers = {}
        for column in self.columns:
            cells = chunk[column].reset_index(drop=True)
            numbers[column], bad = self._parse_column(column, cells)
            for row in np.flatnonzero(bad & (problems == "")):
                value = cell_text(plain_values(cells[row : row + 1])[0])
                problems[row] = f"column {column!r} holds {value[:40]!r}, not a finite number"
        return pd.DataFrame(numbers, chunk.index), pd.Series(problems, chunk.index, dtype=object)

    def _parse_column(self, column: str, cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        if pd.api.types.is_numeric_dtype(cells.dtype):
            numbers = cells.to_numpy(float, na_value=np.nan)
            return np.where(np.isinf(numbers), np.nan, numbers), np.isinf(numbers)
        mark = self._mark(column)
        if (numbers := _plain_numbers(cells, mark)) is not None:
            return numbers, np.zeros(len(cells), bool)
        values = plain_values(cells)
        if any(isinstance(value, list) for value in values):
            return _frames(values)
        numbers = np.array([v if isinstance(v, int | float) else np.nan for v in values], float)
        texts = _written(cells)
        if len(texts):
            texts = texts[texts.str.fullmatch(_pattern(mark))]
            bare = texts.str.replace(f"[{_OTHER_MARK[mark]} ']", "", regex=True)
            numbers[texts.index] = bare.str.replace(",", ".").astype(float)
        bad = ~np.isfinite(numbers)
        numbers[bad] = np.nan
        for row in np.flatnonzero(bad):
            bad[row] = cell_text(values[row]).strip().lower() not in (*MISSING_WORDS, "-")
        return numbers, bad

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
            ((position, text),) = self._ambiguous[column].items()
            raise TableError(
                f"{self.table.where(position, column)}: {text} could have decimals or thousands. "
                "Name the decimal mark with --decimal , or --decimal ."
            )
        return "."


def _joined(cells: pd.Series) -> str | None:
    """A column of strings as one, which is quick to search."""
    if pd.api.types.is_numeric_dtype(cells.dtype):
        return ""
    try:
        joined = "\n".join(cells.tolist())
    except TypeError:
        return None
    return joined if joined.isascii() else None


def _plain_numbers(cells: pd.Series, mark: str) -> np.ndarray | None:
    """The quick way for the usual column: ungrouped finite numbers and blanks. Else None."""
    joined = _joined(cells)
    if joined is None or _OTHER_MARK[mark] in joined or "_" in joined:
        return None
    try:
        numbers = np.array([text or "nan" for text in joined.replace(",", ".").split("\n")], float)
    except ValueError:
        return None
    return numbers if len(numbers) == len(cells) and not np.isinf(numbers).any() else None


def _written(cells: pd.Series) -> pd.Series:
    """The cells that are strings, in one spelling of digits, spaces and signs."""
    values = plain_values(cells)
    chosen = [row for row, value in enumerate(values) if isinstance(value, str)]
    texts = pd.Series([encodable(values[row]) for row in chosen], cells.index[chosen], dtype="str")
    if not texts.str.isascii().all():
        texts = texts.str.normalize("NFKC").str.replace("\u2212", "-")
    return texts.str.strip().str.lower()


def _frames(values: list) -> tuple[np.ndarray, np.ndarray]:
    """Cells that each hold a sequence of frames; a missing one becomes an empty sequence."""
    sequences, bad = np.empty(len(values), object), np.zeros(len(values), bool)
    for row, value in enumerate(values):
        try:
            frames = np.array([] if value is None else value, np.float32)
        except (ValueError, TypeError):
            frames = np.array(np.nan)
        bad[row] = frames.ndim != 1 or not np.isfinite(frames).all()
        sequences[row] = np.zeros(0, np.float32) if bad[row] else frames
    return sequences, bad
