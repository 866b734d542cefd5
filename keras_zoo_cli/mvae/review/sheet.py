"""Writing texts to read into a spreadsheet, and taking in the marks that come back."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_zoo_cli.mvae.documents import Pile
from keras_zoo_cli.mvae.review.marks import NO, SKIP, YES, Mark, MarksFile, text_key
from keras_zoo_cli.mvae.wording import counted
from keras_zoo_core.tables import ReadOptions, Table, TableError, column_key, open_table, read_texts
from keras_zoo_core.tables.categories import read_marks
from keras_zoo_core.tables.cells import cell_text, plain_values
from keras_zoo_core.tables.columns import matching_columns

log = logging.getLogger(__name__)

MARK, TEXT, ROW, ID = "mark", "text", "pile_row", "review_id"
_MISREAD_MARK = f"ï»¿{MARK}"  # the first header of a UTF-8 file that was opened as Windows-1252
_ID = re.compile(r"([0-9a-f]{16})/(\S*)")
_SKIP_WORDS = ("s", "skip", "?")
_LONGEST_CELL = 16_000  # Excel holds 32,767 UTF-16 units, and an emoji takes two.


def sheet_to_read(pile: Pile, rows: np.ndarray, tickets: Sequence[str]) -> pd.DataFrame:
    """The `rows` of the pile's documents, behind an empty column for marks.

    Each row carries an id, because a spreadsheet program may change a text when it saves it.
    """
    texts = pile.documents["text"].iloc[rows]
    ids = [f"{text_key(text)}/{ticket}" for text, ticket in zip(texts, tickets, strict=True)]
    context = pile.other_columns(rows).reset_index(drop=True)
    context = context.loc[:, [column_key(name) not in (MARK, TEXT, ROW, ID) for name in context]]
    first = pd.DataFrame({MARK: None, TEXT: texts.tolist(), ROW: texts.index.tolist()})
    return pd.concat([first, context], axis=1).assign(**{ID: ids}).map(_shortened)


def _shortened(cell: Any) -> Any:
    is_long = isinstance(cell, str) and len(cell) > _LONGEST_CELL
    return f"{cell[:_LONGEST_CELL]}…" if is_long else cell


def take_in(sheets: Sequence[Path], pile: Pile, marks: MarksFile) -> None:
    """Add the sheets' marks to the file: all of them or, after an error, none."""
    with marks.adding() as added:
        for path in sheets:
            found = _read(_open(path), pile, marks)
            if not found:
                raise TableError(
                    f"{path} has no marks. Put y or n in its {MARK!r} column, and save it."
                )
            new = _unseen(found, marks)
            log.info("%s: %s, %s of them new.", path, counted(len(found), "mark"), len(new))
            added += new


def refuse_to_overwrite(path: Path, pile: Pile, marks: MarksFile) -> None:
    """An output must not destroy marks that are nowhere else."""
    try:
        table = _open(path)
    except TableError:
        return  # It is no table, so it holds no marks.
    own_columns = [name for name in table.columns if name not in pile.rows.columns]
    if MARK not in own_columns and ID not in own_columns:
        return
    try:
        unsaved = len(_unseen(_read(table, pile, marks), marks))
    except TableError as error:
        raise TableError(
            f"Writing {path} could destroy the marks in it. Name a new file. ({error})"
        ) from error
    if unsaved:
        raise TableError(
            f"{path} holds {counted(unsaved, 'mark')} saved nowhere else, and would be written "
            f"over. Take the marks in with --marked {path}, and give the output a new name."
        )


def _unseen(found: Sequence[Mark], marks: MarksFile) -> list[Mark]:
    """Reading a sheet a second time must not undo a correction that was made since."""
    before = {(mark.source, mark.ticket, mark.key): mark.mark for mark in marks.history}
    return [
        mark
        for mark in found
        if before.get((mark.source, mark.ticket, mark.key), marks.answer(mark.key)) != mark.mark
    ]


def _open(path: Path) -> Table:
    return open_table(path, ReadOptions(expected_columns=(MARK, ID)))


def _read(table: Table, pile: Pile, marks: MarksFile) -> list[Mark]:
    path, rows = table.path, table.read().rename(columns={_MISREAD_MARK: MARK})
    columns = {name: matching_columns(list(rows), [name]) for name in (MARK, ID, TEXT)}
    if len(columns[MARK]) != 1 or not (columns[ID] or columns[TEXT]):
        raise TableError(
            f"{path} needs one column {MARK!r}, and {ID!r} or {TEXT!r}, as --to-read writes them. "
            f"Its columns are {', '.join(map(repr, table.columns[:12]))}."
        )
    cells = rows[columns[MARK][0]].astype(object)
    is_skipped = cells.map(lambda cell: str(cell).strip().casefold() in _SKIP_WORDS)
    labels = read_marks(table, cells.mask(is_skipped, None))
    ids = plain_values(rows[columns[ID][0]]) if columns[ID] else [None] * len(rows)
    texts = read_texts(table, rows[columns[TEXT][0]]) if columns[TEXT] else [""] * len(rows)
    found: dict[str, tuple[Any, Mark]] = {}
    for place, skipped, label, cell, text in zip(
        rows.index, is_skipped, labels, ids, texts, strict=True
    ):
        if label is None and not skipped:
            continue
        identity = _identify(cell_text(cell), text, pile, marks)
        if identity is None:
            raise TableError(
                f"{path}, {table.unit} {place}: this text is not in {pile.name}. Check that the "
                "pile and --text-column are those that the sheet was made from, or clear this mark."
            )
        mark = Mark(SKIP if skipped else YES if label else NO, path.name, *identity)
        first_place, first = found.setdefault(mark.key, (place, mark))
        if first.mark != mark.mark:
            raise TableError(
                f"{path} marks one text {first.mark} in {table.unit} {first_place} and "
                f"{mark.mark} in {table.unit} {place}. Correct one of them."
            )
    return [mark for _, mark in found.values()]


def _identify(cell: str, text: str, pile: Pile, marks: MarksFile) -> tuple[str, str] | None:
    """A row's ticket and the text that it stands for."""
    written = _ID.fullmatch(cell.strip())
    own_key, ticket = written.groups() if written else ("", "")
    # A CSV has a ' before any text that looks like a formula.
    spellings = {text_key(spelling): spelling for spelling in (text, text.removeprefix("'"))}
    # The text comes first: it is what was read, even if a partial sort has moved the ids.
    for key in (*spellings, own_key):
        if key in pile.row_of:
            known = pile.documents["text"].iloc[pile.row_of[key]]
        elif key in marks.current:
            known = marks.current[key].text
        elif key == own_key and key in spellings:  # It has left the pile since it was offered.
            known = spellings[key]
        else:
            continue
        return ticket if key == own_key else "", known
    return None
