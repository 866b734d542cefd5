"""From a user's table to what a model is given, and which rows cannot be."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd

from keras_zoo_cli.options import Options
from keras_zoo_core.tables import (
    DEGREE_LIMITS,
    NumberReader,
    ReadOptions,
    Table,
    TableError,
    open_table,
    read_sources,
)
from keras_zoo_core.tables.cells import joined_texts
from keras_zoo_core.tables.columns import find_text_columns, matching_columns, missing_column

log = logging.getLogger(__name__)


def open_input(
    paths: Path | Sequence[Path], options: Options, expected: Sequence[str] = ()
) -> Table:
    """`expected` names columns, besides those in options, that help to find the header."""
    given, named = vars(options), list(expected)
    for name, value in given.items():
        if name.endswith("_column") and value:
            named += [value] if isinstance(value, str) else value
    reading = {
        field.name: given[field.name] for field in fields(ReadOptions) if field.name in given
    }
    table = read_sources(
        [paths] if isinstance(paths, Path) else paths,
        ReadOptions(**reading, expected_columns=tuple(named)),
    )
    for name in table.unused_options:
        options.pass_over(name, f"means nothing for a file like {table.path}. Leave it out.")
    return table


def open_earlier_output(path: Path | None, expected: tuple[str, ...]) -> Table | None:
    """The table that writing `path` would replace, if someone can have typed into it."""
    if path and path.is_file() and path.suffix.lower() != ".ris":
        for encoding in None, "latin-1":  # An unclear encoding must not hide what they typed.
            with suppress(TableError):
                return open_table(path, ReadOptions(encoding=encoding, expected_columns=expected))
    return None


def text_columns(table: Table, options: Options, *, required: bool = True) -> list[str]:
    """The columns that, joined, are a row's text."""
    given = options.text_column or []
    if not table.has_header and not all(matching_columns(table.columns, [n]) for n in given):
        why = f"names a column, but {table.path} was read as plain texts, which have none."
        options.pass_over("text_column", f"{why} If it is a table, add --format csv.")
        given = []
    columns = find_text_columns(table, given)
    if required and not columns:
        raise missing_column(table, "text", "Name the right one with --text-column.")
    return columns


class ModelInput:
    """The columns of a table that a model reads.

    Parameters
    ----------
    text : str, list of str or None
        The table's text columns, which are joined.
    numeric : dict
        For each group of numbers, the model's name and the table's name of each column. A row has
        all of a group's numbers, or none.
    needs_text : bool
        Whether a row with numbers but no text is unusable.
    blank : list of str
        Columns that the model expects and can do without, and the table lacks.
    """

    def __init__(
        self,
        table: Table,
        text: str | Sequence[str] | None,
        numeric: Mapping[str, Mapping[str, str]],
        *,
        decimal: str | None,
        needs_text: bool,
        blank: Sequence[str] = (),
    ) -> None:
        self.blank = dict.fromkeys(blank, np.nan)
        self.table, self.needs_text = table, needs_text
        self.text = [text] if isinstance(text, str) else list(text or ())
        self.groups = {group: list(columns) for group, columns in numeric.items() if columns}
        self.sources = {name: own for group in numeric.values() for name, own in group.items()}
        self.numbers = NumberReader(table, list(dict.fromkeys(self.sources.values())), decimal)

    def of_all(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        self.numbers.observe(rows)
        return self.of(rows)

    def of(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """The model's columns, and for each row why it cannot be used, or ""."""
        numbers, found = self.numbers.parse(rows)
        problems = found.to_numpy(copy=True)
        frame = numbers[list(self.sources.values())].set_axis(list(self.sources), axis=1)

        def mark(affected: np.ndarray, problem: str) -> None:
            for row in np.flatnonzero(affected):
                problems[row] = problems[row] or problem

        has_input = np.zeros(len(rows), bool)
        for group, names in self.groups.items():
            filled = _filled(frame[names])
            has_any = filled.any(axis=1)
            has_input |= has_any & (not self.needs_text)
            for row in np.flatnonzero(has_any & ~filled.all(axis=1) & (problems == "")):
                empty = self.sources[names[filled[row].argmin()]]
                problems[row] = f"column {empty!r} is empty, unlike other {group} ones"
        for name in self.groups.get("location", ()):
            limit = DEGREE_LIMITS[name]
            mark((frame[name].abs() > limit).to_numpy(), f"{name} is not from -{limit} to {limit}")
        if self.text:
            texts = pd.Series(joined_texts(self.table, rows[self.text]), rows.index, object, "text")
            frame = pd.concat([texts, frame], axis=1)
            has_input |= texts.to_numpy() != ""
        mark(~has_input, self.empty_row)
        return frame.assign(**self.blank), problems

    @property
    def empty_row(self) -> str:
        return "no text" if self.needs_text or not self.groups else "no text or features"

    def training_rows(
        self, rows: pd.DataFrame, required: Mapping[str, Sequence[object]] = {}
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The model's columns, and which rows to keep. A bad value is an error; a blank is skipped.

        `required` holds further values, such as labels, that a row must have.
        """
        frame, problems = self.of_all(rows)
        blanks = {self.empty_row: problems == self.empty_row}
        blanks |= {f"no {name}": pd.isna(np.array(v, object)) for name, v in required.items()}
        keep = np.ones(len(rows), bool)
        for reason, blank in blanks.items():
            if (skipped := np.flatnonzero(blank & keep)).size:
                log.warning(
                    "%s: skipping %s row(s) with %s, first at %s %s.",
                    *(
                        self.table.path,
                        len(skipped),
                        reason,
                        self.table.unit,
                        rows.index[skipped[0]],
                    ),
                )
            keep &= ~blank
        if (bad := np.flatnonzero(keep & (problems != ""))).size:
            raise TableError(
                f"{self.table.path}, {self.table.unit} {rows.index[bad[0]]}: {problems[bad[0]]}. "
                f"Correct or remove the {len(bad)} such row(s)."
            )
        if not keep.any():
            raise TableError(f"{self.table.path} has no usable row. Check the columns chosen.")
        return frame, keep


def _filled(numbers: pd.DataFrame) -> np.ndarray:
    """Which cells hold a number, or a sequence with frames in it."""
    filled = numbers.notna().to_numpy(copy=True)
    for column in np.flatnonzero(numbers.dtypes == "object"):
        filled[:, column] = numbers.iloc[:, column].map(len) > 0
    return filled
