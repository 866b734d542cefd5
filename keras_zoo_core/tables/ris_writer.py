"""Writing rows as RIS records, for reference managers and screening tools."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

import pandas as pd
import rispy.config

from keras_zoo_core.tables.categories import MARKS
from keras_zoo_core.tables.cells import cell_text, encodable, plain_values
from keras_zoo_core.tables.columns import OTHER_NAMES, RECORD_FIELDS, column_key
from keras_zoo_core.tables.records import ASREVIEW_NOTES, clean_field, standard_names
from keras_zoo_core.tables.references import NOTED_COLUMN, RIS_NAMES, is_list

# What other formats and databases call the fields that RIS has a tag for.
_OTHER_FIELDS = {
    "T2": ("journal",),
    "IS": ("issue",),
    "SP": ("pages", "page_start", "beginning_page"),
    "EP": ("page_end", "ending_page"),
    "SN": ("isbn",),
    "KW": ("author_keywords", "index_keywords", "keywords_plus", "manual_tags"),
    "UR": ("url", "link"),
    "AD": ("affiliations",),
    "N1": ("note",),
}
_TAGS = {name: tag for tag, name in RIS_NAMES.items() if tag not in ("TY", "ER", "UK")}
_TAGS |= {name: tag for tag, names in _OTHER_FIELDS.items() for name in names}
_REPEATABLE = ("N1", "UR", "AD", "SN", "L1", "L2", "L4")
_TYPE_COLUMNS = ("entry_type", "item_type", "document_type", "publication_type")
_TYPES = {
    "CHAP": "chapter|section|incollection|inbook",
    "CONF": "conference|proceedings|^c$",
    "BOOK": "book|^b$",
    "THES": "thesis|dissertation",
    "RPRT": "^(tech)?report",
    "JOUR": "article|^j$",
}
# Scopus and PubMed have lists such as "Ito K., Sousa P.", where a comma follows initials.
_AFTER_INITIALS = re.compile(r"(?:(?<=[A-Z]\.)|(?<= [A-Z])|(?<= [A-Z]{2})), (?!Jr)")


def write_ris(stream: BinaryIO, chunks: Iterable[pd.DataFrame]) -> None:
    """A column that RIS has no tag for becomes a note, which our reader turns back into it."""
    stream.write("\ufeff".encode())  # EndNote takes a file without it for the system's encoding.
    for chunk in chunks:
        names = list(standard_names(list(chunk.columns)).values())
        for cells in zip(*(plain_values(column) for _, column in chunk.items()), strict=True):
            row = {n: text for n, c in zip(names, cells, strict=True) if (text := cell_text(c))}
            # Each value is one line, so that none can pass for a tag.
            lines = [f"{tag}  - {' '.join(text.split())}\r\n" for tag, text in _tagged(row) if text]
            stream.write(encodable(f"{''.join(lines)}ER  - \r\n\r\n").encode())


def _tagged(row: dict[str, str]) -> Iterator[tuple[str, str]]:
    yield "TY", _reference_type(row)
    row.pop("type_of_reference", None)
    texts = [name for name in row if column_key(name) in ("text", *OTHER_NAMES["text"])]
    if texts and "abstract" not in row:
        row["abstract"] = row.pop(texts[0])
    marked = [name for name in ("your_mark", "asreview_label") if _decision(row, name) is not None]
    if marked:
        yield "N1", ASREVIEW_NOTES[bool(_decision(row, marked[0]))]
        del row[marked[0]]
    for name, text in row.items():
        key = column_key(name)
        tag = _TAGS.get(key)
        if tag is None:
            yield "N1", f"{name}{NOTED_COLUMN}{text}"
        elif is_list(key):
            is_by_commas = tag == "AU" and ";" not in text
            items = _AFTER_INITIALS.split(text) if is_by_commas else text.split(";")
            yield from ((tag, item.strip()) for item in items)
        elif tag in _REPEATABLE:
            if marked:  # An earlier decision would contradict this one.
                text = re.sub(r"(<p>)?ASReview_(relevant|irrelevant|not_seen)(</p>)?", "", text)
            yield from ((tag, line.strip()) for line in text.splitlines())
        else:
            yield tag, clean_field(key, text) if key in RECORD_FIELDS else text


def _decision(row: Mapping[str, str], name: str) -> bool | None:
    return None if row.get(name) == "-1" else MARKS.get(row.get(name, "").lower())


def _reference_type(row: Mapping[str, str]) -> str:
    if row.get("type_of_reference") in rispy.config.TYPE_OF_REFERENCE_MAPPING:
        return row["type_of_reference"]
    said = [text.lower() for name, text in row.items() if column_key(name) in _TYPE_COLUMNS]
    known = (kind for text in said for kind, words in _TYPES.items() if re.search(words, text))
    return next(known, "JOUR" if "journal" in row else "GEN")
