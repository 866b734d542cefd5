"""Reading and writing Excel workbooks."""

import datetime
import math
import re
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.escape import unescape
from openpyxl.writer.excel import ExcelWriter

from keras_zoo_core.tables.cells import cell_text, encodable
from keras_zoo_core.tables.header import SAMPLE_ROWS, find_header, table_of_grid
from keras_zoo_core.tables.table import ReadOptions, Record, Table, TableError

MAX_WORKBOOK_BYTES = 4 * 2**30
_MAX_SHEET_ROWS = 1_048_576
_MAX_CELL_CHARACTERS = 32_767
_EXACT_INTEGERS = 10**15
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def open_workbook(path: Path, options: ReadOptions) -> Table:
    with _workbook(path, data_only=False) as book:
        names = [sheet.title for sheet in book.worksheets]
        visible = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if options.sheet is not None:
        chosen = [name for name in names if name.casefold() == options.sheet.casefold()]
    elif len(visible) == 1:
        chosen = visible
    else:
        headers = {
            name: find_header(list(islice(_grid(path, name), SAMPLE_ROWS)), options)
            for name in visible
        }
        chosen = [name for name in visible if headers[name].familiarity]
        chosen = chosen or [name for name in visible if headers[name].filled] or visible[:1]
    if len(chosen) != 1:
        raise TableError(
            f"{path} has the sheets {', '.join(map(repr, names))}. Name one with --sheet."
        )
    return table_of_grid(path, partial(_grid, path, chosen[0]), options, unit="row")


@contextmanager
def _workbook(path: Path, *, data_only: bool) -> Iterator[openpyxl.Workbook]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise TableError(
                    f"{path} unpacks to more than {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV."
                )
        with path.open("rb") as stream:
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                book = openpyxl.load_workbook(stream, read_only=True, data_only=data_only)
            with closing(book):
                yield book
    except (TableError, PermissionError):
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise TableError(
            f"{path} is not a readable .xlsx workbook ({error}). Save it again without a "
            "password, or name its real format with --format."
        ) from error


def _rows(book: openpyxl.Workbook, name: str) -> Iterator[tuple[int, tuple]]:
    book[name].reset_dimensions()  # Some programs declare a smaller sheet than they write.
    return enumerate(book[name].iter_rows(), 1)


def _grid(path: Path, name: str) -> Iterator[Record]:
    with ExitStack() as stack:
        results = None
        for number, row in _rows(stack.enter_context(_workbook(path, data_only=False)), name):
            if any(cell.data_type == "f" for cell in row):
                results = results or _rows(
                    stack.enter_context(_workbook(path, data_only=True)), name
                )
                computed = next(cells for at, cells in results if at == number)
                # A formula that was never computed is a text that began with "=".
                row = tuple(
                    old if new.value is None and new.data_type == "n" else new
                    for old, new in zip(row, computed, strict=True)
                )
            yield number, [_value(cell) for cell in row]


def _value(cell: Any) -> Any:
    if isinstance(cell.value, str):
        return unescape(cell.value)
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))  # shown as 0007
    return cell.value


def write_workbook(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    book = openpyxl.Workbook(write_only=True)
    book.properties.created = book.properties.modified = datetime.datetime(2000, 1, 1)
    sheet = book.create_sheet("Sheet1")
    try:
        for number, row in enumerate(rows, 1):
            if number > _MAX_SHEET_ROWS:
                raise TableError(
                    f"A workbook holds at most {_MAX_SHEET_ROWS:,} rows. Write .csv or .parquet."
                )
            sheet.append([_cell(sheet, value, number) for value in row])
    finally:
        sheet.close()
    with tempfile.TemporaryFile() as dated:
        ExcelWriter(book, zipfile.ZipFile(dated, "w")).save()
        _copy_without_dates(dated, path)


def _cell(sheet: Any, value: Any, row: int) -> Any:
    is_native = (
        value is None
        or (isinstance(value, int) and abs(value) < _EXACT_INTEGERS)
        or (isinstance(value, float) and math.isfinite(value))
        or (isinstance(value, datetime.date) and not getattr(value, "tzinfo", None))
    )
    if is_native:
        return value
    text = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", encodable(cell_text(value)))
    if len(text) > _MAX_CELL_CHARACTERS:
        raise TableError(
            f"Row {row} has a text of {len(text):,} characters, and a workbook's cell holds at "
            f"most {_MAX_CELL_CHARACTERS:,}. Write .csv or .parquet."
        )
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # never a formula
    return cell


def _copy_without_dates(source: Any, path: Path) -> None:
    """So that a rerun gives the same bytes."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for member in old.infolist():
            entry = zipfile.ZipInfo(member.filename)
            entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, member.file_size
            with old.open(member) as content, new.open(entry, "w") as target:
                shutil.copyfileobj(content, target)
