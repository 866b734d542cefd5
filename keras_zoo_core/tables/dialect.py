"""How a delimited file separates and quotes its fields."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from keras_zoo_core.checks import MAX_DOCUMENT_CHARACTERS
from keras_zoo_core.tables.header import SAMPLE_ROWS, Header, find_header, used_width
from keras_zoo_core.tables.source import Source
from keras_zoo_core.tables.table import Record

ONE_COLUMN = "\uffff"  # not a character, so it splits nothing
_DELIMITERS = ",;\t|"
_DECLARED = re.compile(r'"?sep=(.)"?\s*')  # Excel's first line
_FENCE = re.compile("```(csv|tsv)?")  # left around a table that was copied from Markdown
_QUOTED_CELL = re.compile(r'"([^"]|"")*+"')


class BadQuotes(Exception):
    """The record that begins at `args[0]`, a line number, cannot be parsed."""


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: str = "csv"  # or "backslash" or "none"
    spaced: bool = False  # a space follows each delimiter

    def records(self, lines: Iterable[str], first: int, *, strict: bool) -> Iterator[Record]:
        """Each record with its line, counted from `first`. No line is taken before it is needed."""
        csv.field_size_limit(MAX_DOCUMENT_CHARACTERS + 1)
        escapes = self.quoting == "backslash"
        reader = csv.reader(
            map(self._keeping_plain_backslashes, lines) if escapes else lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_NONE if self.quoting == "none" else csv.QUOTE_MINIMAL,
            escapechar="\\" if escapes else None,
            skipinitialspace=self.spaced,
            strict=strict,
        )
        line = first
        try:
            for cells in reader:
                yield line, [] if len(cells) == 1 and _FENCE.fullmatch(cells[0]) else cells
                line = first + reader.line_num
        except csv.Error as error:
            raise BadQuotes(line, str(error)) from error

    def _keeping_plain_backslashes(self, line: str) -> str:
        """The csv module would drop the one in C:\\temp."""
        escaped = f'\\"{self.delimiter}'
        return re.sub(
            r"(?s)\\(.|$)", lambda m: m[0] if m[1] and m[1] in escaped else f"\\{m[0]}", line
        )

    def sample(self, source: Source) -> list[Record]:
        head = list(source.head)
        if head and _DECLARED.fullmatch(head[0]):
            head[0] = "\n"
        count = SAMPLE_ROWS + (source.options.header_row or 0)
        rows: list[Record] = []
        with suppress(BadQuotes):  # Reading in earnest reports it, with its line.
            rows.extend(islice(self.records(head, 1, strict=False), count))
        return rows

    def header(self, source: Source) -> Header:
        return find_header(self.sample(source), source.options)


def find_dialect(source: Source) -> Dialect:
    options = source.options
    dialect = _with_delimiter(source)
    header, sample = dialect.header(source), dialect.sample(source)
    if header.width == 1 and not options.delimiter and options.header_row != 0:
        dialect = replace(dialect, delimiter=ONE_COLUMN)
    elif header.width > 1:
        names = sample[header.rows_above][1][1:]
        dialect = replace(dialect, spaced=all(name[:1] == " " for name in names))
    if options.quoting or not sample:
        return dialect
    if dialect.delimiter == "\t" and _never_quotes(source, sample[header.rows_above][0], header):
        return replace(dialect, quoting="none")
    escaped = replace(dialect, quoting="backslash")
    if _lines_read(escaped, source, header) > _lines_read(dialect, source, header):
        return escaped
    return dialect


def _with_delimiter(source: Source) -> Dialect:
    """The delimiter that shows known column names or, failing that, the one CleverCSV finds."""
    declared = _DECLARED.fullmatch(source.head[0]) if source.head else None
    delimiters = source.options.delimiter or (declared[1] if declared else _DELIMITERS)
    dialects = [Dialect(delimiter, source.options.quoting or "csv") for delimiter in delimiters]
    headers = {dialect: dialect.header(source) for dialect in dialects}
    merits = {dialect: (found.familiarity, found.width > 1) for dialect, found in headers.items()}
    best = {d.delimiter: d for d in dialects if merits[d] == max(merits.values())}
    first = next(iter(best.values()))
    if len(best) == 1 or headers[first].width <= 1:
        return first
    from clevercsv import Detector

    found = Detector().detect("".join(source.head[:50])[:50_000], delimiters=best)
    return best.get(found.delimiter or "", first) if found else first


def _never_quotes(source: Source, header_line: int, header: Header) -> bool:
    """Many tab-separated files never quote, and a text in them may open with a quote mark."""
    quoted = (line for line in islice(source.lines(), header_line - 1, None) if '"' in line)
    rows = [line.rstrip("\r\n").split("\t") for line in islice(quoted, 10_000)]
    if not all(used_width(cells) <= header.width <= len(cells) for cells in rows):
        return False
    return any(c.startswith('"') and not _QUOTED_CELL.fullmatch(c) for row in rows for c in row)


def _lines_read(dialect: Dialect, source: Source, header: Header) -> int:
    """How far into the file's head this dialect gets without a fault."""
    if not any("\\" in line for line in source.head):
        return 0
    try:
        for line, cells in dialect.records(source.head, 1, strict=True):
            if line > header.rows_above and used_width(cells) > header.width:
                return line
    except BadQuotes as error:
        return error.args[0]
    return len(source.head) + 1
