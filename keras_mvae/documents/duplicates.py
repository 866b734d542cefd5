"""Duplicates: rows that are certainly one record, and so share a mark."""

import html
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd

from keras_mvae.documents.reading import Documents, Texts, optional_cells, read_documents
from keras_zoo_core.words import clean

# Only tags of markup: "List<String>" and "List<Integer>" are different texts.
_TAG = r"""</?(?:jats:)?(?:{})(?: [\w:-]+=["'][^<>]*)? ?/?>"""
_INLINE_TAG = re.compile(_TAG.format("i|b|u|em|strong|italic|bold|sub|sup|inf|scp?|span"))
_BLOCK_TAG = re.compile(_TAG.format("p|br|div|h[1-6]|sec|title"))
_DOI = re.compile(r"(10\.\d{4,9}/\S*[^\s.,;])")
_PMID = re.compile(r"(?:pmid:? ?)?0*([1-9]\d{0,8})(?:\.0)?")


class Identifiers(NamedTuple):
    doi: str
    pmid: str


_NONE = Identifiers("", "")


def _plain(text: str) -> str:
    """Without case, spacing and markup."""
    text = text.casefold()
    if "<" in text or "&" in text:
        text = clean(_BLOCK_TAG.sub(" ", _INLINE_TAG.sub("", html.unescape(text)))) or text
    return text


def _identifiers(doi: str, pmid: str) -> Identifiers:
    """In one spelling. A cell such as "n/a" holds none."""
    if not (doi or pmid):
        return _NONE
    found = _DOI.search(unquote(doi).lower()), _PMID.fullmatch(pmid.lower())
    return Identifiers(*(match[1] if match else "" for match in found))


def _rows_sharing(keys: Sequence[str]) -> list[list[int]]:
    """The sets of rows with one key, in an order that does not depend on that of the rows."""
    rows = defaultdict(list)
    series = pd.Series(keys, dtype=object)
    for row in np.flatnonzero(series.duplicated(keep=False) & (series != "")).tolist():
        rows[keys[row]].append(row)
    return [rows[key] for key in sorted(rows)]


class _Union:
    """Rows joined into records, none of which has two DOIs or two PubMed ids."""

    def __init__(self, identifiers: list[Identifiers]) -> None:
        self._identifiers, self._parent = list(identifiers), list(range(len(identifiers)))

    def of(self, row: int) -> int:
        while self._parent[row] != row:
            row = self._parent[row]
        return row

    def join(self, rows: Sequence[int]) -> None:
        """Where identifiers disagree, a row without any could be either record, and joins none."""
        records = sorted({self.of(row) for row in rows})
        kinds = zip(*(self._identifiers[record] for record in records), strict=True)
        known = [set(values) - {""} for values in kinds]
        agree = all(len(values) <= 1 for values in known)
        together = Identifiers(*(max(values, default="") for values in known))
        first: dict[Identifiers, int] = {}
        for record in records:
            own = self._identifiers[record] = together if agree else self._identifiers[record]
            self._parent[record] = first.setdefault(own, record)


def record_numbers(*parts: Documents) -> np.ndarray:
    """For each row of `parts` end to end, a number that it shares with its duplicates."""

    def cells(column: str) -> list[str]:
        return [cell for part in parts for cell in optional_cells(part, column)]

    texts = [_plain(text) for part in parts for text in part.texts]
    rows_given = zip(texts, cells("doi"), cells("pmid"), strict=True)
    known = [_identifiers(doi, pmid) if text else _NONE for text, doi, pmid in rows_given]
    union = _Union(known)
    for keys in [one.doi for one in known], [one.pmid for one in known], texts:
        for rows in _rows_sharing(keys):
            union.join(rows)
    titles = [_plain(title).rstrip(".") for title in cells("title")]
    for rows in _rows_sharing(titles):
        if len({union.of(row) for row in rows if texts[row].rstrip(".") != titles[row]}) <= 1:
            union.join(rows)
    return np.fromiter(map(union.of, range(len(texts))), np.int64, len(texts))


def standing_rows(texts: Sequence[str], numbers: np.ndarray) -> np.ndarray:
    """For each row, the one that stands for its record: that with the fullest text."""
    numbers, first = pd.factorize(numbers)[0], np.unique(numbers, return_index=True)[1]
    standing = np.sort(first)
    shared = np.flatnonzero(np.bincount(numbers, minlength=1)[numbers] > 1).tolist()
    for row in sorted(shared, key=lambda row: (len(_plain(texts[row])), texts[row], -row)):
        standing[numbers[row]] = row
    return standing[numbers]


def duplicate_of(documents: Texts) -> np.ndarray:
    """For each row, the row that stands for its record, or -1 if it is that row.

    Rows are one record if they have the same text but for case, spacing and markup, or the same
    `doi` or `pmid`. A `title` without an abstract joins the one full record that has it. Rows with
    different identifiers are never one record.

    >>> duplicate_of(["Exit code 0", "exit  <b>code</b> 0", "Exit code 137"])
    array([ 1, -1, -1])
    """
    read = read_documents(documents, "documents", {})
    standing = standing_rows(read.texts, record_numbers(read))
    return np.where(standing == np.arange(len(standing)), -1, standing)
