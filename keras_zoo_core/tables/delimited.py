"""CSV and its relatives.

Lines are read in blocks. Arrow parses a block whose every line is one full row, several times as
fast as the csv module. It would pass over stray quotes, so the csv module gets every other block.
"""

import logging
from collections.abc import Iterator
from itertools import chain, islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from keras_zoo_core.checks import MAX_DOCUMENT_CHARACTERS
from keras_zoo_core.tables import table as limits
from keras_zoo_core.tables.columns import distinct_names
from keras_zoo_core.tables.dialect import ONE_COLUMN, BadQuotes, find_dialect
from keras_zoo_core.tables.header import split_header, squared, used_width
from keras_zoo_core.tables.source import Source
from keras_zoo_core.tables.table import Record, Table, TableError

log = logging.getLogger(__name__)


def open_delimited(source: Source) -> Table:
    file = _DelimitedFile(source)
    return Table(source.path, file.columns, file.chunks, delimiter=file.dialect.delimiter)


def looks_like_a_table(source: Source) -> bool:
    """Whether a text file has a header and regular columns, rather than one text a line."""
    dialect = find_dialect(source)
    header = dialect.header(source)
    if dialect.delimiter == ONE_COLUMN:
        return bool(header.familiarity) and not header.rows_above
    rows = [cells for _, cells in dialect.sample(source)[header.rows_above :] if used_width(cells)]
    is_regular = sum(len(cells) >= header.filled for cells in rows) > 0.7 * len(rows)
    has_columns = header.familiarity or (dialect.delimiter == "\t" and header.filled > 1)
    return is_regular and bool(has_columns)


class _DelimitedFile:
    def __init__(self, source: Source) -> None:
        self.source, self.dialect = source, find_dialect(source)
        sample = self.dialect.sample(source)
        self.header, self.rows_above = split_header(source.path, sample, source.options, "line")
        self.columns = distinct_names(self.header)
        self.has_warned = False

    def chunks(self) -> Iterator[pd.DataFrame]:
        lines = self.source.lines()
        line = 1 + self._skip_to_data(lines)
        while block := _next_block(lines):
            chunk, count = self._by_arrow(block, line), len(block)
            if chunk is None:
                chunk, count = self._by_csv_module(block, lines, line)
            line += count
            if len(chunk):
                yield chunk

    def _skip_to_data(self, lines: Iterator[str]) -> int:
        taken = _Counted(lines)
        for _ in islice(self.dialect.records(taken, 1, strict=False), self.rows_above):
            pass
        return taken.count

    def _by_arrow(self, block: list[str], first: int) -> pd.DataFrame | None:
        dialect = self.dialect
        if dialect.quoting == "backslash" or dialect.spaced or not dialect.delimiter.isascii():
            return None
        if dialect.quoting == "csv" and not _are_well_quoted(block, dialect.delimiter):
            return None
        content, quote = "".join(block).encode(), '"' if dialect.quoting == "csv" else False
        try:
            cells = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(column_names=self.columns, block_size=len(content) + 1),
                pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, quote_char=quote),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(self.columns, pa.large_string())
                ),
            )
        except pa.ArrowInvalid:
            return None
        may_be_filler = pa.array(["", self.header[0].strip(), f"\ufeff{self.header[0]}"])
        starts = pc.utf8_trim_whitespace(cells.column(0))
        if len(cells) != len(block) or pc.any(pc.is_in(starts, may_be_filler)).as_py():
            return None
        columns = map(pd.arrays.ArrowExtensionArray, cells.columns)
        index = range(first, first + len(block))
        return pd.DataFrame(dict(zip(self.columns, columns, strict=True)), index, copy=False)

    def _by_csv_module(
        self, block: list[str], rest: Iterator[str], first: int
    ) -> tuple[pd.DataFrame, int]:
        """The block's rows, and the number of lines they take: the last may go on in `rest`."""
        taken = _Counted(chain(block, rest))

        def records() -> Iterator[Record]:
            for line, cells in self.dialect.records(taken, first, strict=True):
                self._check(line, cells)
                yield line, cells
                if taken.count >= len(block):
                    return

        try:
            rows = dict(squared(self.source.path, self.header, records(), "line", ""))
        except BadQuotes as error:
            line, reason = error.args
            raise TableError(
                f"{self.source.path}, line {line} has a stray or unclosed quote mark, or a cell "
                f"of more than {MAX_DOCUMENT_CHARACTERS:,} characters ({reason}). Correct it, or "
                "say how quote marks are used with --quoting none, csv or backslash."
            ) from error
        frame = pd.DataFrame(list(rows.values()), list(rows), self.columns, dtype=object)
        return frame.astype(pd.ArrowDtype(pa.large_string())), taken.count

    def _check(self, line: int, cells: list[str]) -> None:
        width = len(self.header)
        guessed_tabs = self.dialect.delimiter == "\t" and not self.source.options.quoting
        swallowed = ("\n" in c and c.count("\t") == c.count("\n") * (width - 1) for c in cells)
        if guessed_tabs and any(swallowed):
            raise BadQuotes(line, "a quoted cell holds what look like further rows")
        if len(cells) < width and used_width(cells) and not self.has_warned:
            self.has_warned = True
            log.warning(
                "%s: line %s has %s of %s fields; taking the rest as empty.",
                *(self.source.path, line, len(cells), width),
            )


class _Counted:
    def __init__(self, lines: Iterator[str]) -> None:
        self.lines, self.count = lines, 0

    def __iter__(self) -> Iterator[str]:
        for line in self.lines:
            self.count += 1
            yield line


def _next_block(lines: Iterator[str]) -> list[str]:
    block, size = [], 0
    for line in lines:
        block.append(line)
        size += len(line)
        if len(block) == limits.CHUNK_ROWS or size > limits.CHUNK_BYTES:
            break
    return block


def _are_well_quoted(lines: list[str], delimiter: str) -> bool:
    """Whether each line closes its quotes, and has no cell too long for the csv module."""
    mark = f"\\x{ord(delimiter):02x}"
    cell = f'(?:"(?:[^"]|"")*"|[^"{mark}][^{mark}]*|)'
    quoted = pa.array([line for line in lines if '"' in line], pa.large_string())
    fits = pc.match_substring_regex(quoted, f"^{cell}(?:{mark}{cell})*[\\r\\n]*$")
    return pc.all(fits, min_count=0).as_py() and max(map(len, lines)) <= MAX_DOCUMENT_CHARACTERS
