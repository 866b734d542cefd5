"""Writing .xlsx workbooks."""

import datetime
import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import xlsxwriter

from keras_zoo_core.files import scratch_folder
from keras_zoo_core.tables.cells import cell_text, encodable
from keras_zoo_core.tables.table import Cell, TableError

MAX_SHEET_COLUMNS = 16_384
_MAX_SHEET_ROWS = 1_048_576
_MAX_CELL_CHARACTERS = 32_767
_EXACT_INTEGERS = 10**15
_LONG_TEXT, _TEXT_WIDTH = 40, 90  # characters
_REMEDY = "Write .csv or .parquet."


def write_workbook(path: Path, rows: Iterator[Iterable[Cell]]) -> None:
    """The first row is the header. It stays in view, and columns of long texts are wrapped."""
    first = [list(row) for row in islice(rows, 50)]
    if first and len(first[0]) > MAX_SHEET_COLUMNS:
        raise TableError(
            f"A workbook holds at most {MAX_SHEET_COLUMNS:,} columns, and the result has "
            f"{len(first[0]):,}. {_REMEDY}"
        )
    with scratch_folder() as folder, path.open("wb") as stream:
        settings = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        try:
            with xlsxwriter.Workbook(stream, settings) as book:
                book.set_properties({"created": datetime.datetime(2000, 1, 1)})  # same bytes
                _fill(book, first, rows)
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps


def _fill(
    book: xlsxwriter.Workbook, first: list[list[Cell]], rest: Iterable[Iterable[Cell]]
) -> None:
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    wrapped = book.add_format({"text_wrap": True, "valign": "top"})
    for column, sample in enumerate(zip(*first, strict=True)):
        if any(isinstance(cell, str) and len(cell) > _LONG_TEXT for cell in sample):
            sheet.set_column(column, column, _TEXT_WIDTH, wrapped)
    dates = {
        datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
        datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    }
    for row, cells in enumerate(chain(first, rest)):
        if row == _MAX_SHEET_ROWS:
            raise TableError(f"A workbook holds at most {_MAX_SHEET_ROWS:,} rows. {_REMEDY}")
        for column, cell in enumerate(cells):
            if _is_number(cell):
                sheet.write(row, column, cell)
            elif _is_plain_date(cell):
                kind = datetime.datetime if isinstance(cell, datetime.datetime) else datetime.date
                sheet.write_datetime(row, column, cell, dates[kind])
            elif text := _text(cell, row):
                sheet.write_string(row, column, text)  # never a formula or a link


def _is_number(cell: Cell) -> bool:
    if isinstance(cell, int):
        return abs(cell) < _EXACT_INTEGERS
    return isinstance(cell, float) and math.isfinite(cell)


def _is_plain_date(cell: Cell) -> bool:
    return isinstance(cell, datetime.date) and cell.year > 1900 and not getattr(cell, "tzinfo", 0)


def _text(cell: Cell, row: int) -> str:
    text = encodable(cell_text(cell))
    if len(text) > _MAX_CELL_CHARACTERS:
        raise TableError(
            f"Row {row + 1} has a text of {len(text):,} characters, and a workbook's cell holds "
            f"at most {_MAX_CELL_CHARACTERS:,}. {_REMEDY}"
        )
    return text
