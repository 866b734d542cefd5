"""What a table of bibliographic records says, whichever program exported it."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

import pandas as pd
import rispy.config

from keras_zoo_core.tables.categories import MARKS, read_marks
from keras_zoo_core.tables.cells import NO_ABSTRACT, cell_text, plain_values
from keras_zoo_core.tables.columns import RECORD_FIELDS, matching_columns, record_names
from keras_zoo_core.tables.table import Table, TableError

_ASREVIEW_LABEL = re.compile(r"ASReview_(relevant|irrelevant)")
_RAYYAN_VOTE = re.compile(r'=> ?"(Included|Excluded|Maybe)"')
_EXCLUSION = re.compile(r"(?i)\s*(exclude|irrelevant)")
# The columns that hold decisions, the likeliest to be the latest first.
_DECISIONS = (
    *("your_mark", "asreview_label", "notes", "included", "include", "label_included"),
    *("included_label", "final_included", "included_final", "included_flag"),
)
_MAY_BE_DECISIONS = ("decision", "mark", "label", "labels")
_UNDECIDED = dict.fromkeys(["skip", "maybe", "unsure", "undecided"])
_IDENTIFIERS = {"doi": r"10\.\d+/\S+", "pmid": r"\b[1-9]\d*", "year": r"\d{4}"}


def standard_names(columns: Sequence[str]) -> dict[str, str]:
    """Each column's name in a record: its own, unless it is a main field or a tag."""
    is_web_of_science = {"PT", "TI"} <= set(columns)
    tags = rispy.config.WOK_TAG_KEY_MAPPING if is_web_of_science else {}
    names = [tags.get(column, column) for column in columns]
    main = record_names(names)
    return {column: main.get(name, name) for column, name in zip(columns, names, strict=True)}


def record_fields(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """Those of title, abstract, authors, year, journal, doi and pmid that the table has."""
    fields = {
        field: [clean_field(field, cell_text(cell)) for cell in plain_values(rows[column])]
        for column, field in standard_names(table.columns).items()
        if field in RECORD_FIELDS
    }
    return pd.DataFrame(fields, rows.index, dtype=object)


def clean_field(field: str, text: str) -> str:
    """A DOI without its address, a year without its month, and "" for a placeholder."""
    if field in _IDENTIFIERS:
        found = re.search(_IDENTIFIERS[field], unquote(text))
        return found[0] if found else ""
    return "" if text == NO_ABSTRACT else text.replace("\0", "").strip()


def screening_labels(table: Table, rows: pd.DataFrame) -> list[bool | None] | None:
    """Whether each row was included, or None if the table holds no screening decisions."""
    found, votes = [], []
    for name in (*_DECISIONS, *_MAY_BE_DECISIONS):
        unseen = {"-1": None, "-1.0": None} if name in _DECISIONS else {}  # ASReview's code
        for column in matching_columns(table.columns, [name]):
            cells = list(map(cell_text, plain_values(rows[column])))
            if name == "notes":
                found.append([_agreed(_ASREVIEW_LABEL.findall(cell)) for cell in cells])
                votes.append([_agreed(_RAYYAN_VOTE.findall(cell)) for cell in cells])
                continue
            try:
                found.append(read_marks(table, rows[column], MARKS | _UNDECIDED | unseen))
            except TableError:
                if name in _DECISIONS or any(map(_EXCLUSION.match, cells)):
                    raise
    labels = [
        next((label for label in row if label is not None), None)
        for row in zip(*found, *votes, strict=True)
    ]
    return labels if any(label is not None for label in labels) else None


def _agreed(words: Sequence[str]) -> bool | None:
    decisions = {MARKS.get(word.lower()) for word in words}
    return decisions.pop() if len(decisions) == 1 else None
