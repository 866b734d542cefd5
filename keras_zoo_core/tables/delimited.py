"""CSV and its relatives: working out a file's dialect, and reading it in chunks."""

import logging
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_zoo_core.tables.columns import distinct_names
from keras_zoo_core.tables.dialect import ONE_COLUMN, BadQuotes, Dialect
from keras_zoo_core.tables.header import SAMPLE_ROWS, find_header, split_header, squared, used_width
from keras_zoo_core.tables.source import Source
from keras_zoo_core.tables.table import NumberedRow, Table, TableError, in_chunks

log = logging.getLogger(__name__)

_DELIMITERS = "\t;|,"  # Where two fit as well, the rarer in texts and numbers comes first.
_DECLARED = re.compile(r'"?sep=(.)"?\s*')  # Excel's first line
_FENCE = re.compile("```(csv|tsv)?")  # left around a table that was copied from Markdown
_QUOTED_CELL = re.compile(r'"([^"]|"")*+"')


def open_delimited(source: Source) -> Table:
    file = _in_its_dialect(source)
    header, rows_above = split_header(source.path, file.sample, source.options, "line")
    columns = distinct_names(header)

    def chunks() -> Iterator[pd.DataFrame]:
        strict_from = file.sample[rows_above - 1][0] + 1 if rows_above else 1
        records = islice(file.dialect.records(source.lines(), strict_from), rows_above, None)
        try:
            for lines, texts in in_chunks(records, len):
                if len(chunk := file.chunk(header, lines, texts)):
                    yield chunk.set_axis(columns, axis=1)
        except BadQuotes as error:
            raise TableError(
                f"{source.path}, line {error.args[0]} has a stray or unclosed quote mark. Correct "
                "it, or say how quote marks are used with --quoting none, csv or backslash."
            ) from error

    return Table(source.path, columns, chunks, delimiter=file.dialect.delimiter)


def looks_like_a_table(source: Source) -> bool:
    """Whether a text file has a header and regular columns, rather than one text a line."""
    file = _in_its_dialect(source)
    if file.dialect.delimiter == ONE_COLUMN:
        return bool(file.header.familiarity) and not file.header.rows_above
    is_tabbed = file.dialect.delimiter == "\t" and file.header.filled > 1
    return bool(file.header.familiarity or is_tabbed) and file.regularity() > 0.7


