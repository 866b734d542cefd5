"""What a reader has said about the rows of a pile, and how each row came before them."""

import re
from collections import Counter
from typing import Any, NamedTuple, Self

import numpy as np


class Ticket(NamedTuple):
    """How a text was offered: in which call of `next`, at which place, why and from which pile."""

    batch: int
    place: int
    goal: str
    pile: str

    def __str__(self) -> str:
        return f"{self.goal}:{self.pile}:{self.batch}:{self.place}"

    @classmethod
    def parse(cls, text: Any) -> Self | None:
        pattern = r"(classify|find_all):([0-9a-f]{8}):(\d{1,9}):(\d{1,9})"
        parts = re.fullmatch(pattern, str(text).strip())
        return cls(int(parts[3]), int(parts[4]), parts[1], parts[2]) if parts else None


class Marks:
    """The marks and skips of a pile's rows.

    A group is a text with its near-copies. It is offered once, and takes the latest mark of any of
    its rows; a row's own mark wins over its group's.
    """

    def __init__(self, groups: np.ndarray, pile: str) -> None:
        self.groups, self.pile = groups, pile
        self.of_rows: dict[int, bool | None] = {}  # None is a skip
        self.tickets: dict[int, Ticket] = {}  # by group
        self.taken_back: list[int] = []  # groups to offer again, the last first
        self.of_groups = np.full(groups.max() + 1, np.nan)
        self.is_skipped = np.zeros(len(self.of_groups), bool)
        self._answers: dict[int, dict[int, bool | None]] = {}  # each group's rows, newest last
        self._batches = 0

    def offer(self, groups: np.ndarray, goal: str) -> None:
        self._batches += 1
        for place, group in enumerate(groups.tolist()):
            self.tickets[group] = Ticket(self._batches, place, goal, self.pile)

    def set(self, row: int, label: bool | None) -> None:
        group = int(self.groups[row])
        answers = self._answers.setdefault(group, {})
        answers.pop(row, None)
        answers[row] = self.of_rows[row] = label
        if group in self.taken_back:
            self.taken_back.remove(group)
        self._settle(group)

    def restore(self, row: int, label: bool | None, ticket: Ticket | None) -> None:
        group = int(self.groups[row])
        # A correction leaves a text where it was read. A skipped text is read when it is marked.
        if np.isnan(self.of_groups[group]):
            self.tickets.pop(group, None)
        if ticket:
            self.tickets.setdefault(group, ticket)
            self._batches = max(self._batches, ticket.batch)
        self.set(row, label)

    def remove(self, row: int) -> None:
        group = int(self.groups[row])
        if row in self.of_rows:
            del self.of_rows[row], self._answers[group][row]
            self._settle(group)
            if not self._answers[group]:
                del self._answers[group]
                self.taken_back.append(group)

    def _settle(self, group: int) -> None:
        labels = [label for label in self._answers[group].values() if label is not None]
        self.of_groups[group] = labels[-1] if labels else np.nan
        self.is_skipped[group] = bool(self._answers[group]) and not labels

    @property
    def labels(self) -> np.ndarray:
        """1 or 0 for each row that has a mark or a marked near-copy, else NaN."""
        labels = self.of_groups[self.groups]
        marked = {row: label for row, label in self.of_rows.items() if label is not None}
        labels[list(marked)] = list(marked.values())
        return labels

    def in_reading_order(self) -> list[int]:
        """The groups that were marked or skipped. Offered ones are in the order of their offers.

        The order of marking would not do: a sheet may come back sorted by its marks.
        """
        offered = iter(sorted(self._answers.keys() & self.tickets, key=self.tickets.__getitem__))
        return [next(offered) if group in self.tickets else group for group in self._answers]

    def history(self) -> list[tuple[int, bool | None, str]]:
        return [
            (row, label, str(self.tickets.get(group, "")))
            for group in self.in_reading_order()
            for row, label in self._answers[group].items()
        ]

    def search(self) -> tuple[np.ndarray, int]:
        """The marks of texts offered likeliest first, and how many such texts were passed over.

        Offers from another pile do not count, since they say nothing of rows that it has gained.
        """
        tickets = {
            group: ticket
            for group in self.in_reading_order()
            if (ticket := self.tickets.get(group))
            and (ticket.goal, ticket.pile) == ("find_all", self.pile)
        }
        answered = Counter(ticket.batch for ticket in tickets.values())
        reached = {ticket.batch: ticket.place + 1 for ticket in tickets.values()}
        passed_over = 0
        for batch, count in answered.items():
            # What was passed over is offered again, so later answers make up for it.
            passed_over = max(passed_over - count, reached[batch] - count, 0)
        labels = self.of_groups[list(tickets)]
        return labels[~np.isnan(labels)] > 0, passed_over
