"""Finding the header of a grid of cells, and squaring the rows below it."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from keras_zoo_core.tables.cells import cell_text, is_blank
from keras_zoo_core.tables.columns import column_key, familiarity
from keras_zoo_core.tables.table import Cell, NumberedRow, ReadOptions, TableError

log = logging.getLogger(__name__)

SAMPLE_ROWS = 200
_LONGEST_PREAMBLE = 30
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d\s*")


class Header(NamedTuple):
    """A row that may be the header."""

    familiarity: int  # how sure it is that its cells are column names
    filled: int
    width: int
    rows_above: int


def find_header(sample: Sequence[NumberedRow], options: ReadOptions) -> Header:
    """The first row that can be the header. A title cannot: it is narrower than its table."""

    def describe(index: int) -> Header:
        names = [cell_text(cell)[:200] for cell in sample[index][1] if not is_blank(cell)]
        known = sum(familiarity(name, options.expected_columns) for name in names)
        return Header(known, len(names), len(sample[index][1]), index)

    used = {index: width for index, (_, cells) in enumerate(sample) if (width := used_width(cells))}
    if options.header_row is not None:
        used = {index: n for index, n in used.items() if sample[index][0] >= options.header_row}
    if not used:
        return Header(0, 0, 0, 0)
    first, usual, widest = min(used), median_low(used.values()), max(used.values())
    if options.header_row is not None:
        return describe(first)
    candidates = []
    for index in list(used)[:_LONGEST_PREAMBLE]:
        row, cells = describe(index), sample[index][1]
        if index == first or not any(_NUMBER.fullmatch(cell_text(cell)) for cell in cells):
            candidates.append(row)
        is_set_off = index + 1 not in used
        if row.familiarity and (used[index] >= usual or (row.filled > 1 and not is_set_off)):
            break
        if used[index] == widest and not is_set_off:
            break
    if any(row.familiarity for row in candidates):
        # A title with delimiters after it was saved from a sheet, above wider rows.
        return max(candidates, key=lambda row: (row.familiarity, row.filled > 1 or row.width == 1))
    return next((row for row in candidates if used[row.rows_above] >= usual), candidates[0])


def split_header(
    path: Path, sample: Sequence[NumberedRow], options: ReadOptions, unit: str
) -> tuple[list[str], int]:
    """The header's cells, and the number of rows that come before the data."""
    found = find_header(sample, options)
    if not found.filled:
        raise TableError(f"{path} is empty, or has no header where expected. Check the export.")
    position, cells = sample[found.rows_above]
    width = max(used_width(cells) for _, cells in sample[found.rows_above :])
    if options.header_row == 0:
        return ["text"] if width == 1 else [""] * width, 0
    if options.header_row is None and any(used_width(c) for _, c in sample[: found.rows_above]):
        log.warning("%s: taking %s %s as the header.", path, unit, position)
    if unit == "line":  # Unlike a sheet's cells, a line's can have slipped past the header.
        width = min(width, len(cells))
    header = [cell_text(cell) for cell in [*cells, *[""] * width][:width]]
    below = [cells for _, cells in sample[found.rows_above + 1 :][:2]]
    return header, found.rows_above + 1 + _qualtrics_rows(header, below)


def _qualtrics_rows(header: list[str], below: list[Sequence[Cell]]) -> int:
    """Qualtrics puts the questions below the column names and, in a CSV, their ids below that."""
    for count, cells in enumerate(below, 1):
        if cells and re.match(r"\{.ImportId.:", cell_text(cells[0])):
            return count
    questions = dict(zip(map(column_key, header), below[0] if below else (), strict=False))
    first = cell_text(questions.get("responseid") or questions.get("v1"))
    return int(column_key(first) in ("response_id", "responseid"))


def squared(
    path: Path, header: list[str], rows: Iterable[NumberedRow], unit: str, padding: Cell = None
) -> Iterator[NumberedRow]:
    """The rows that hold data, each as wide as the header."""
    width = len(header)
    for position, cells in rows:
        used = used_width(cells)
        if used > width:
            raise TableError(
                f"{path}, {unit} {position} has {used} fields but the header has {width}. Name "
                "every column and put quotes around texts that hold the delimiter, or settle "
                "the layout with --delimiter, --quoting, --header-row or --format lines."
            )
        if (
            used > 1
            and [cell_text(cells[0]).lstrip("\ufeff").strip('"'), *cells[1:width]] == header
        ):
            log.warning("%s: skipping the repeated header at %s %s.", path, unit, position)
        elif used:
            yield position, [*cells[:width], *[padding] * (width - len(cells))]


def used_width(cells: Sequence[Cell]) -> int:
    width = len(cells)
    while width and is_blank(cells[width - 1]):
        width -= 1
    return width