class _DelimitedFile:
    """A file as one dialect reads it."""

    def __init__(self, source: Source, dialect: Dialect) -> None:
        self.source, self.dialect, self.has_warned = source, dialect, False
        head = ["\n" if _DECLARED.fullmatch(line) else line for line in source.head[:1]]
        records: dict[int, str] = {}
        with suppress(BadQuotes):  # Reading in earnest reports it.
            found = dialect.records(head + source.head[1:], strict_from=math.inf)
            records.update(islice(found, SAMPLE_ROWS + (source.options.header_row or 0)))
        self.sample = self._rows(records, list(records.values()))
        self.header = find_header(self.sample, source.options)

    def with_dialect(self, dialect: Dialect) -> "_DelimitedFile":
        return _DelimitedFile(self.source, dialect)

    def regularity(self) -> float:
        """The share of the first rows that are about as wide as the header."""
        rows = [cells for _, cells in self.sample[self.header.rows_above :] if used_width(cells)]
        fitting = sum(self.header.filled <= len(cells) <= self.header.width + 1 for cells in rows)
        return fitting / max(len(rows), 1)

    def never_quotes(self) -> bool:
        """Many tab-separated files never quote, and a text in them may open with a quote mark."""
        below = islice(self.source.lines(), self.sample[self.header.rows_above][0] - 1, None)
        quoted = islice((line for line in below if '"' in line), 10_000)
        rows = [line.rstrip("\r\n").split("\t") for line in quoted]
        if not all(used_width(cells) <= self.header.width <= len(cells) for cells in rows):
            return False
        return any(c.startswith('"') and not _QUOTED_CELL.fullmatch(c) for row in rows for c in row)

    def first_fault(self) -> float:
        """The first line of the file's head that this dialect cannot read."""
        records: dict[int, str] = {}
        fault = math.inf
        try:
            records.update(self.dialect.records(self.source.head))
        except BadQuotes as error:
            fault = error.args[0]
        rows = self._rows(records, list(records.values()))[self.header.rows_above :]
        return next((line for line, cells in rows if used_width(cells) > self.header.width), fault)

    def chunk(self, header: list[str], lines: list[int], records: list[str]) -> pd.DataFrame:
        cells, misfits = self.dialect.columns(records, len(header))
        if self.dialect.delimiter == "\t" and not self.source.options.quoting:
            for line, record in zip(lines, records, strict=True):
                *above, last = record.rstrip("\r\n").split("\n")
                if above and all(row.count("\t") == len(header) - 1 > 0 for row in [*above, last]):
                    raise BadQuotes(line)  # A quoted cell holds what look like further rows.
        if misfits or _may_hold_filler(cells, header):
            rows = self._rows(lines, records)
            self._warn_of_short_rows(rows, len(header))
            kept = dict(squared(self.source.path, header, rows, "line", ""))
            frame = pd.DataFrame(list(kept.values()), list(kept), dtype=object)
            return frame.astype(pd.ArrowDtype(pa.large_string()))
        arrays = map(pd.arrays.ArrowExtensionArray, cells.columns)
        return pd.DataFrame(dict(enumerate(arrays)), lines, copy=False)

    def _rows(self, lines: Iterable[int], records: list[str]) -> list[NumberedRow]:
        rows = ([] if _FENCE.fullmatch(row[0]) else row for row in self.dialect.rows(records))
        return list(zip(lines, rows, strict=True))

    def _warn_of_short_rows(self, rows: list[NumberedRow], width: int) -> None:
        for line, cells in rows:
            if len(cells) < width and used_width(cells) and not self.has_warned:
                self.has_warned = True
                log.warning(
                    "%s: line %s has %s of %s fields; taking the rest as empty.",
                    *(self.source.path, line, len(cells), width),
                )


def _in_its_dialect(source: Source) -> _DelimitedFile:
    """The delimiter is the one that shows known column names or, failing that, regular rows."""
    options = source.options
    declared = _DECLARED.fullmatch("".join(source.head[:1]))
    delimiters = options.delimiter or (declared[1] if declared else _DELIMITERS)
    file = max(
        (_DelimitedFile(source, Dialect(each, options.quoting or "csv")) for each in delimiters),
        key=lambda file: (file.header.familiarity, file.header.width > 1, file.regularity()),
    )
    header = file.header
    if header.width == 1 and not options.delimiter and options.header_row != 0:
        file = file.with_dialect(replace(file.dialect, delimiter=ONE_COLUMN))
    elif header.width > 1 and all(str(n)[:1] == " " for n in file.sample[header.rows_above][1][1:]):
        file = file.with_dialect(replace(file.dialect, spaced=True))
    if options.quoting or not file.sample:
        return file
    if file.dialect.delimiter == "\t" and file.never_quotes():
        return file.with_dialect(replace(file.dialect, quoting="none"))
    if any("\\" in line for line in source.head):
        escaped = file.with_dialect(replace(file.dialect, quoting="backslash"))
        return max(file, escaped, key=_DelimitedFile.first_fault)
    return file


def _may_hold_filler(cells: pa.Table, header: list[str]) -> bool:
    """Whether some row could be an empty one, a repeated header or a fence."""
    rows = np.arange(len(cells))
    for column, name in zip(cells.itercolumns(), map(str.strip, header), strict=True):
        filler = pa.array(["", "```", name, f"\ufeff{name}", f'\ufeff"{name}"'])
        rows = rows[pc.is_in(pc.utf8_trim_whitespace(column.take(rows)), filler).to_numpy()]
        if not len(rows):
            return False
    return True
