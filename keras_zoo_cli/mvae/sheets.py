"""Tables in which people type marks: writing them, and reading what comes back."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd

from keras_zoo_cli.mvae import migrations
from keras_zoo_cli.mvae.documents import identity
from keras_zoo_cli.mvae.marks import NO, SKIP, YES, Mark
from keras_zoo_cli.mvae.pile_marks import PileMarks
from keras_zoo_cli.mvae.wording import person
from keras_zoo_core.tables import ReadOptions, Table, TableError, column_key, open_table
from keras_zoo_core.tables.categories import read_marks
from keras_zoo_core.tables.cells import cell_text, joined_texts, plain_values
from keras_zoo_core.tables.columns import listed, matching_columns

MARK, YOUR_MARK, NOTE, TEXT, ROW, ID = (
    "mark",
    "your_mark",
    "your_note",
    "text",
    "pile_row",
    "review_id",
)
TELLING_COLUMNS = MARK, YOUR_MARK, ID
_MISREAD_MARK = f"ï»¿{MARK}"  # the first header of a UTF-8 file that was opened as Windows-1252
_SKIP_WORDS = ("s", "skip", "?")
_LONGEST_CELL = 16_000  # Excel holds 32,767 UTF-16 units, and an emoji takes two.


class ReviewId(NamedTuple):
    """What each row carries, because a spreadsheet program may change a text when it saves it."""

    key: str = ""
    ticket: str = ""
    question: str = ""
    reviewer: str = ""
    shared_by: str = ""  # into how many parts the work is shared
    written: str = ""  # the `stamp` of the mark that we put into the row

    @property
    def parts(self) -> int:
        return int(self.shared_by) if self.shared_by.isdecimal() else 1

    def __str__(self) -> str:
        return "/".join(quote(part, safe=":") for part in self).rstrip("/")

    @classmethod
    def parse(cls, cell: str) -> Self:
        is_id = re.fullmatch(r"[0-9a-f]{16}(/[^/\s]*){1,5}", cell.strip())
        return cls(*map(unquote, cell.strip().split("/"))) if is_id else cls()


def stamp(answer: str | None, note: str = "") -> str:
    return hashlib.sha256(f"{answer} {column_key(note)}".encode()).hexdigest()[:6] if answer else ""


def _review_id(marks: PileMarks, row: int, ticket: str, shown: Mark | None = None) -> str:
    written = stamp(shown.mark, shown.note) if shown else ""
    question, parts = marks.search.question.id, marks.options.part[1]
    return str(
        ReviewId(marks.pile.keys[row], ticket, question, marks.author(row), str(parts), written)
    )


def _vote_columns(marks: PileMarks, rows: Sequence[int]) -> dict[str, list[str | None]]:
    columns: dict[str, list[str | None]] = {}
    for name in marks.reviewers:
        votes = [marks.votes.get(row, {}).get(name) for row in rows]
        columns[f"mark_of_{person(name)}"] = [vote.mark if vote else None for vote in votes]
        columns[f"note_of_{person(name)}"] = [vote.note if vote else None for vote in votes]
    return columns


def mark_columns(marks: PileMarks) -> dict[str, np.ndarray]:
    """The marks' columns of the ranked table. Each mark is on the row that it was given to."""
    own = {marks.row_of(mark): mark for mark in marks.decisions.values()}
    rows = range(len(marks.pile.rows))
    columns = {
        YOUR_MARK: [own[row].mark if row in own else None for row in rows],
        NOTE: [own[row].note or None if row in own else None for row in rows],
        **_vote_columns(marks, rows),
        ID: [_review_id(marks, row, "", own.get(row)) for row in rows],
    }
    return {name: np.array(cells, object) for name, cells in columns.items()}


