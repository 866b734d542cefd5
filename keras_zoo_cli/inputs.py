"""From a user's table to what a model is given, and which rows cannot be."""

import argparse
import logging
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd

from keras_zoo_core.tables import (
    NumberReader,
    ReadOptions,
    Table,
    TableError,
    open_table,
    read_texts,
)

log = logging.getLogger(__name__)

_RANGES = {"latitude": (-90, 90), "longitude": (-180, 180)}


def open_input(path: Path, arguments: argparse.Namespace) -> Table:
    given = vars(arguments)
    named = [value for name, value in given.items() if name.endswith("_column") and value]
    options = {
        field.name: given[field.name] for field in fields(ReadOptions) if field.name in given
    }
    return open_table(path, ReadOptions(**options, expected_columns=tuple(named)))


class ModelInput:
    """The columns of a table that a model reads.

    Parameters
    ----------
    text : str or None
        The table's text column.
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
        text: str | None,
        numeric: Mapping[str, Mapping[str, str]],
        *,
        decimal: str | None,
        needs_text: bool,
        blank: Sequence[str] = (),
    ) -> None:
        self.blank = dict.fromkeys(blank, np.nan)
        self.table, self.text, self.needs_text = table, text, needs_text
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
            problems[affected & (problems == "")] = problem

        has_input = np.zeros(len(rows), bool)
        for group, names in self.groups.items():
            filled = np.array([_filled(frame[name]) for name in names])
            has_input |= filled.any(axis=0) & (not self.needs_text)
            for name, lacking in zip(names, ~filled & filled.any(axis=0), strict=True):
                mark(lacking, f"column {self.sources[name]!r} is empty, unlike other {group} ones")
        for name in self.groups.get("location", ()):
            low, high = _RANGES[name]
            mark(
                ((frame[name] < low) | (frame[name] > high)).to_numpy(),
                f"{name} is not from {low} to {high}",
            )
        if self.text is not None:
            texts = pd.Series(read_texts(self.table, rows[self.text]), rows.index, object, "text")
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


def _filled(column: pd.Series) -> np.ndarray:
    return (column.map(len) > 0 if column.dtype == object else column.notna()).to_numpy()
