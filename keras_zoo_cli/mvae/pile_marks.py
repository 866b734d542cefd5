"""The marks that stand for each record of a pile, as one reviewer or all together see them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Self

import numpy as np

from keras_zoo_cli.mvae.marks import NO, SKIP, YES, Entry, Mark, MarksFile
from keras_zoo_cli.mvae.options import SETTLED, FinderOptions
from keras_zoo_cli.mvae.question import RecordedQuestion
from keras_zoo_cli.mvae.search import Search

Record = int | str  # the row that stands for it, or the key of one that is not in the pile
Votes = dict[str, Mark]  # each reviewer's last mark of a record; "" is someone without a name


@dataclass(frozen=True)
class Agreement:
    """Of the records that `both` marked yes or no, how many they `agreed` on before settling."""

    first: str
    second: str
    both: int
    agreed: int
    kappa: float | None  # Cohen's; None where both gave every record the same one answer

    @classmethod
    def of(cls, first: str, second: str, is_yes: np.ndarray) -> Self:
        agreed, (one, other) = int((is_yes[:, 0] == is_yes[:, 1]).sum()), is_yes.mean(axis=0)
        chance = float(one * other + (1 - one) * (1 - other))
        kappa = (agreed / len(is_yes) - chance) / (1 - chance) if chance < 1 else None
        return cls(first, second, len(is_yes), agreed, kappa)


class PileMarks:
    """With a reviewer's name, only their marks; without one, what everybody's come to.

    The attributes are replaced whole when the file changes, so threads may read them.

    Attributes
    ----------
    decisions : dict
        For each record's row, the mark or skip that stands, oldest first.
    votes : dict
        For each record that a named reviewer has marked, each one's mark. Empty with a name.
    conflicts : list
        The records with a yes against a no, which nobody has settled.
    absent : list
        The marks that stand for texts which are not in the pile.
    lessons : dict
        What the model is told: the decisions, a skip for each conflict, and the marks of those who
        read the other parts of shared work.
    lines : dict
        Everybody's lines for each record, oldest first.
    """

    def __init__(self, search: Search, options: FinderOptions) -> None:
        self.search, self.pile, self.options = search, search.pile, options
        self.file, self.path = MarksFile(search.marks_path), search.marks_path
        self.is_in_part = self.in_part(*options.part)
        self._found: dict[str, int | None] = {}
        self._history_counted: tuple[list[Mark], int] = ([], -1)
        if search.may_write_marks and self.file.history:
            with self.adding():  # Marks that name no question are now bound to this one.
                pass
        self.refresh()

    def refresh(self) -> None:
        """Take in what has been written since, also by other processes."""
        self.file.refresh()
        history, (counted, length) = self.file.history, self._history_counted
        if history is not counted or len(history) != length:
            self.require_same_question(self.path, (mark.question for mark in history))
            self._count()
            self._history_counted = history, len(history)

    @contextmanager
    def adding(self) -> Iterator[list[Entry]]:
        """As `MarksFile.adding`, with the question on record and the attributes up to date."""
        with self.file.adding() as added:
            question, recorded = self.search.question, self.file.questions
            asked = {mark.question for mark in self.file.history}
            others = self.require_same_question(self.path, asked)
            if not any("" in one.same_as for one in recorded):
                others |= asked & {""}
            if others or question.id not in [one.id for one in recorded]:
                added.append(question.recorded(same_as=others))
            self.refresh()
            yield added
        self.refresh()

    def require_same_question(
        self, path: Path, asked: Iterable[str], recorded: Iterable[RecordedQuestion] = ()
    ) -> set[str]:
        """Check the questions' ids in a file. Returns those that only --same-question let pass."""
        recorded = [*self.file.questions, *recorded]
        others = self.search.question.others_among(set(asked), recorded)
        if others and not self.options.same_question:
            shown = [f": {one}" for one in recorded if others & {one.id, *one.same_as}]
            way_out = "name a new file with --marks" if path == self.path else "leave that file out"
            raise ValueError(
                f"The marks in {path} answer another question{''.join(shown[:1])}. For a new "
                f"search, {way_out}. If you are still looking for the same, add --same-question."
            )
        return others

    def record(self, row: int) -> int:
        return int(self.pile.records[row])

    def row_of(self, mark: Mark) -> int | None:
        return self.pile.row_of.get(mark.key, self._found.get(mark.key))

    def records_of(self, marks: list[Mark]) -> list[Record]:
        known = self.pile.row_of, self._found
        if new := {m.key: m for m in marks if m.key not in known[0] and m.key not in known[1]}:
            self._found.update(zip(new, self.pile.find(list(new.values())), strict=True))
        return [m.key if (row := self.row_of(m)) is None else self.record(row) for m in marks]

    def _count(self) -> None:
        by_record: dict[Record, list[Mark]] = {}
        for record, mark in zip(self.records_of(self.file.history), self.file.history, strict=True):
            by_record[record] = [*by_record.pop(record, []), mark]
        decisions, all_votes, conflicts, absent, lessons = {}, {}, [], [], {}
        for record, lines in by_record.items():
            votes = latest(lines)
            is_own = isinstance(record, str) or self.is_in_part[record]
            if (name := self.options.reviewer) and is_own:
                votes = {name: votes[name]} if name in votes else {}
            if not votes:
                continue
            mark, is_conflict = _outcome(votes)
            if isinstance(record, str):
                absent.append(mark)
                continue
            # A correction in the ranked table has no ticket, and leaves a text where it was read.
            tickets = (line.ticket for line in lines if line.reviewer in votes and line.ticket)
            lessons[record] = mark if mark.ticket else replace(mark, ticket=next(tickets, ""))
            if is_conflict:
                conflicts.append(record)
            if not name and any(votes):
                all_votes[record] = {who: vote for who, vote in votes.items() if who != SETTLED}
            own = votes.get(name or SETTLED) if name or is_conflict else mark
            if own:
                decisions[record] = own
        self.decisions, self.votes, self.conflicts = decisions, all_votes, conflicts
        self.absent, self.lessons, self.lines = absent, lessons, by_record

    @property
    def reviewers(self) -> list[str]:
        """The names among the `votes`."""
        return sorted({name for votes in self.votes.values() for name in votes})

    def answer(self, row: int) -> str | None:
        return mark.mark if (mark := self.decisions.get(self.record(row))) else None

    def author(self, row: int) -> str:
        """In whose name a mark is saved. One who sees the reviewers' marks settles them."""
        return self.options.reviewer or (SETTLED if self.record(row) in self.votes else "")

    def history(self, row: int) -> list[Mark]:
        """The lines for a row's record that bear its `author`'s name, oldest first."""
        return [m for m in self.lines.get(self.record(row), []) if m.reviewer == self.author(row)]

    def new_mark(self, row: int, answer: str | None, source: str, ticket: str, note: str) -> Mark:
        return Mark(
            *(answer, source, ticket, *self.pile.identities[row]),
            note=note,
            reviewer=self.author(row),
            parts=self.options.part[1],
            question=self.search.question.id,
        )

    @cached_property
    def _lots(self) -> np.ndarray:
        """A number for each row's record, which is the same on every machine and in any order."""
        own = np.array([int(key[:8], 16) for key in self.pile.keys])
        least = own.copy()
        np.minimum.at(least, self.pile.records, own)
        return least[self.pile.records]

    def in_part(self, part: int, parts: int) -> np.ndarray:
        """Which rows belong to one part of shared work."""
        return self._lots % parts == part - 1 if parts > 1 else np.ones(len(self.pile.rows), bool)

    def agreements(self) -> list[Agreement]:
        """One for each two reviewers who have answered for the same records."""
        pairs: dict[tuple[str, str], list[tuple[bool, bool]]] = {}
        for votes in self.votes.values():
            names = sorted(name for name, vote in votes.items() if vote.mark != SKIP)
            for one, other in combinations(names, 2):
                said = votes[one].mark == YES, votes[other].mark == YES
                pairs.setdefault((one, other), []).append(said)
        return [Agreement.of(*names, np.array(pairs[names])) for names in sorted(pairs)]


def latest(lines: list[Mark]) -> Votes:
    last = {mark.reviewer: mark for mark in lines}
    return {name: mark for name, mark in last.items() if mark.mark is not None}


def _outcome(votes: Mapping[str, Mark]) -> tuple[Mark, bool]:
    """The mark that stands, and whether it is a skip in place of a conflict."""
    answers = [vote for vote in votes.values() if vote.mark != SKIP]
    if votes.get(SETTLED) in answers:
        return votes[SETTLED], False
    if {vote.mark for vote in answers} == {YES, NO}:
        return replace(answers[0], mark=SKIP), True
    return (answers or list(votes.values()))[0], False
