"""A table on disk, read in chunks of bounded size."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import length_hint
from pathlib import Path
from typing import TypeVar

import pandas as pd

MAX_ROWS_IN_MEMORY = 5_000_000
MAX_COLUMNS = 20_000
CHUNK_ROWS = 10_000
CHUNK_BYTES = 30_000_000  # roughly

Cell = object  # a text, number, date, list or mapping as the file has it, or None
Record = tuple[int | str, Sequence[Cell]]  # where a row stands in its file, and its cells
NumberedRow = tuple[int, Sequence[Cell]]
_Position = TypeVar("_Position")
_Row = TypeVar("_Row")


class TableError(ValueError):
    """A file cannot be read, or written, without guessing or losing something."""


@dataclass(frozen=True)
class ReadOptions:
    """Settles what a file leaves ambiguous. Each field is also an option of the commands."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quoting: str | None = None  # "csv", "backslash" or "none"
    header_row: int | None = None  # from 1; 0 when there is no header
    sheet: str | None = None
    decimal: str | None = None
    expected_columns: tuple[str, ...] = ()  # names that help to tell the header from a title


@dataclass(frozen=True)
class Table:
    """Column names, and a way to go through the rows any number of times.

    Cells are as the file has them: a CSV's are all strings. A chunk's index says where each row
    stands in the file, in units of `unit`.
    """

    path: Path
    columns: list[str]
    chunks: Callable[[], Iterator[pd.DataFrame]]
    unit: str = "line"
    delimiter: str | None = None
    has_header: bool = True  # False for plain texts, whose column names are ours
    has_sources: bool = False  # whether the first column names each row's file
    unused_options: tuple[str, ...] = ()  # those given that mean nothing for this kind of file

    def __post_init__(self) -> None:
        if len(self.columns) > MAX_COLUMNS:
            raise TableError(
                f"{self.path} has {len(self.columns):,} columns; the limit is {MAX_COLUMNS:,}. "
                "Remove some."
            )

    def where(self, position: Hashable, column: Hashable) -> str:
        return f"{self.path}, {self.unit} {position}, column {column!r}"

    def no_rows(self) -> TableError:
        return TableError(f"{self.path} has no rows. Check that the export finished.")

    def read(self) -> pd.DataFrame:
        """All the rows at once."""
        chunks, rows = [], 0
        for chunk in self.chunks():
            chunks.append(chunk)
            rows += len(chunk)
            if rows > MAX_ROWS_IN_MEMORY:
                raise TableError(
                    f"{self.path} has more than {MAX_ROWS_IN_MEMORY:,} rows, the most that are "
                    "held in memory. Train on a sample; `keras-mvae predict` takes any number."
                )
        if not rows:
            raise self.no_rows()
        return pd.concat(chunks)


def in_chunks(
    rows: Iterable[tuple[_Position, _Row]], size_of: Callable[[_Row], int]
) -> Iterator[tuple[list[_Position], list[_Row]]]:
    """Positions and rows, a bounded number at a time."""
    positions, chunk, size = [], [], 0
    for position, row in rows:
        positions.append(position)
        chunk.append(row)
        size += size_of(row)
        if len(chunk) == CHUNK_ROWS or size > CHUNK_BYTES:
            yield positions, chunk
            positions, chunk, size = [], [], 0
    if chunk:
        yield positions, chunk


def table_of_records(
    path: Path, columns: list[str], records: Callable[[], Iterable[Record]], unit: str = "line"
) -> Table:
    def size_of(cells: Sequence[Cell]) -> int:
        return 60 * len(cells) + sum(map(length_hint, cells))

    def chunks() -> Iterator[pd.DataFrame]:
        for positions, rows in in_chunks(records(), size_of):
            yield pd.DataFrame(rows, positions, columns, dtype=object)

    return Table(path, columns, chunks, unit)


def table_of_mappings(
    path: Path, rows: Callable[[], Iterable[tuple[int, Mapping[str, Cell]]]], unit: str = "line"
) -> Table:
    """A table with a column for every key that any row has."""
    columns = list(dict.fromkeys(key for _, row in rows() for key in row))
    if not columns:
        raise TableError(f"{path} is empty. Check the export.")

    def records() -> Iterator[Record]:
        return ((position, [row.get(key) for key in columns]) for position, row in rows())

    return table_of_records(path, columns, records, unit)