def sheet_to_read(marks: PileMarks, rows: Sequence[int], tickets: Sequence[str]) -> pd.DataFrame:
    """The `rows` of the pile, behind empty columns for marks and notes."""
    pile = marks.pile
    texts = pile.documents["text"].iloc[rows]
    votes = _vote_columns(marks, rows) if marks.votes.keys() & set(rows) else {}
    first = {MARK: None, NOTE: None, **votes, TEXT: texts.tolist(), ROW: texts.index.tolist()}
    context = pile.rows.iloc[rows].drop(columns=list(pile.text_columns)).reset_index(drop=True)
    context = context.loc[:, [column_key(name) not in (*first, YOUR_MARK, ID) for name in context]]
    ids = [_review_id(marks, row, ticket) for row, ticket in zip(rows, tickets, strict=True)]
    return pd.concat([pd.DataFrame(first), context], axis=1).assign(**{ID: ids}).map(_shortened)


def _shortened(cell: object) -> object:
    if isinstance(cell, str) and len(cell) > _LONGEST_CELL:
        return f"{cell[:_LONGEST_CELL]}…"
    return cell


class TypedRow(NamedTuple):
    """A row of a table that has a mark in it."""

    place: str
    answer: str
    note: str
    id: ReviewId
    identity: tuple[str, str, str]  # text, DOI and PubMed id
    is_as_written: bool


def open_sheet(path: Path) -> Table:
    return open_table(path, ReadOptions(expected_columns=TELLING_COLUMNS))


def own_columns(columns: Sequence[str], marks: PileMarks, *names: str) -> list[str]:
    """Those with one of the `names`. Of several, the pile's own are not meant."""
    found = matching_columns(columns, [*names, *(f"model_{name}" for name in names)])
    return [name for name in found if name not in marks.pile.rows] if len(found) > 1 else found


def typed_rows(table: Table, marks: PileMarks) -> Iterator[TypedRow]:
    rows = table.read().rename(columns={_MISREAD_MARK: MARK})
    columns, text_columns = list(rows), list(marks.pile.text_columns)
    if not set(text_columns) <= set(columns):
        text_columns = matching_columns(columns, [TEXT])[:1]
    marked, with_ids = own_columns(columns, marks, MARK, YOUR_MARK), own_columns(columns, marks, ID)
    if len(marked) != 1 or not (with_ids or text_columns):
        raise TableError(
            f"{table.path} needs one column {MARK!r}, and {ID!r} or {TEXT!r}, as --to-read writes "
            f"them. Its columns are {listed(table.columns)}."
        )

    def cells(names: list[str]) -> list[str]:
        return (
            [cell_text(c).strip() for c in plain_values(rows[names[0]])]
            if names
            else [""] * len(rows)
        )

    is_skipped = np.array([cell.casefold() in _SKIP_WORDS for cell in cells(marked)])
    labels = read_marks(table, rows[marked[0]].astype(object).mask(is_skipped, None))
    notes, ids = (
        cells(own_columns(columns, marks, NOTE)),
        list(map(ReviewId.parse, cells(with_ids))),
    )
    if marked[0].endswith(YOUR_MARK) and not any(one.key for one in ids):
        ids = [ReviewId(written=stamp(answer)) for answer in migrations.marks_written(rows)]
    texts = joined_texts(table, rows[text_columns]) if text_columns else cells([])
    identifiers = identity(table, rows).reindex(columns=["doi", "pmid"], fill_value="").to_numpy()
    for row, position in enumerate(rows.index):
        place = f"{table.path}, {table.unit} {position}"
        if is_skipped[row] or labels[row] is not None:
            answer = SKIP if is_skipped[row] else YES if labels[row] else NO
            is_as_written = ids[row].written == stamp(answer, notes[row])
            who = texts[row], identifiers[row, 0], identifiers[row, 1]
            yield TypedRow(place, answer, notes[row], ids[row], who, is_as_written)
        elif notes[row]:
            raise TableError(f"{place} has a note but no mark. Put y, n or skip beside it.")
