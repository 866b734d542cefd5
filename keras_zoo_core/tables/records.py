"""What a table of bibliographic records says, whichever program exported it."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

import pandas as pd
import rispy.config

from keras_zoo_core.tables.categories import MARKS, read_marks
from keras_zoo_core.tables.cells import NO_ABSTRACT, cell_text, plain_values
from keras_zoo_core.tables.columns import matching_columns, record_names
from keras_zoo_core.tables.table import Table, TableError

ASREVIEW_NOTES = {True: "ASReview_relevant", False: "ASReview_irrelevant"}
_RAYYAN_VOTES = re.compile(r"RAYYAN-INCLUSION: \{[^}]*\}")
_DECISIONS = (
    *("your_mark", "asreview_label", "included", "include", "label_included", "included_label"),
    *("final_included", "included_final", "included_flag"),
)
_MAY_BE_DECISIONS = ("decision", "mark", "label", "labels")
_UNDECIDED = dict.fromkeys(["skip", "maybe", "unsure", "undecided"])
_IDENTIFIERS = {"doi": r"10\.\d+/\S+", "pmid": r"[1-9]\d*", "year": r"\d{4}"}


def standard_names(columns: Sequence[str]) -> dict[str, str]:
    """Each column's name in a record: its own, unless it is a main field or a tag."""
    is_web_of_science = {"PT", "TI"} <= set(columns)
    tags = rispy.config.WOK_TAG_KEY_MAPPING if is_web_of_science else {}
    return {column: tags.get(column, column) for column in columns} | record_names(columns)


def record_fields(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """Those of title, abstract, authors, year, journal, doi and pmid that the table has."""
    fields = {
        field: [clean_field(field, cell_text(cell)) for cell in plain_values(rows[column])]
        for column, field in record_names(table.columns).items()
    }
    return pd.DataFrame(fields, rows.index, dtype=object)


def clean_field(field: str, text: str) -> str:
    """A DOI without its address, a year without its month, and "" for a placeholder."""
    if field in _IDENTIFIERS:
        found = re.search(_IDENTIFIERS[field], unquote(text))
        return found[0] if found else ""
    return "" if text == NO_ABSTRACT else text.strip()


def screening_labels(table: Table, rows: pd.DataFrame) -> list[bool | None] | None:
    """Whether each row was included, or None if the table holds no screening decisions.

    Where a row has several, ours comes first, and a column comes before a note.
    """
    found = []
    for name in (*_DECISIONS, *_MAY_BE_DECISIONS):
        unseen = {"-1": None, "-1.0": None} if name in _DECISIONS else {}  # ASReview's code
        for column in matching_columns(table.columns, [name]):
            try:
                found.append(read_marks(table, rows[column], MARKS | _UNDECIDED | unseen))
            except TableError:
                if name in _DECISIONS:
                    raise
    for column in matching_columns(table.columns, ["notes"]):
        found.append([_noted_decision(cell_text(cell)) for cell in plain_values(rows[column])])
    labels = [
        next((label for label in row if label is not None), None)
        for row in zip(*found, strict=True)
    ]
    return labels if any(label is not None for label in labels) else None


def _noted_decision(notes: str) -> bool | None:
    votes: set[bool | None] = {label for label, note in ASREVIEW_NOTES.items() if note in notes}
    if not votes and (rayyan := _RAYYAN_VOTES.search(notes)):
        votes = {MARKS.get(vote.lower()) for vote in re.findall(r'=> ?"(\w+)"', rayyan[0])}
    return votes.pop() if len(votes) == 1 else None
