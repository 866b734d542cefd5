"""Finding the header of a grid of cells, and squaring the rows below it."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from keras_zoo_core.tables.cells import cell_text, is_blank
from keras_zoo_core.tables.columns import distinct_names, familiarity
from keras_zoo_core.tables.table import ReadOptions, Record, Table, TableError, table_of_records

log = logging.getLogger(__name__)

SAMPLE_ROWS = 200
_LONGEST_PREAMBLE = 30


class Header(NamedTuple):
    """A row that may be the header. The more convincing of two compares greater."""

    familiarity: int
    filled: int
    width: int
    rows_above: int


def find_header(sample: Sequence[Record], options: ReadOptions) -> Header:
    """The best header among the first rows. Rows above it are narrower, or set off by a gap."""
    filled = [sum(not is_blank(cell) for cell in cells) for _, cells in sample]

    def describe(index: int) -> Header:
        cells = sample[index][1]
        known = sum(familiarity(cell_text(cell)[:200], options.expected_columns) for cell in cells)
        return Header(known, filled[index], len(cells), index)

    if options.header_row is not None:
        at_or_below = (i for i, (line, _) in enumerate(sample) if line >= options.header_row)
        candidates = [describe(index) for index in at_or_below if filled[index]][:1]
    else:
        candidates, widest_above = [], 0
        for index, count in enumerate(filled[:_LONGEST_PREAMBLE]):
            if count > widest_above:
                candidates.append(describe(index))
            widest_above = max(widest_above, count) if count else 0
    # Without a familiar name, a wider row is as likely to be data under an unnamed column.
    known = [header for header in candidates if header.familiarity]
    wide = [header for header in candidates if header.filled > 1]
    if known:
        return max(known, key=lambda header: header[:2])
    return (wide or candidates or [Header(0, 0, 0, 0)])[0]


def table_of_grid(
    path: Path, grid: Callable[[], Iterable[Record]], options: ReadOptions, **details: Any
) -> Table:
    """A table from rows of cells that may have a title above them and empty rows among them."""
    sample = list(islice(grid(), SAMPLE_ROWS + (options.header_row or 0)))
    found = find_header(sample, options)
    if not found.filled:
        raise TableError(f"{path} is empty, or has no header where expected. Check the export.")
    unit = details.get("unit", "line")
    header_line, header = sample[found.rows_above]
    used = max(_used_width(cells) for _, cells in sample[found.rows_above :])
    if options.header_row == 0:
        header, first_row = (["text"] if used == 1 else [""] * used), 0
    else:
        # A sheet's cells cannot have slipped, so a column without a name is still a column.
        width = min(used, len(header)) if details.get("delimiter") else used
        header = [cell_text(cell) for cell in [*header, *[""] * width][:width]]
        first_row = found.rows_above + 1
        if any(_used_width(cells) for _, cells in sample[: found.rows_above]):
            log.warning("%s: taking %s %s as the header.", path, unit, header_line)

    def records() -> Iterator[Record]:
        width, warned = len(header), False
        for line, cells in islice(grid(), first_row, None):
            used = _used_width(cells)
            if used > width:
                raise TableError(
                    f"{path}, {unit} {line} has {used} fields but the header has {width}. Name "
                    "every column and put quotes around texts that hold the delimiter, or settle "
                    "the layout with --delimiter, --header-row or --format lines."
                )
            if used > 1 and cells[:width] == header:
                log.warning("%s: skipping the repeated header at %s %s.", path, unit, line)
            elif used:
                if len(cells) < width and details.get("delimiter") and not warned:
                    warned = True
                    log.warning(
                        "%s: line %s has %s of %s fields; taking the rest as empty.",
                        *(path, line, len(cells), width),
                    )
                padding = "" if details.get("delimiter") else None
                yield line, cells[:width] + [padding] * (width - len(cells))

    return table_of_records(path, distinct_names(header), records, **details)


def _used_width(cells: list[Any]) -> int:
    width = len(cells)
    while width and is_blank(cells[width - 1]):
        width -= 1
    return width
