"""Taking in marks from sheets and other machines, so that none is lost or overruled."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from keras_zoo_cli.inputs import open_earlier_output
from keras_zoo_cli.mvae import migrations, sheets
from keras_zoo_cli.mvae.marks import NO, SKIP, YES, Mark, MarksFile, holds_marks, record_key
from keras_zoo_cli.mvae.pile_marks import PileMarks, Record, latest
from keras_zoo_cli.mvae.sheets import TypedRow
from keras_zoo_cli.mvae.wording import counted, excerpt, indented_list
from keras_zoo_core.tables import TableError

log = logging.getLogger(__name__)


class Incoming(NamedTuple):
    """A mark that the file lacks. It `corrects` the one that stands if its author had seen that."""

    mark: Mark
    record: Record
    place: str
    corrects: bool


def take_in(marks: PileMarks) -> None:
    """Add the marks of --marked, all or none. Refuse outputs that hold marks of their own."""
    if marks.options.marked:
        with marks.adding() as added:
            incoming: list[Incoming] = []
            for path in marks.options.marked:
                if holds_marks(path):
                    other = MarksFile(path)
                    incoming += _from_marks_file(other, marks)
                    added += [one for one in other.settings if one not in marks.file.settings]
                else:
                    incoming += _read_sheet(path, marks)
            added += _reconciled(incoming, marks)
    for path in filter(None, marks.options.tables_written):
        _refuse_to_overwrite(path, marks)


def _read_sheet(path: Path, marks: PileMarks) -> Iterator[Incoming]:
    if not (rows := list(sheets.typed_rows(sheets.open_sheet(path), marks))):
        raise TableError(f"{path} has no marks. Put y or n in its 'mark' column, and save it.")
    log.info("%s has %s.", path, counted(len(rows), "mark"))
    return _from_sheet(path, rows, marks)


def _refuse_to_overwrite(path: Path, marks: PileMarks) -> None:
    if not (table := open_earlier_output(path, sheets.TELLING_COLUMNS)):
        return
    ours = sheets.own_columns(table.columns, marks, *sheets.TELLING_COLUMNS)
    if set(ours) <= set(marks.pile.rows):
        return
    try:
        rows = [row for row in sheets.typed_rows(table, marks) if not row.is_as_written]
        unsaved = sum(not _is_saved(one, marks) for one in _from_sheet(path, rows, marks))
    except ValueError as error:
        raise TableError(
            f"Writing {path} could destroy the marks in it. Name a new file. ({error})"
        ) from error
    if unsaved:
        raise TableError(
            f"{path} holds {counted(unsaved, 'mark')} saved nowhere else, and would be written "
            f"over. Take the marks in with --marked {path}, and give the output a new name."
        )


def _standing(record: Record, reviewer: str, marks: PileMarks) -> Mark | None:
    return latest(marks.lines.get(record, [])).get(reviewer)


def _is_saved(one: Incoming, marks: PileMarks) -> bool:
    return _says_all(_standing(one.record, one.mark.reviewer, marks), one.mark)


def _says_all(saved: Mark | None, mark: Mark) -> bool:
    """Whether `mark` adds nothing. A CSV has a ' before any note that looks like a formula."""
    return bool(saved and saved.mark == mark.mark and mark.note.removeprefix("'") in saved.note)


def _reconciled(incoming: list[Incoming], marks: PileMarks) -> list[Mark]:
    """The lines to add. A yes against a no is an error, unless it is a correction."""
    added, conflicts, corrected = [], [], 0
    said: dict[tuple[Record, str], Incoming] = {}
    for one in sorted(incoming, key=lambda one: not one.corrects):
        mark, whose = one.mark, (one.record, one.mark.reviewer)
        rival = said.get(whose)
        earlier = rival.mark if rival else _standing(*whose, marks)
        if _says_all(earlier, mark):
            continue
        if earlier and one.corrects and not rival:
            corrected += 1
        elif earlier and {earlier.mark, mark.mark} == {YES, NO}:
            conflicts.append(
                f"{earlier.mark} in {rival.place if rival else earlier.source} and {mark.mark} in "
                f"{one.place}: “{excerpt(' '.join(mark.text.split()), 60)}”"
            )
            continue
        elif earlier:  # An answer outranks a skip, and both notes are kept.
            notes = earlier.note
            if mark.note not in notes:
                notes = "; ".join(filter(None, [notes, mark.note]))
            mark = replace(earlier if mark.mark in (SKIP, None) else mark, note=notes)
        if mark != earlier:
            added.append(mark)
            said[whose] = one._replace(mark=mark)
    if conflicts:
        shown = indented_list(conflicts)
        raise TableError(
            f"The marks disagree on {counted(len(conflicts), 'text')}, so none was taken in:"
            f"{shown}\nCorrect each wrong mark where it was made, and hand that file back too. Two "
            "people's marks are kept apart with --reviewer NAME."
        )
    log.info(
        "Took in %s, with %s.", counted(len(added), "new mark"), counted(corrected, "correction")
    )
    return added


