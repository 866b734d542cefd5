"""Writing rows as RIS records, for reference managers and screening tools."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

import pandas as pd
import rispy.config

from keras_zoo_core.tables.categories import MARKS
from keras_zoo_core.tables.cells import cell_text, encodable, plain_values
from keras_zoo_core.tables.columns import OTHER_NAMES, column_key
from keras_zoo_core.tables.records import clean_field, standard_names
from keras_zoo_core.tables.references import RIS_NAMES, is_list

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
_INITIALS_LAST = re.compile(r"^([^,]*[a-z][^,]*) ((?:[A-Z][.-]*){1,3})$")  # RIS wants "Ito, K."


def write_ris(stream: BinaryIO, chunks: Iterable[pd.DataFrame]) -> None:
    """The columns that RIS has no tag for share one note, which our reader turns back into them."""
    stream.write("\ufeff".encode())  # EndNote takes a file without it for the system's encoding.
    for chunk in chunks:
        names = list(standard_names(list(chunk.columns)).values())
        for cells in zip(*(plain_values(column) for _, column in chunk.items()), strict=True):
            row = {
                n: text for n, c in zip(names, cells, strict=True) if (text := cell_text(c).strip())
            }
            stream.write(encodable("\r\n".join([*_lines(row), "ER  - ", "", ""])).encode())


def _lines(row: dict[str, str]) -> Iterator[str]:
    """Each value is put on one line, so that no part of it can pass for a tag."""
    values = [(tag, " ".join(text.split())) for tag, text in _tagged(row)]
    yield from (f"{tag}  - {text}" for tag, text in values if tag and text)
    if others := [text for tag, text in values if not tag]:
        yield "N1  - " + "\r\n".join(others)


def _tagged(row: dict[str, str]) -> Iterator[tuple[str, str]]:
    yield "TY", _reference_type(row)
    row.pop("type_of_reference", None)
    if "/" in row.get("year", ""):
        row.setdefault("date", row["year"])
    texts = [name for name in row if column_key(name) in ("text", *OTHER_NAMES["text"])]
    if texts and "abstract" not in row:
        row["abstract"] = row.pop(texts[0])
    marked = [name for name in ("your_mark", "asreview_label") if _decision(row, name) is not None]
    if marked:
        yield "N1", "ASReview_relevant" if _decision(row, marked[0]) else "ASReview_irrelevant"
        earlier = {f"earlier_{name}": row[name] for name in marked[1:]}
        row = {name: text for name, text in row.items() if name not in marked} | earlier
    for name, text in row.items():
        key = column_key(name)
        tag = _TAGS.get(key)
        if tag is None:
            yield "", f"* {name} :: {text}"
        elif is_list(key):
            is_by_commas = tag == "AU" and ";" not in text
            items = _AFTER_INITIALS.split(text) if is_by_commas else text.split(";")
            if tag == "AU":
                items = [_INITIALS_LAST.sub(r"\1, \2", item.strip()) for item in items]
            yield from ((tag, item) for item in items)
        elif tag in _REPEATABLE:
            if marked:  # An earlier decision would contradict this one.
                text = re.sub(r"(<p>)?ASReview_(relevant|irrelevant|not_seen)(</p>)?", "", text)
            yield from ((tag, line.strip()) for line in text.splitlines())
        else:
            yield tag, clean_field(key, text) or text


def _decision(row: Mapping[str, str], name: str) -> bool | None:
    return None if row.get(name) == "-1" else MARKS.get(row.get(name, "").lower())


def _reference_type(row: Mapping[str, str]) -> str:
    if row.get("type_of_reference") in rispy.config.TYPE_OF_REFERENCE_MAPPING:
        return row["type_of_reference"]
    said = [text.lower() for name, text in row.items() if column_key(name) in _TYPE_COLUMNS]
    known = (kind for text in said for kind, words in _TYPES.items() if re.search(words, text))
    return next(known, "JOUR" if "journal" in row else "GEN")
