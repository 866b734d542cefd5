"""A search under way: the library's `Review`, kept in step with the file of marks."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from itertools import pairwise
from operator import attrgetter
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pandas as pd

from keras_zoo_cli.mvae import merging
from keras_zoo_cli.mvae.marks import LABELS, NO, YES, ScreeningSettings
from keras_zoo_cli.mvae.options import FinderOptions
from keras_zoo_cli.mvae.pile_marks import PileMarks
from keras_zoo_cli.mvae.search import Search
from keras_zoo_cli.mvae.wording import counted, person

if TYPE_CHECKING:
    from keras_mvae.review.stopping import Stopping

log = logging.getLogger(__name__)

_RECALL_TO_STOP = 0.95


class Save(Protocol):
    def __call__(
        self, row: int, answer: str | None, note: str = "", source: str = "page"
    ) -> None: ...


class Screening(PileMarks):
    """The file is the truth: a mark reaches `review` only after it has reached the disk.

    `recall` is the share of the matches that the stopping test asks for. It is thread-safe.
    """

    def __init__(self, search: Search, options: FinderOptions) -> None:
        from keras_mvae import Review

        self._lock = threading.RLock()
        self._told: dict[int, tuple[str | None, str]] | None = None
        super().__init__(search, options)
        merging.take_in(self)
        self._say_what_is_used()
        self._refuse_idle_options()
        goal = options.goal or self._last_goal()
        # In a search for all matches, --recall says when to stop and leaves the threshold alone.
        target, aim = (options.recall, None) if goal == "find_all" else (None, options.recall)
        self.recall = _RECALL_TO_STOP if target is None else target
        self.search = replace(
            search,
            examples=self._with_absent(search.examples, YES),
            counter_examples=self._with_absent(search.counter_examples, NO),
        )
        self.review = Review(
            self.search.examples,
            self.pile.documents,
            goal,
            counter_examples=self.search.counter_examples,
            background=options.command == "review",
            **options.descriptions,
            **replace(options, recall=aim).for_model,
        )
        self._told = {}
        self.refresh()
        self.review.wait(encoding=False)
        self.stopping()  # It refuses an impossible target.
        if options.offers_texts and search.may_write_marks:
            how = options.preset, options.encoder, options.seed, goal
            settings = ScreeningSettings(version("keras-multimodal-zoo"), *how)
            with self.adding() as added:
                added += [] if self.file.settings[-1:] == [settings] else [settings]

    @property
    def runs(self) -> list[ScreeningSettings]:
        """The settings under which texts were offered, in the order of their first use."""
        return list(dict.fromkeys(self.file.settings))

    def _last_goal(self) -> str:
        """A ticket begins with the goal under which its text was offered."""
        offered = (mark.ticket for mark in reversed(self.lessons.values()) if mark.ticket)
        ticket = next(offered, self.file.settings[-1].goal if self.file.settings else "")
        return "find_all" if ticket.startswith("find_all") else "classify"

    def _refuse_idle_options(self) -> None:
        options = self.options
        if not self.lessons and options.only == "included":
            raise ValueError("--only included needs marks. --only matches keeps the model's.")
        if not self.lessons and not options.offers_texts:
            options.refuse(["goal", "part"], "needs --to-read, or marks.")
            options.refuse(
                ["reviewer"], f"is idle: {self.path} has no marks of {options.reviewer}."
            )

    def _say_what_is_used(self) -> None:
        if count := len(self.lessons) + len(self.absent):
            log.info("Using the %s in %s.", counted(count, "mark"), self.path)
        if self.absent:
            log.warning(
                "%s of them are of texts that are not in %s. They are kept, and serve as examples "
                "and counter-examples.",
                *(f"{len(self.absent):,}", self.pile.name),
            )
        if self.votes:
            names = " and ".join(map(person, self.reviewers))
            log.warning("Without --reviewer, the marks of %s count together.", names)
        if self.conflicts:
            log.warning("They leave %s to settle.", counted(len(self.conflicts), "conflict"))
        for row in self.decisions:  # Rows that were read apart can turn out to be one record.
            for one, other in pairwise(self.history(row)[-2:]):
                is_apart = one.key != other.key and one.ticket != other.ticket
                if is_apart and {one.mark, other.mark} == {YES, NO}:
                    log.warning(
                        "%s has two copies, marked %s and then %s. The later mark stands.",
                        *(self.pile.place(row), one.mark, other.mark),
                    )

    def _with_absent(self, table: pd.DataFrame | None, answer: str) -> pd.DataFrame | None:
        rows = [(m.text, m.doi, m.pmid) for m in self.absent if m.mark == answer]
        absent = pd.DataFrame(rows, columns=["text", "doi", "pmid"])
        return pd.concat([table, absent]) if rows else table

    def refresh(self) -> None:
        with self._lock:
            super().refresh()
            if self._told is None:
                return
            lessons = {row: (mark.mark, mark.ticket) for row, mark in self.lessons.items()}
            if gone := [row for row in self._told if row not in lessons]:
                self.review.unmark(gone)
            if new := [row for row in lessons if self._told.get(row) != lessons[row]]:
                answers, tickets = zip(*map(lessons.__getitem__, new), strict=True)
                self.review.restore(new, [LABELS[answer] for answer in answers], tickets)
            self._told = lessons

    @contextmanager
    def changing(self) -> Iterator[Save]:
        """Yield a way to save marks. Nobody else writes meanwhile. None takes a mark back."""
        with self._lock, self.adding() as added:

            def save(row: int, answer: str | None, note: str = "", source: str = "page") -> None:
                ticket = self.review.tickets([row])[0]
                added.append(self.new_mark(row, answer, source, ticket, note))

            yield save

    def next(self, n: int) -> np.ndarray:
        """The rows to read next: conflicts first, and then what the review offers."""
        with self._lock:
            self.refresh()
            is_open = [row for row in self.conflicts if row not in self.decisions]
            conflicts = [row for row in is_open if self.is_in_part[row]][:n]
            offered = self.review.next(n - len(conflicts), among=self.is_in_part)
            return np.array([*conflicts, *offered], int)

    def stopping(self) -> "Stopping":
        """Where work was shared, each part is tested, and the one furthest behind answers.

        One reader's long run without a match says nothing about another's unread texts.
        """
        part, parts = self.options.part
        if parts > 1:
            return self._test(part, parts)
        ways = {mark.parts for mark in self.lessons.values()} or {1}
        behind = [
            max((self._test(i + 1, n) for i in range(n)), key=attrgetter("p_value"))
            for n in sorted(ways)
        ]
        return min(behind, key=attrgetter("p_value"))

    def _test(self, part: int, parts: int) -> "Stopping":
        test = self.review.stopping(self.recall, self.in_part(part, parts))
        if parts == 1 or (test.can_stop and self.options.part[1] == 1):
            return test
        return replace(test, message=f"In part {part} of {parts}: {test.message}")
