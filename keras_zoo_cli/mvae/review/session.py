"""One review as the page sees it, kept in step with the file of marks."""

import threading
from itertools import islice
from typing import Any

import numpy as np

from keras_zoo_cli.mvae import wording
from keras_zoo_cli.mvae.review.marks import SKIP, Mark
from keras_zoo_cli.mvae.search import Search
from keras_zoo_core.tables.cells import cell_text, plain_values

_SOURCE = "page"
_RECENT = 20
_LONGEST_TEXT = 200_000
_MOST_COLUMNS = 30


class Session:
    """The file is the truth: a mark reaches `review` only after it has reached the disk."""

    def __init__(self, search: Search, review: Any, recall: float) -> None:
        assert search.pile is not None and search.marks is not None
        self.search, self.pile, self.marks = search, search.pile, search.marks
        self.review, self.recall = review, recall
        self._lock = threading.RLock()
        self._told = dict(self.marks.current)
        self._tickets: dict[str, str] = {}

    def __contains__(self, key: str) -> bool:
        return key in self.pile.row_of

    def mark(self, key: str, answer: str | None, seen: str | None) -> str | None:
        """Change a mark if it is still `seen`, as the caller saw it. Returns what stands."""
        with self._lock:
            with self.marks.adding() as added:
                if self.marks.answer(key) == seen != answer:
                    earlier = self.marks.current.get(key)
                    ticket = earlier.ticket if earlier else self._tickets.get(key, "")
                    text = self.pile.documents["text"].iloc[self.pile.row_of[key]]
                    added.append(Mark(answer, _SOURCE, ticket, text))
                    self._tickets[key] = ticket
            self._follow_file()
            return self.marks.answer(key)

    def unskip(self) -> None:
        with self._lock:
            with self.marks.adding() as added:
                skipped = [mark for mark in self.marks.current.values() if mark.mark == SKIP]
                added += [Mark(None, _SOURCE, mark.ticket, mark.text) for mark in skipped]
            self._follow_file()

    def catch_up(self) -> None:
        """Return once the results reflect every mark so far."""
        self._follow_file()
        self.review.wait()

    def _follow_file(self) -> None:
        with self._lock:
            self.marks.refresh()
            current, row_of = self.marks.current, self.pile.row_of
            if gone := [row_of[key] for key in self._told if key not in current and key in self]:
                self.review.unmark(gone)
            new = [m for key, m in current.items() if self._told.get(key) != m and key in self]
            self.search.restore(self.review, new)
            self._told = dict(current)

    def next_card(self) -> dict[str, Any] | None:
        with self._lock:
            self._follow_file()
            if not len(rows := self.review.next(1)):
                return None
            key = self.pile.keys[rows[0]]
            self._tickets[key] = self.review.tickets(rows)[0]
        return self._card(key, rows[0])

    def card(self, key: str) -> dict[str, Any]:
        self._follow_file()
        return self._card(key, self.pile.row_of[key])

    def _card(self, key: str, row: int) -> dict[str, Any]:
        document = self.pile.documents.iloc[[row]]
        reasons = self.review.explain(document).iloc[0]
        score = reasons.drop(["nearest_example", "words"]).sum()
        context = self.pile.other_columns(np.array([row])).iloc[0, :_MOST_COLUMNS]
        cells = zip(context.index, map(cell_text, plain_values(context)), strict=True)
        why = self.review.reason(row)
        if copies := len(self.review.copies(row)) - 1:
            why += f" Your mark also covers {wording.counted(copies, 'nearly identical text')}."
        return {
            "key": key,
            "mark": self.marks.answer(key),
            "text": wording.excerpt(self.pile.paragraphs(row), _LONGEST_TEXT),
            "place": f"{self.pile.name}, {self.pile.unit} {document.index[0]}",
            "why": why,
            "words": [word for word in reasons["words"].split(", ") if word],
            "speaks_for": bool(score > 0),
            "nearest": wording.excerpt(self.search.example(reasons["nearest_example"])),
            "columns": [[name, wording.excerpt(cell)] for name, cell in cells if cell.strip()],
        }

    def progress(self) -> dict[str, Any]:
        with self._lock:
            self._follow_file()
            own = [mark for key, mark in self.marks.current.items() if key in self]
        review = self.review
        is_learning = review.refitting  # Asked first, so that False means the rest is up to date.
        curve, stopping = review.curve, review.stopping(self.recall)
        found_at = np.flatnonzero(np.diff(curve, prepend=0)) + 1
        interval = review.share_interval
        stop, stop_note = self._advice(stopping)
        return {
            "words": {
                "question": self.search.question,
                "read": f"{len(curve):,}",
                "read-note": f"of {len(self.pile.keys):,}; {len(found_at):,} found",
                "share": wording.share(review.share, interval),
                "share-note": f"likely {wording.share_range(interval)}",
                "stop": stop,
                "stop-note": stop_note,
                "verdict": review.verdict,
                "marks-note": f"Choose one to change it. All are in {self.marks.path.name}.",
            },
            "read": len(curve),
            "found_at": found_at.tolist(),
            "can_stop": bool(stopping.can_stop),
            "skipped": sum(mark.mark == SKIP for mark in own),
            "recent": [
                {"key": mark.key, "mark": mark.mark, "start": wording.excerpt(mark.text, 80)}
                for mark in islice(reversed(own), _RECENT)
            ],
            "learning": is_learning,
        }

    def _advice(self, stopping: Any) -> tuple[str, str]:
        wanted = f"{100 * self.recall:g}% of the matches"
        if stopping.can_stop:
            return "Yes", f"You have found at least {wanted}, with 95% confidence."
        if stopping.more_to_read is not None:
            more = f"{stopping.more_to_read:,} more in a row"
            return "Not yet", f"To be sure of {wanted}: {more} without a match."
        if self.review.goal == "classify":
            return "Up to you", "Stop when the share's range is narrow enough for your purpose."
        return "Not yet", stopping.message
