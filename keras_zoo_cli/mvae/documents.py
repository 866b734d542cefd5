"""Reading the tables of keras-mvae."""

import logging
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from keras_zoo_cli.inputs import ModelInput, open_input
from keras_zoo_core.tables import Table, TableError, find_column, read_labels
from keras_zoo_core.tables.categories import NEGATIVE, POSITIVE, label_is
from keras_zoo_core.tables.columns import named_columns, require_column

log = logging.getLogger(__name__)

LOCATION = ("latitude", "longitude")
_BARE_TEXTS = (["text"], ["file", "text"])


def open_documents(
    path: Path, arguments: Namespace, numeric: Sequence[str], *, location: bool | None
) -> ModelInput:
    """`location` says whether the model uses one; None leaves that to the table."""
    table = open_input(path, arguments)
    # --text-column may be meant for the other file; a list of texts has nothing to choose from.
    is_bare = table.columns in _BARE_TEXTS and table.delimiter is None
    text = "text" if is_bare else require_column(table, "text", arguments.text_column)
    groups = {f"numeric {name}": {name: own} for name, own in named_columns(table, numeric).items()}
    if location is not False:
        groups["location"] = _location_columns(table, arguments)
        if groups["location"] and location is None:
            log.info("%s: using the location too; --no-location leaves it out.", path)
        elif location and not groups["location"]:
            log.warning("%s has no latitude and longitude; scoring it without.", path)
    return ModelInput(
        table,
        text,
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
    if arguments.interest_label is not None:
        truth = label_is(column, arguments.interest_label)
    else:
        labels = read_labels(table, column, decimal=arguments.decimal)
        is_binary = set(labels) <= {POSITIVE, NEGATIVE, None}
        truth = [None if label is None else is_binary and label == POSITIVE for label in labels]
    if not {True, False} <= set(truth):
        seen = ", ".join(repr(label[:30]) for label in np.unique(column.dropna().map(str))[:8])
        raise TableError(
            f"{table.path}, column {column.name!r} must mark some rows, not all, as of interest. "
            f"Its labels are {seen}. Name the right one with --interest-label."
        )
    return truth
