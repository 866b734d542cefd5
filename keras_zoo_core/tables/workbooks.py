"""Reading spreadsheets: .xlsx, .xls, .xlsb and .ods."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from keras_zoo_core.tables.columns import distinct_names
from keras_zoo_core.tables.header import SAMPLE_ROWS, find_header, split_header, squared
from keras_zoo_core.tables.source import Source
from keras_zoo_core.tables.table import Cell, NumberedRow, Table, TableError, table_of_records

MAX_WORKBOOK_BYTES = 4 * 2**30
# A number format that pads with zeros, or a formula without a result.
_UNSEEN_BY_CALAMINE = re.compile(rb'formatCode="00+"|</f>(?:<v ?/>|<v>0?</v>|</c>)')
_NEVER_CALCULATED = b'fullCalcOnLoad="1"'  # XlsxWriter, and so pandas, then stores 0 as the result


def open_workbook(source: Source) -> Table:
    try:
        with source.open() as stream:
            has_unseen_cells = _inspect_archive(source, stream)
            stream.seek(0)
            book = CalamineWorkbook.from_filelike(stream)
            name = _sheet_name(source, book)
            rows = _rows(book, name)
            if has_unseen_cells:
                _restore_shown_cells(stream, name, rows)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise TableError(
            f"{source.path} is not a readable workbook ({error}). Save it again without a "
            "password, or name its real format with --format."
        ) from error
    sample = list(islice(enumerate(rows, 1), SAMPLE_ROWS + (source.options.header_row or 0)))
    header, rows_above = split_header(source.path, sample, source.options, "row")

    def records() -> Iterator[NumberedRow]:
        return squared(source.path, header, islice(enumerate(rows, 1), rows_above, None), "row")

    return table_of_records(source.path, distinct_names(header), records, unit="row")


def _inspect_archive(source: Source, stream: IO[bytes]) -> bool:
    """Refuse a workbook too large to unpack, and tell whether calamine would miss some of it."""
    if not zipfile.is_zipfile(stream):
        return False
    with zipfile.ZipFile(stream) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise TableError(
                f"{source.path} unpacks to more than {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV."
            )
        parts = [
            n for n in archive.namelist() if re.fullmatch(r"xl/(styles|worksheets/\w+).xml", n)
        ]
        return any(_UNSEEN_BY_CALAMINE.search(archive.read(part)) for part in parts)


def _sheet_name(source: Source, book: CalamineWorkbook) -> str:
    wanted = source.options.sheet
    chosen = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if wanted is not None:
        chosen = [name for name in book.sheet_names if name.casefold() == wanted.casefold()]
    elif len(chosen) > 1:
        samples = {name: list(enumerate(_rows(book, name, SAMPLE_ROWS), 1)) for name in chosen}
        headers = {name: find_header(rows, source.options) for name, rows in samples.items()}
        filled = [name for name in chosen if headers[name].filled]
        chosen = [name for name in filled if headers[name].familiarity] or filled or chosen[:1]
    if len(chosen) != 1:
        names = ", ".join(map(repr, book.sheet_names))
        raise TableError(f"{source.path} has the sheets {names}. Name one with --sheet.")
    return chosen[0]


def _rows(book: CalamineWorkbook, name: str, count: int | None = None) -> list[list[Cell]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = sheet.to_python(False, count, preserve_errors=True, empty_as_none=True)
    return [[_value(cell) for cell in row] for row in rows]


def _value(cell: Cell) -> Cell:
    if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return cell.value if type(cell) is CellError else cell


def _restore_shown_cells(stream: IO[bytes], name: str, rows: list[list[Cell]]) -> None:
    """An id shown as 0007, and a text that began with "=" and so was stored as a formula."""
    import openpyxl

    with zipfile.ZipFile(stream) as archive:
        no_result = (None, 0) if _NEVER_CALCULATED in archive.read("xl/workbook.xml") else (None,)
    with warnings.catch_warnings(action="ignore"):  # about styles that it does not know
        book = openpyxl.load_workbook(stream, read_only=True)
    with closing(book):
        book[name].reset_dimensions()  # Some programs declare a smaller sheet than they write.
        for index, cells in enumerate(book[name].iter_rows()):
            rows += [[] for _ in range(index + 1 - len(rows))]
            row = rows[index]
            row += [None] * (len(cells) - len(row))
            for column, cell in enumerate(cells):
                if cell.data_type == "f" and row[column] in no_result:
                    row[column] = getattr(cell.value, "text", cell.value)
                elif type(row[column]) is int and re.fullmatch("00+", cell.number_format or ""):
                    row[column] = str(row[column]).zfill(len(cell.number_format))
