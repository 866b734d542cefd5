"""Exports of RIS, PubMed, Web of Science, EndNote and BibTeX records, also joined in one file."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import rispy.config

from keras_zoo_core.tables.columns import record_names
from keras_zoo_core.tables.records import clean_field
from keras_zoo_core.tables.source import Source
from keras_zoo_core.tables.table import Table, TableError, table_of_mappings

log = logging.getLogger(__name__)

RIS_NAMES: dict[str, str] = rispy.config.TAG_KEY_MAPPING | {
    "BT": "booktitle",
    "ED": "editor",
    "M1": "miscellaneous",
}
_NOTED_COLUMN = re.compile(r"\* (.+?) :: (.*)")  # a line of a note that write_ris made
_PUBMED_NAMES = {
    **{"PMID": "pmid", "TI": "title", "BTI": "booktitle", "AB": "abstract", "DP": "date"},
    **{"OAB": "other_abstract", "FAU": "authors", "AU": "short_authors", "JT": "journal"},
    **{"VI": "volume", "IP": "number", "PG": "pages", "IS": "issn", "LA": "language"},
    **{"AD": "author_address", "MH": "keywords", "OT": "keywords", "PT": "document_type"},
}
_ENDNOTE_NAMES = {
    **{"%0": "entry_type", "%T": "title", "%X": "abstract", "%A": "authors", "%E": "editor"},
    **{"%D": "year", "%8": "date", "%J": "journal", "%B": "secondary_title", "%V": "volume"},
    **{"%N": "number", "%P": "pages", "%R": "doi", "%U": "urls", "%K": "keywords", "%@": "issn"},
    **{"%I": "publisher", "%C": "place_published", "%G": "language", "%Z": "notes"},
    **{"%M": "accession_number", "%+": "author_address", "%~": "name_of_database"},
}


@dataclass(frozen=True, eq=False)
class _Format:
    start: str  # the pattern of the line that every record has once
    tagged: str  # that of a line that begins a field
    names: Mapping[str, str]
    fewest_tags: int = 2


_RIS = _Format(
    r"TY\s\s?[-\u2013]", r"([A-Z][A-Z0-9])(?:\s\s[-\u2013]|\s[-\u2013]\s)(.*)", RIS_NAMES
)
_PUBMED = _Format(r"PMID- ", r"([A-Z][A-Z0-9 ]{3})-(.*)", _PUBMED_NAMES)
_WEB_OF_SCIENCE = _Format(
    r"PT [A-Z]\s*$", r"([A-Z][A-Z0-9])( .*|$)", rispy.config.WOK_TAG_KEY_MAPPING
)
_ENDNOTE = _Format(r"%0 +[A-Z]", r"(%\S)( .*|$)", _ENDNOTE_NAMES)
_BIBTEX = _Format(r"\s*@[A-Za-z]+\s*\{[^{}]*[,=]", r".*=", {}, fewest_tags=1)
_FORMATS = (_RIS, _PUBMED, _WEB_OF_SCIENCE, _ENDNOTE, _BIBTEX)
_START = re.compile("|".join(f"({kind.start})" for kind in _FORMATS))
_END = re.compile(r"(ER(\s+[-\u2013])?|EF|FN (Clarivate|Thomson|ISI).*|VR 1\.0|<\d+\.? ?>)$")
_SECTION = re.compile(r"\s*[A-Z][A-Z ,&/]{3,}: ")
_LONGEST_ASIDE = 10  # lines between two records, such as the name of the database

# Made for reading, these do not say where each field ends.
_UNREADABLE = {
    "Ovid's own format": (r"(?m)^<\d+\.? ?>\s*$", "RIS"),
    "PubMed's plain text": (r"(?ms)\A\s*1[.:] .*\bPMID: \d.*^2[.:] ", 'the format "PubMed"'),
    "Scopus's plain text": (r"\A\s*Scopus\s+EXPORT DATE", "RIS or CSV"),
}


@dataclass
class _Record:
    kind: _Format
    line: int
    has_start: bool
    lines: list[str] = field(default_factory=list)


def looks_like_references(source: Source) -> bool:
    """Raises TableError for an export that cannot be read."""
    head = source.head[:500]
    for kind in {_started(line) for line in head}:
        # One line alone could be a text, such as "TY - see you".
        if kind and sum(bool(re.match(kind.tagged, line)) for line in head) >= kind.fewest_tags:
            return True
    for name, (signature, instead) in _UNREADABLE.items():
        if re.search(signature, "".join(head)):
            raise TableError(
                f"{source.path} is in {name}, whose fields cannot be told apart. Export the "
                f"records again as {instead}. --format lines takes each line as a text."
            )
    return False


def open_references(source: Source) -> Table:
    if not looks_like_references(source):
        raise TableError(
            f"{source.path} does not begin with a RIS, PubMed, Web of Science, EndNote or BibTeX "
            "record. Export it again, or name its real format with --format."
        )
    rows: list[dict[str, str]] = []
    for record in _records(source):
        if record.kind is _BIBTEX:
            from keras_zoo_core.tables.bibtex import bibtex_records  # slow to import

            rows += map(_row, bibtex_records(source.path, "\n".join(record.lines), record.line))
        else:
            rows.append(_row(_fields(record)))
    return table_of_mappings(source.path, lambda: enumerate(rows, 1), unit="record")


def _records(source: Source) -> list[_Record]:
    """Each record's lines. BibTeX entries in a row stay together, as they may share macros."""
    records: list[_Record] = []
    current, previous = None, ""
    asides: dict[int, list[int]] = {}  # the lines outside any record, by the record before them
    for number, line in enumerate(re.split(r"\r*\n|\r", "".join(source.lines())), 1):
        line = line.lstrip("\ufeff").rstrip()  # Joined files keep their byte order marks.
        kind = _started(line)
        may_have_ended = not current or (not previous and current.kind in (_ENDNOTE, _BIBTEX))
        if current and kind is current.kind and (kind is _BIBTEX or not current.has_start):
            current.has_start = True
        elif _END.match(line) or (not line and current and current.kind is _PUBMED):
            current = None
        elif kind or (may_have_ended and re.match(_RIS.tagged, line)):
            records.append(current := _Record(kind or _RIS, number, has_start=bool(kind)))
        elif not current and line.strip("0123456789."):  # Some programs number their records.
            asides.setdefault(len(records), []).append(number)
        if current:
            current.lines.append(line)
        previous = line
    for numbers in asides.values():
        if len(numbers) > _LONGEST_ASIDE:
            raise TableError(
                f"{source.path}, lines {numbers[0]} to {numbers[-1]} belong to no record. Remove "
                "them or, if they are an export in another format, give that as a file of its own."
            )
    if asides:
        first = min(asides.values())[0]
        log.warning(
            "%s: skipping what stands between records, first at line %s.", source.path, first
        )
    return records


