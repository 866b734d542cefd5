"""CSV and its relatives: working out the delimiter and the quoting."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from keras_zoo_core.checks import MAX_DOCUMENT_CHARACTERS
from keras_zoo_core.tables.cells import is_blank
from keras_zoo_core.tables.header import SAMPLE_ROWS, Header, find_header, table_of_grid
from keras_zoo_core.tables.table import ReadOptions, Record, Table, TableError
from keras_zoo_core.tables.text_files import TextFile, open_lines

_DELIMITERS = ",;\t|"
_ONE_COLUMN = "\uffff"  # not a character, so it splits nothing


def open_delimited(path: Path, options: ReadOptions) -> Table:
    return _DelimitedFile(path, options).table()


def open_text(path: Path, options: ReadOptions) -> Table:
    """A .txt file is a table if it looks like one, and otherwise holds one text a line."""
    file = _DelimitedFile(path, options)
    is_table = options.delimiter or options.header_row or file.looks_like_a_table()
    return file.table() if is_table else open_lines(path, options)


class _DelimitedFile:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        csv.field_size_limit(MAX_DOCUMENT_CHARACTERS + 1)
        self.path, self.options = path, options
        self.file = TextFile(path, options)
        self.head = _head(self.file.lines(newline=""))
        declared = re.fullmatch(r'"?sep=(.)"?\s*', self.head[0]) if self.head else None
        self.declares_delimiter = declared is not None
        choices = options.delimiter or (declared[1] if declared else _DELIMITERS)
        self.delimiter = max(choices, key=self._plausibility)
        self.header = self._header(self.delimiter)
        if self.header.width == 1 and not options.delimiter and options.header_row != 0:
            self.delimiter = _ONE_COLUMN

    def table(self) -> Table:
        sample = self._sample(self.delimiter)
        names = sample[self.header.rows_above][1] if sample else []
        dialect = {
            "delimiter": self.delimiter,
            "skipinitialspace": len(names) > 1 and all(name[:1] == " " for name in names[1:]),
            "quoting": csv.QUOTE_MINIMAL if self._uses_quotes() else csv.QUOTE_NONE,
            "strict": True,
        }
        return table_of_grid(
            self.path, lambda: self._grid(dialect), self.options, delimiter=self.delimiter
        )

    def looks_like_a_table(self) -> bool:
        rows = self._sample(self.delimiter)[self.header.rows_above :]
        if self.delimiter == _ONE_COLUMN:
            return bool(self.header.familiarity) and not self.header.rows_above
        widths = [len(cells) for _, cells in rows if not all(map(is_blank, cells))]
        is_regular = widths.count(self.header.width) > 0.7 * len(widths)
        has_columns = self.header.familiarity or (self.delimiter == "\t" and self.header.filled > 1)
        return is_regular and bool(has_columns)

    def _plausibility(self, delimiter: str) -> tuple[int, ...]:
        header = self._header(delimiter)
        widths = Counter(len(cells) for _, cells in self._sample(delimiter))
        return header.familiarity, header.width > 1, widths[header.width], header.width

    def _header(self, delimiter: str) -> Header:
        return find_header(self._sample(delimiter), self.options)

    def _sample(self, delimiter: str) -> list[Record]:
        quoting = csv.QUOTE_NONE if self.options.quoting == "none" else csv.QUOTE_MINIMAL
        rows: list[Record] = []
        with suppress(csv.Error):  # Reading in earnest reports it, with its line.
            records = self._records(self.head, {"delimiter": delimiter, "quoting": quoting})
            rows.extend(islice(records, SAMPLE_ROWS + (self.options.header_row or 0)))
        return rows

    def _uses_quotes(self) -> bool:
        """Many tab-separated files never quote, and a text in them may open with a quote mark."""
        if self.options.quoting or self.delimiter != "\t":
            return self.options.quoting != "none"
        lines = [line for line in self.head[self.header.rows_above :] if line.strip()]
        if any(line.count("\t") != self.header.width - 1 for line in lines):
            return True
        cells = (cell for line in lines for cell in line.rstrip("\r\n").split("\t"))
        return all(re.fullmatch(r'"([^"]|"")*+"', cell) for cell in cells if cell.startswith('"'))

    def _records(self, lines: Iterable[str], dialect: dict[str, Any]) -> Iterator[Record]:
        reader = csv.reader(lines, **dialect)
        self.line = 1
        for cells in reader:
            yield self.line, [] if self.line == 1 and self.declares_delimiter else cells
            self.line = reader.line_num + 1

    def _grid(self, dialect: dict[str, Any]) -> Iterator[Record]:
        guessed_tabs = self.delimiter == "\t" and not self.options.quoting
        try:
            for line, cells in self._records(self.file.lines(newline=""), dialect):
                if guessed_tabs and any(map(self._holds_whole_rows, cells)):
                    raise csv.Error("a quoted cell holds what look like further rows")
                yield line, cells
        except csv.Error as error:
            raise TableError(
                f"{self.path}, line {self.line} has a stray or unclosed quote mark, or a cell of "
                f"more than {MAX_DOCUMENT_CHARACTERS:,} characters ({error}). Correct it, or say "
                "how quote marks are used with --quoting none or --quoting csv."
            ) from error

    def _holds_whole_rows(self, cell: str) -> bool:
        return "\n" in cell and cell.count("\t") == cell.count("\n") * (self.header.width - 1)


def _head(lines: Iterable[str]) -> list[str]:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if size > 2**20 and len(head) > 5:
            break
    return head
