"""Reading the tables of keras-mvae."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from keras_zoo_cli.inputs import ModelInput, text_columns
from keras_zoo_cli.mvae.options import FinderOptions
from keras_zoo_core.tables import (
    Table,
    TableError,
    find_column,
    read_labels,
    record_fields,
    screening_labels,
)
from keras_zoo_core.tables.categories import NEGATIVE, POSITIVE, label_is
from keras_zoo_core.tables.columns import matching_columns, named_columns, require_column

log = logging.getLogger(__name__)

LOCATION = ("latitude", "longitude")
# Not "sentiment" or "class": a negative review can well be an example.
_EXAMPLE_LABELS = ("label", "labels", "mark")


def identity(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """The columns by which the library tells one record from another."""
    return record_fields(table, rows).filter(["title", "doi", "pmid"])


def model_input(
    table: Table, options: FinderOptions, numeric: Sequence[str], *, location: bool | None
) -> ModelInput:
    """`location` says whether the model uses one; None leaves that to the table."""
    groups = {f"numeric {name}": {name: own} for name, own in named_columns(table, numeric).items()}
    if location is False:
        names = [f"{role}_column" for role in LOCATION]
        options.refuse(names, "has no effect, because this model uses no location.")
    else:
        groups["location"] = _location_columns(table, options)
        if groups["location"] and location is None:
            log.info("%s: using the location too; --no-location leaves it out.", table.path)
        elif location and not groups["location"]:
            log.warning("%s has no latitude and longitude; scoring it without.", table.path)
    return ModelInput(
        table,
        text_columns(table, options),
        groups,
        decimal=options.decimal,
        needs_text=True,
        blank=LOCATION if location and not groups["location"] else (),
    )


def _location_columns(table: Table, options: FinderOptions) -> dict[str, str]:
    given = {"latitude": options.latitude_column, "longitude": options.longitude_column}
    found = {role: find_column(table, role, name) for role, name in given.items()}
    if all(found.values()) or any(given.values()):
        return {role: require_column(table, role, name) for role, name in given.items()}
    return {}


def interest_labels(table: Table, rows: pd.DataFrame, options: FinderOptions) -> list[bool | None]:
    """Whether each row is of interest, or None where it has no label."""
    column = rows[require_column(table, "label", options.label_column)]
    truth = _yes_or_no(table, column, options) or []
    if not {True, False} <= set(truth):
        raise _unclear(table, column, "must mark some rows, not all, as of interest")
    return truth


def example_labels(table: Table, rows: pd.DataFrame, options: FinderOptions) -> list[bool | None]:
    """True for an example, False for a counter-example, and None for a row that is neither."""
    is_asked = options.label_column is not None or options.interest_label is not None
    names = matching_columns(table.columns, _EXAMPLE_LABELS)
    screened = None if is_asked else screening_labels(table, rows)
    if screened and (True in screened or not names):
        return screened
    if not names and not is_asked:
        return [True] * len(rows)
    if options.label_column or len(names) != 1:
        names = [require_column(table, "label", options.label_column)]
    column = rows[names[0]]
    truth = _yes_or_no(table, column, options)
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
    if True not in truth and options.interest_label is None:
        # Someone has added a few rows marked no to a list that needed no labels before.
        truth = [label is None for label in truth]
    if True not in truth and (not options.describe or options.interest_label is not None):
        raise _unclear(table, column, "marks no row as an example")
    return truth


def _yes_or_no(table: Table, column: pd.Series, options: FinderOptions) -> list[bool | None] | None:
    """Whether each row is of interest; None if the labels alone do not tell."""
    if options.interest_label is not None:
        return label_is(column, options.interest_label)
    meanings: dict[object, bool | None] = {POSITIVE: True, NEGATIVE: False, None: None}
    with suppress(TableError):
        labels = read_labels(table, column, decimal=options.decimal)
        if set(labels) <= meanings.keys():
            return [meanings[label] for label in labels]
    for name in column.name, "decision":  # a screening's own codes, or include and exclude
        if truth := screening_labels(replace(table, columns=[name]), column.to_frame(name)):
            return truth
    return None


def _unclear(table: Table, column: pd.Series, fault: str) -> TableError:
    seen = ", ".join(repr(label[:30]) for label in np.unique(column.dropna().map(str))[:8])
    return TableError(
        f"{table.path}, column {column.name!r} {fault}. Its labels are {seen}. Name the right one "
        "with --interest-label."
    )