def _started(line: str) -> _Format | None:
    start = _START.match(line)
    return _FORMATS[start.lastindex - 1] if start and start.lastindex else None


def _fields(record: _Record) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {}
    values: list[str] = []
    name, pattern = "", re.compile(record.kind.tagged)
    for line in filter(None, record.lines):
        if tagged := pattern.match(line):
            tag, value = tagged[1].strip(), tagged[2].strip()
            name = record.kind.names.get(tag, tag)
            values = fields.setdefault(name, [])
            values.append(value)
            continue
        is_next_item = record.kind is _WEB_OF_SCIENCE and re.search("authors|full_name|_ref", name)
        if values and line[0].isspace() and not is_next_item and not _SECTION.match(line):
            values[-1] += f" {line.strip()}"
        else:
            values.append(line.strip())
    for note in fields.pop("notes", []):
        noted = _NOTED_COLUMN.match(note)
        fields.setdefault(noted[1] if noted else "notes", []).append(noted[2] if noted else note)
    return fields


def _row(fields: Mapping[str, list[str]]) -> dict[str, str]:
    """A record's main fields under their usual names, and then the others."""
    joined = {
        name: ("; " if is_list(name) else "\n").join(filter(None, values))
        for name, values in fields.items()
        if any(values)
    }
    if "title" not in record_names(list(joined)).values() and "booktitle" in joined:
        joined["title"] = joined.pop("booktitle")
    main = {field: joined.pop(name) for name, field in record_names(list(joined)).items()}
    links = f"{joined.get('LID')}\n{joined.get('AID')}"  # PubMed's identifiers of an article
    is_from_pubmed = re.search("PubMed|NLM", joined.get("database_provider", ""))
    implied = {
        "year": clean_field("year", joined.get("date", "")),
        "doi": next(iter(re.findall(r"(\S+) \[doi\]", links)), ""),
        "pmid": joined.get("accession_number", "") if is_from_pubmed else "",
    }
    main |= {name: value for name, value in implied.items() if value and name not in main}
    return {"title": "", "abstract": ""} | main | joined


def is_list(name: str) -> bool:
    """Whether a field's values are joined by semicolons, and not by line breaks."""
    return bool(re.search("author(?!_address)|editor|keyword", name))
