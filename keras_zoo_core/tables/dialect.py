"""The CSV parser. Arrow splits records into cells, once their quote marks have been checked."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from keras_zoo_core.checks import MAX_DOCUMENT_CHARACTERS

ONE_COLUMN = "\x1f"  # a control character, so it splits no text


class BadQuotes(ValueError):
    """The record that begins at `args[0]`, a line number, cannot be parsed."""


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: str = "csv"  # or "backslash" or "none"
    spaced: bool = False  # a space follows each delimiter

    def records(self, lines: Iterable[str], strict_from: float = 1) -> Iterator[tuple[int, str]]:
        """Each record, which may take several lines, with the number of its first.

        From line `strict_from` on, a quoted cell must end at its closing mark. Arrow would pass
        over a stray mark, and take the rows up to the next one for a single cell.
        """
        mark, gap = re.escape(self.delimiter), " *+" * self.spaced
        inside, plain = '[^"]*+(?:""[^"]*+)*+', f"[^{mark}]*+"
        if self.quoting == "backslash":
            inside, plain = r'(?:[^"\\]++|""|\\.)*+', rf"(?:[^{mark}\\]++|\\.)*+"
            lines = (re.sub(rf'(\\[\\"{mark}])|\\', lambda m: m[1] or r"\\", x) for x in lines)
        lenient, strict = (
            re.compile(rf'(?:{cell}{mark})*+(?:{cell}[\r\n]*|{gap}"{inside}(?P<open>))')
            for cell in (f'{gap}(?:"{inside}"{after}|(?!"){plain})' for after in (plain, ""))
        )
        spaces = re.compile(f'(^|{mark}) *("{inside}")?')
        parts: list[str] = []
        first = size = 0
        for number, line in enumerate(lines, 1):
            if parts or ('"' in line and self.quoting != "none"):
                first, size = (first, size + len(line)) if parts else (number, 0)
                pattern = strict if first >= strict_from else lenient
                found = pattern.fullmatch(f'"{line}' if parts else line)
                if not found or size > MAX_DOCUMENT_CHARACTERS:
                    raise BadQuotes(first)
                parts.append(line)
                if found["open"] is not None:
                    continue
                number, line, parts = first, "".join(parts), []
            yield number, spaces.sub(r"\1\2", line) if self.spaced else line
        if parts:
            raise BadQuotes(first)

    def columns(self, records: Sequence[str], width: int) -> tuple[pa.Table, dict[int, int]]:
        """The cells of the records that have `width` of them, and the width of each other one."""
        misfits: dict[int, int] = {}

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            misfits[row.number - 2] = row.actual_columns
            return "skip"

        # Arrow splits at ASCII characters only. The first line keeps it from dropping a BOM.
        delimiter = self.delimiter if self.delimiter.isascii() else ONE_COLUMN
        content = "".join(["\n", *records]).replace(self.delimiter, delimiter).encode()
        names = list(map(str, range(width)))
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char=self.quoting != "none" and '"',
                escape_char=self.quoting == "backslash" and "\\",
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
            ),
        )[1:]
        if delimiter != self.delimiter:
            restored = [pc.replace_substring(c, delimiter, self.delimiter) for c in cells.columns]
            cells = pa.table(restored, names)
        return cells, misfits

    def rows(self, records: Sequence[str]) -> list[list[str]]:
        """Each record's cells, however many it has."""
        ended = [record.rstrip("\r\n") + "\n" for record in records]
        widths = dict.fromkeys(range(len(ended)), 1) | self.columns(ended, 1)[1]
        by_width = {}
        for width in set(widths.values()):
            cells, _ = self.columns([ended[row] for row, w in widths.items() if w == width], width)
            by_width[width] = zip(*cells.to_pydict().values(), strict=True)
        return [list(next(by_width[width])) for width in widths.values()]
