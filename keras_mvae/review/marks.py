"""What a reader has said about the rows of a pile, and how each row came before them."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from keras_mvae.documents.records import Records
from keras_mvae.scoring.search import MarkedRecords


class Ticket(NamedTuple):
    """How a text was offered: in which call of `next`, at which place, why and from which pile."""

    batch: int
    place: int
    goal: str
    pile: str

    def __str__(self) -> str:
        return f"{self.goal}:{self.pile}:{self.batch}:{self.place}"

    @classmethod
    def parse(cls, text: object) -> Self | None:
        pattern = r"(classify|find_all):([0-9a-f]{8}):(\d{1,9}):(\d{1,9})"
        parts = re.fullmatch(pattern, str(text).strip())
        return cls(int(parts[3]), int(parts[4]), parts[1], parts[2]) if parts else None


@dataclass(frozen=True)
class Counts:
    """The numbers of a PRISMA flow. A record is a text together with its duplicates.

    Attributes
    ----------
    rows, blank, duplicates : int
        The pile's rows, those without a text, and those that repeat another row.
    records : int
        `rows` less `blank` and `duplicates`.
    known, screened : int
        The records that were given as examples or counter-examples, and those that were marked.
    included, excluded : int
        Of the known and the screened records together.
    unscreened, skipped : int
        The records without a decision, and those of them that were skipped.
    """

    rows: int
    blank: int
    duplicates: int
    records: int
    known: int
    screened: int
    included: int
    excluded: int
    skipped: int
    unscreened: int


class Marks:
    """The marks and skips of a pile's rows.

    A record is offered once, and takes the latest mark of any of its rows. A row's own mark wins
    over its record's, and both win over what the examples say.
    """

    def __init__(self, records: Records) -> None:
        self.records = records
        self.of_rows: dict[int, bool | None] = {}  # None is a skip
        self.tickets: dict[int, Ticket] = {}  # by record
        self.taken_back: list[int] = []  # records to offer again, the last first
        self.of_records = np.full(len(records.rows), np.nan)
        self.is_skipped = np.zeros(len(self.of_records), bool)
        self._answers: dict[int, dict[int, bool | None]] = {}  # each record's rows, newest last
        self._batches = 0

    def offer(self, records: np.ndarray, goal: str, pile: str) -> None:
        self._batches += 1
        for place, record in enumerate(records.tolist()):
            self.tickets[record] = Ticket(self._batches, place, goal, pile)

    def set(self, row: int, label: bool | None) -> None:
        record = int(self.records.of_rows[row])
        answers = self._answers.setdefault(record, {})
        answers.pop(row, None)
        answers[row] = self.of_rows[row] = label
        if record in self.taken_back:
            self.taken_back.remove(record)
        self._settle(record)

    def restore(self, row: int, label: bool | None, ticket: Ticket | None) -> None:
        record = int(self.records.of_rows[row])
        # A correction leaves a text where it was read. A skipped text is read when it is marked.
        if np.isnan(self.of_records[record]):
            self.tickets.pop(record, None)
        if ticket:
            self.tickets.setdefault(record, ticket)
            self._batches = max(self._batches, ticket.batch)
        self.set(row, label)

    def remove(self, row: int) -> None:
        record = int(self.records.of_rows[row])
        if row in self.of_rows:
            del self.of_rows[row], self._answers[record][row]
            self._settle(record)
            if not self._answers[record]:
                del self._answers[record]
                self.taken_back.append(record)

    def _settle(self, record: int) -> None:
        labels = [label for label in self._answers[record].values() if label is not None]
        self.of_records[record] = labels[-1] if labels else np.nan
        self.is_skipped[record] = bool(self._answers[record]) and not labels

    @property
    def decisions(self) -> np.ndarray:
        """1 or 0 for each record that is marked or known, else NaN."""
        return np.where(np.isnan(self.of_records), self.records.known, self.of_records)

    @property
    def is_undecided(self) -> np.ndarray:
        return np.isnan(self.of_records) & self.records.is_open

    @property
    def counts(self) -> Counts:
        sizes = self.records.sizes
        decisions, is_marked = self.decisions[sizes > 0], ~np.isnan(self.of_records[sizes > 0])
        numbers = {
            "rows": len(self.records.of_rows),
            "blank": len(self.records.of_rows) - sizes.sum(),
            "duplicates": sizes.sum() - len(decisions),
            "records": len(decisions),
            "known": (~np.isnan(decisions) & ~is_marked).sum(),
            "screened": is_marked.sum(),
            "included": (decisions == 1).sum(),
            "excluded": (decisions == 0).sum(),
            "skipped": (self.is_skipped & self.is_undecided).sum(),
            "unscreened": self.is_undecided.sum(),
        }
        return Counts(**{name: int(number) for name, number in numbers.items()})

    @property
    def labels(self) -> np.ndarray:
        """The same as `decisions`, for each row."""
        labels = self.decisions[self.records.of_rows]
        marked = {row: label for row, label in self.of_rows.items() if label is not None}
        labels[list(marked)] = list(marked.values())
        return labels

    def in_reading_order(self) -> list[int]:
        """The records that were marked or skipped. Offered ones are in the order of their offers.

        The order of marking would not do: a sheet may come back sorted by its marks.
        """
        offered = iter(sorted(self._answers.keys() & self.tickets, key=self.tickets.__getitem__))
        return [next(offered) if record in self.tickets else record for record in self._answers]

    def history(self) -> list[tuple[int, bool | None, str, str]]:
        return [
            (row, label, str(ticket or ""), ticket.goal if ticket else "")
            for record in self.in_reading_order()
            for ticket in [self.tickets.get(record)]
            for row, label in self._answers[record].items()
        ]

    def marked(self) -> MarkedRecords:
        read = np.array(self.in_reading_order(), int)
        read = read[~np.isnan(self.of_records[read]) & (self.records.sizes[read] > 0)]
        return MarkedRecords(read, self.of_records[read] > 0, np.isin(read, list(self.tickets)))

    def search(self, pile: str) -> tuple[np.ndarray, int]:
        """The marks of texts offered likeliest first, and how many such texts were passed over.

        Offers from another `pile` do not count, since they say nothing of rows that it has gained.
        """
        tickets = {
            record: ticket
            for record in self.in_reading_order()
            if (ticket := self.tickets.get(record))
            and (ticket.goal, ticket.pile) == ("find_all", pile)
        }
        answered = Counter(ticket.batch for ticket in tickets.values())
        reached = {ticket.batch: ticket.place + 1 for ticket in tickets.values()}
        passed_over = 0
        for batch, count in answered.items():
            # What was passed over is offered again, so later answers make up for it.
            passed_over = max(passed_over - count, reached[batch] - count, 0)
        labels = self.of_records[list(tickets)]
        return labels[~np.isnan(labels)] > 0, passed_over
