"""Bibliographic records in tagged lines: RIS, PubMed, and Web of Science's plain text."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar

import rispy

from keras_zoo_core.tables.source import Source
from keras_zoo_core.tables.table import Table, TableError, table_of_mappings

# The first of these fields that a record has is its title, or its abstract.
_TEXTS = {
    "title": ("title", "primary_title", "document_title"),
    "abstract": ("abstract", "notes_abstract"),
}


class _PubMedParser(rispy.RisParser):
    START_TAG = "PMID"
    DEFAULT_MAPPING: ClassVar[dict[str, str]] = {
        "PMID": "pmid",
        "TI": "title",
        "AB": "abstract",
        "AU": "authors",
        "JT": "journal",
        "DP": "date",
        "UK": "unknown_tag",
    }

    def parse_line(self, line: str) -> tuple[str | None, str]:
        return (line[:4].strip(), line[5:].strip()) if line[4:5] == "-" else (None, line.strip())


# Each format's parser, and how the first line of a record begins.
_FORMATS = {
    rispy.RisParser: re.compile(r"TY  -"),
    _PubMedParser: re.compile(r"PMID- "),
    rispy.WokParser: re.compile(r"PT [A-Z]\s*$"),
}


def parser_for(source: Source) -> Any:
    """The parser of the file's records, or None if it does not begin with any."""
    for line in source.head[:20]:
        for parser, start in _FORMATS.items():
            if start.match(line):
                return parser
    return None


def open_references(source: Source) -> Table:
    kind = parser_for(source)
    if kind is None:
        raise TableError(
            f"{source.path} does not begin with a RIS, PubMed or Web of Science record. Export "
            "it again, or name its real format with --format."
        )

    def ended_lines() -> Iterator[str]:
        """rispy drops or merges a record that has no end line, so each is given one."""
        for line in source.lines():
            if _FORMATS[kind].match(line.lstrip("\ufeff")):  # Joined files keep their marks.
                yield "ER  -"
            if line.strip():
                yield line.lstrip("\ufeff")
        yield "ER  -"

    # As a list, no field loses a value when its tag is repeated.
    tags = [tag for tag in kind.DEFAULT_MAPPING if tag != kind.START_TAG]
    try:
        records = kind(list_tags=tags, delimiter_tags_mapping={}).parse_lines(ended_lines())
    except (KeyError, AttributeError, TypeError) as error:
        raise TableError(f"{source.path} has a damaged record. Export it again.") from error
    rows = [_flat(record) for record in records]
    return table_of_mappings(source.path, lambda: enumerate(rows, 1), unit="record")


def _flat(record: dict[str, Any]) -> dict[str, str]:
    fields = dict(record)
    fields |= fields.pop("unknown_tag", {})
    row = {}
    for column, names in _TEXTS.items():
        name = next((name for name in names if any(fields.get(name, ()))), column)
        row[column] = " ".join(fields.pop(name, ()))
    others = {str(k): v if isinstance(v, str) else "; ".join(v) for k, v in fields.items()}
    return row | {name: value for name, value in others.items() if name not in row}