def _from_marks_file(other: MarksFile, marks: PileMarks) -> Iterator[Incoming]:
    """Each reviewer's last line for a record. Lines without a name take that of --reviewer."""
    marks.require_same_question(other.path, {m.question for m in other.history}, other.questions)
    name, question = marks.options.reviewer or "", marks.search.question.id
    theirs: dict[tuple[Record, str], list[Mark]] = {}
    for record, mark in zip(marks.records_of(other.history), other.history, strict=True):
        named = replace(mark, reviewer=mark.reviewer or name, question=question)
        theirs.setdefault((record, named.reviewer), []).append(named)
    for (record, reviewer), lines in theirs.items():
        now = _standing(record, reviewer, marks)
        if lines[-1] not in marks.lines.get(record, []):
            yield Incoming(lines[-1], record, str(other.path), corrects=now in lines)


def _from_sheet(path: Path, rows: Sequence[TypedRow], marks: PileMarks) -> Iterator[Incoming]:
    """Reading a sheet a second time must not undo a correction that was made since."""
    marks.require_same_question(path, {row.id.question for row in rows} - {""})
    source = Path(os.path.relpath(path.resolve(), marks.path.resolve().parent)).as_posix()
    rows = [row for row in rows if row.id.key or not row.is_as_written]
    found = [_as_mark(row, source, marks) for row in rows]
    for row, mark, record in zip(rows, found, marks.records_of(found), strict=True):
        lines = marks.lines.get(record, [])
        if isinstance(record, str) and not lines and row.id.key not in _keys(mark):
            raise TableError(
                f"{row.place}: this text is not in {marks.pile.name}. Check that the pile and "
                "--text-column are those that the sheet was made from, or clear this mark."
            )
        if row.is_as_written and lines:
            continue
        now = _standing(record, mark.reviewer, marks)
        own = (m for m in reversed(lines) if (m.reviewer, m.ticket) == (mark.reviewer, mark.ticket))
        before = next((line for line in own if migrations.has_source(line, source)), None)
        if now and row.id.written == sheets.stamp(now.mark, now.note):
            yield Incoming(mark, record, row.place, corrects=True)
        elif not _says_all(before, mark):
            yield Incoming(
                mark, record, row.place, bool(before and now and before.mark == now.mark)
            )


def _keys(mark: Mark) -> tuple[str, str]:
    return mark.key, record_key(mark.text)


def _as_mark(row: TypedRow, source: str, marks: PileMarks) -> Mark:
    name = marks.options.reviewer or ""
    if name and row.id.reviewer not in ("", name):
        raise TableError(f"{row.place} is for {row.id.reviewer}, not {name}. Leave --reviewer out.")
    mark = Mark(
        *(row.answer, source, row.id.ticket, *_identity(row, marks)),
        note=row.note,
        reviewer=row.id.reviewer or name,
        parts=row.id.parts,
        question=marks.search.question.id,
    )
    return mark if row.id.key in _keys(mark) else replace(mark, ticket="")


def _identity(row: TypedRow, marks: PileMarks) -> tuple[str, str, str]:
    """The text comes before the id: it is what was read, even if a partial sort has moved ids."""
    pile, (text, doi, pmid) = marks.pile, row.identity
    spellings = {record_key(one): one for one in (text, text.removeprefix("'"))}
    keys = [record_key(one, doi, pmid) for one in spellings.values()]
    if (own := pile.row_of.get(row.id.key)) is not None and pile.keys[own] == row.id.key:
        keys[:0] = [row.id.key] * (record_key(pile.identities[own][0]) in spellings)
    for key in (*keys, *(spellings if row.id.key else ()), row.id.key):
        if key in pile.shared_texts and pile.keys[pile.row_of[key]] != key:
            raise TableError(f"{row.place}: several records have this text. Add a column 'doi'.")
        if key in pile.row_of:
            return pile.identities[pile.row_of[key]]
        if lines := marks.lines.get(key):
            return lines[-1].text, lines[-1].doi, lines[-1].pmid
    unquoted = text.removeprefix("'"), doi, pmid
    return (
        unquoted if row.id.key in (record_key(*unquoted), record_key(unquoted[0])) else row.identity
    )
