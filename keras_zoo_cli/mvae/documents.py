"""Reading the tables of keras-mvae."""

import logging
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from keras_zoo_cli.arguments import refuse_options
from keras_zoo_cli.inputs import ModelInput, text_columns
from keras_zoo_cli.mvae.review.marks import text_key
from keras_zoo_core.tables import Table, TableError, find_column, read_labels
from keras_zoo_core.tables.categories import NEGATIVE, POSITIVE, label_is
from keras_zoo_core.tables.cells import cell_text, plain_values
from keras_zoo_core.tables.columns import matching_columns, named_columns, require_column

log = logging.getLogger(__name__)

LOCATION = ("latitude", "longitude")
# Not "sentiment" or "class": a negative review can well be an example.
_EXAMPLE_LABELS = ("label", "labels", "mark", "your_mark")


@dataclass(frozen=True)
class Pile:
    name: str
    unit: str  # what the index of `rows` counts: lines, rows or records
    rows: pd.DataFrame  # as the file has them
    problems: np.ndarray  # why each of `rows` cannot be scored, or ""
    documents: pd.DataFrame  # what the model reads, of the rows that have no problem
    text_columns: Sequence[str]

    @cached_property
    def keys(self) -> list[str]:
        return list(map(text_key, self.documents["text"]))

    @cached_property
    def row_of(self) -> dict[str, int]:
        """The first of the `documents` with each key."""
        return {key: row for row, key in reversed(list(enumerate(self.keys)))}

    @cached_property
    def usable(self) -> np.ndarray:
        """Where each of the `documents` stands among the `rows`."""
        return np.flatnonzero(self.problems == "")

    def paragraphs(self, document: int) -> str:
        """The text for a reader, who needs to see where a title ends and its abstract begins."""
        if len(self.text_columns) == 1:
            return self.documents["text"].iloc[document]
        cells = plain_values(self.rows.iloc[self.usable[document]][list(self.text_columns)])
        return "\n\n".join(filter(None, (cell_text(cell).strip() for cell in cells)))

    def other_columns(self, documents: np.ndarray) -> pd.DataFrame:
        return self.rows.iloc[self.usable[documents]].drop(columns=list(self.text_columns))


def model_input(
    table: Table, arguments: Namespace, numeric: Sequence[str], *, location: bool | None
) -> ModelInput:
    """`location` says whether the model uses one; None leaves that to the table."""
    groups = {f"numeric {name}": {name: own} for name, own in named_columns(table, numeric).items()}
    if location is False:
        names = [f"{role}_column" for role in LOCATION]
        refuse_options(arguments, names, "has no effect, because this model uses no location.")
    else:
        groups["location"] = _location_columns(table, arguments)
        if groups["location"] and location is None:
            log.info("%s: using the location too; --no-location leaves it out.", table.path)
        elif location and not groups["location"]:
            log.warning("%s has no latitude and longitude; scoring it without.", table.path)
    return ModelInput(
        table,
        text_columns(table, arguments),
        groups,
        decimal=arguments.decimal,
        needs_text=True,
        blank=LOCATION if location and not groups["location"] else (),
    )


def _location_columns(table: Table, arguments: Namespace) -> dict[str, str]:
    given = {role: getattr(arguments, f"{role}_column") for role in LOCATION}
    found = {role: find_column(table, role, name) for role, name in given.items()}
    if all(found.values()) or any(given.values()):
        return {role: require_column(table, role, name) for role, name in given.items()}
    return {}


def interest_labels(table: Table, rows: pd.DataFrame, arguments: Namespace) -> list[bool | None]:
    """Whether each row is of interest, or None where it has no label."""
    column = rows[require_column(table, "label", arguments.label_column)]
    truth = _yes_or_no(table, column, arguments) or []
    if not {True, False} <= set(truth):
        raise _unclear(table, column, "must mark some rows, not all, as of interest")
    return truth


def example_labels(table: Table, rows: pd.DataFrame, arguments: Namespace) -> list[bool | None]:
    """True for an example, False for a counter-example, and None for a row that is neither."""
    is_asked = arguments.label_column is not None or arguments.interest_label is not None
    names = matching_columns(table.columns, _EXAMPLE_LABELS)
    if not names and not is_asked:
        return [True] * len(rows)
    if arguments.label_column or len(names) != 1:
        names = [require_column(table, "label", arguments.label_column)]
    column = rows[names[0]]
    truth = _yes_or_no(table, column, arguments)
    if truth is None:
        if is_asked or any(label_is(column, "no")) or any(label_is(column, "0")):
            raise _unclear(table, column, "does not say which rows are examples")
        if column.nunique() > 1:
            log.warning(
                "%s: taking every row as an example, whatever its %r. With --interest-label, the "
                "rows with other labels become counter-examples.",
                *(table.path, column.name),
            )
        return [True] * len(rows)
    if True not in truth and arguments.interest_label is None:
        # Someone has added a few rows marked no to a list that needed no labels before.
        truth = [label is None for label in truth]
    if True not in truth and (arguments.describe is None or arguments.interest_label is not None):
        raise _unclear(table, column, "marks no row as an example")
    return truth


def _yes_or_no(table: Table, column: pd.Series, arguments: Namespace) -> list[bool | None] | None:
    """Whether each row is of interest; None if the labels alone do not tell."""
    if arguments.interest_label is not None:
        return label_is(column, arguments.interest_label)
    try:
        labels = read_labels(table, column, decimal=arguments.decimal)
    except TableError:
        return None
    meanings = {POSITIVE: True, NEGATIVE: False, None: None}
    return [meanings[label] for label in labels] if set(labels) <= meanings.keys() else None


def _unclear(table: Table, column: pd.Series, fault: str) -> TableError:
    seen = ", ".join(repr(label[:30]) for label in np.unique(column.dropna().map(str))[:8])
    return TableError(
        f"{table.path}, column {column.name!r} {fault}. Its labels are {seen}. Name the right one "
        "with --interest-label."
    )
