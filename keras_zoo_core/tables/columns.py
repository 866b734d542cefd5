"""Finding a column whatever its case, spacing or usual other name."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from keras_zoo_core.tables.table import Table, TableError

log = logging.getLogger(__name__)

# What databases and reference managers call a record's main fields, the surest name first.
RECORD_FIELDS: dict[str, tuple[str, ...]] = {
    "title": ("ti", "article_title", "document_title", "primary_title"),
    "abstract": ("ab", "abstract_note", "notes_abstract", "other_abstract"),
    "authors": ("author", "author_names", "first_authors", "short_authors"),
    "year": ("publication_year",),
    "journal": (
        *("source_title", "publication_title", "publication_name", "journal_book"),
        *("journaltitle", "secondary_title", "alternate_title3", "journal_name", "booktitle"),
    ),
    "doi": (),
    "pmid": ("pubmed_id", "medline_pmid"),
}
OTHER_NAMES = {
    "text": (
        *("texts", "texto", "review", "review_text", "sentence", "utterance", "transcript"),
        *("content", "body", "message", "comment", "tweet", "headline"),
    ),
    "label": ("labels", "sentiment", "polarity", "class"),
    "speaker": ("speakers", "speaker_id"),
    "latitude": ("lat",),
    "longitude": ("lon", "lng", "long"),
    "path": ("file", "filename", "file_name"),
    **RECORD_FIELDS,
}
FEATURE_PREFIXES = ("acoustic_", "visual_", "verbal_")
# Not "title" or "author", which often begin a line above the header.
_SUREST = ("text", "abstract", "label", "speaker", "latitude", "longitude", "path")


@lru_cache(4096)
def column_key(name: str) -> str:
    """What is left of a name without case, spacing and punctuation."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "_", folded).strip("_")


def familiarity(cell: str, expected: Sequence[str]) -> int:
    """How sure it is that a cell is a column's name, from 0 to 2."""
    key = column_key(cell)
    if key in _SUREST or (key and key in map(column_key, expected)):
        return 2
    # The underscore tells a feature from "Visual effects were dull".
    is_feature = cell.strip().casefold().startswith(FEATURE_PREFIXES)
    return int(is_feature or key in OTHER_NAMES["text"] or key in OTHER_NAMES["abstract"])


def distinct_names(header: Sequence[str]) -> list[str]:
    """Name the unnamed columns, and number the repeated ones."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = cell if cell.strip() else f"column_{number}"
        while name in names:
            name = f"{name} (column {number})"
        names[name] = None
    return list(names)


def matching_columns(columns: Sequence[str], names: Sequence[str]) -> list[str]:
    keys = set(map(column_key, names))
    return [c for c in columns if column_key(re.sub(r" \(column \d+\)$", "", c)) in keys]


def find_column(table: Table, role: str, given: str | None = None) -> str | None:
    """The column named `given`, which must exist, or else the one that plays `role`, if any."""
    if given in table.columns:
        return given
    matches = matching_columns(table.columns, [given or role])
    if not matches and given:  # A tag and its field's name are the same: AB is the abstract.
        for field in ("title", "abstract"):
            if column_key(given) in (field, *OTHER_NAMES[field]):
                matches = _bibliographic(table, field)
    elif not matches:
        matches = matching_columns(table.columns, OTHER_NAMES.get(role, ()))
        if len(matches) == 1:
            log.warning("%s: using column %r as the %s.", table.path, matches[0], role)
    if len(matches) > 1:
        raise TableError(
            f"{table.path} has several columns that could be the {role}: {listed(matches)}. "
            f"Name one with --{role}-column{', or repeat it to join them' * (role == 'text')}."
        )
    if given and not matches:
        raise missing_column(table, given, f"Name one of them with --{role}-column.")
    return matches[0] if matches else None


def find_text_columns(table: Table, given: Sequence[str] = ()) -> list[str]:
    """The columns named, or else the text column, or else a record's title and abstract."""
    if given:
        return list(dict.fromkeys(require_column(table, "text", name) for name in given))
    abstract = _bibliographic(table, "abstract")
    if not abstract or matching_columns(table.columns, ["text"]):
        return [column] if (column := find_column(table, "text")) else []
    columns = _bibliographic(table, "title") + abstract
    log.warning("%s: using %s as the text.", table.path, " and ".join(map(repr, columns)))
    return columns


def _bibliographic(table: Table, field: str) -> list[str]:
    return [column for column, name in record_names(table.columns).items() if name == field]


def record_names(columns: Sequence[str]) -> dict[str, str]:
    """The columns that hold a record's main fields, and the field that each holds."""
    by_key = {column_key(column): column for column in reversed(columns)}
    return {
        by_key[keys[0]]: field
        for field, others in RECORD_FIELDS.items()
        if (keys := [key for key in (field, *others) if key in by_key])
    }


def require_column(table: Table, role: str, given: str | None = None) -> str:
    column = find_column(table, role, given)
    if column is None:
        raise missing_column(table, role, f"Name the right one with --{role}-column.")
    return column


def named_columns(table: Table, names: Sequence[str]) -> dict[str, str]:
    """Map each of `names`, such as a model's inputs, to the table's spelling of it."""
    by_key: dict[str, list[str]] = {}
    for column in table.columns:
        by_key.setdefault(column_key(column), []).append(column)
    found = {}
    for name in names:
        matches = by_key.get(column_key(name), [])
        if name not in matches and len(matches) != 1:
            raise missing_column(table, name, "Add it, or rename a column to exactly that.")
        found[name] = name if name in matches else matches[0]
    return found


def missing_column(table: Table, name: str, remedy: str) -> TableError:
    return TableError(
        f"{table.path} has no column {name!r}. Its columns are: {listed(table.columns)}. {remedy} "
        "If those are not column names, use --header-row, --delimiter or --format lines."
    )


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return ", ".join(repr(name[:40]) for name in names[:12]) + more
