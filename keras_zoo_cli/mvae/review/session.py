"""What the page shows of one person's screening, and what it may change."""

import html
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from keras_zoo_cli.mvae import wording
from keras_zoo_cli.mvae.marks import SKIP, Mark
from keras_zoo_cli.mvae.screening import Screening
from keras_zoo_core.tables import record_fields
from keras_zoo_core.tables.cells import cell_text, plain_values

Json = dict[str, object]

_LONGEST_TEXT = 200_000
_MOST_COLUMNS = 30
_MOST_NOTES = _MOST_EXAMPLES = 20
_NEXT_MARKS = 20
_HEADING_FIELDS = ("title", "authors", "year", "journal", "doi")
_GUARANTEE = "The guarantee, from a statistical test"
_ESTIMATE = "The model's estimate, which can be wrong"


@dataclass(frozen=True)
class Answer:
    mark: str | None = None
    note: str = ""


@dataclass(frozen=True)
class Advice:
    """One answer to "Can I stop?", and the reading that it asks for."""

    kind: str
    answer: str
    cost: str
    reached: bool = False


def _decoded(text: str) -> str:
    """Only whole entities, since `unescape` alone would turn "a&notice" into "a¬ice"."""
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)


def _answer(mark: Mark | None) -> Answer:
    return Answer(mark.mark, mark.note) if mark and mark.mark else Answer()


class Session:
    def __init__(self, screening: Screening) -> None:
        self.screening = screening
        self.search, self.pile, self.review = screening.search, screening.pile, screening.review

    def __contains__(self, row: int) -> bool:
        return row < len(self.pile.rows) and not self.pile.problems[row]

    def _standing(self, row: int) -> Answer:
        return _answer(self.screening.decisions.get(self.screening.record(row)))

    def mark(self, row: int, answer: Answer, was: Answer) -> Json:
        """Change an answer if it is still what it `was` when the caller saw it.

        `replaced` is what an undo restores: this person's own answer, never the reviewers'.
        """
        with self.screening.changing() as save:
            saved, history = self._standing(row) == was, self.screening.history(row)
            replaced = _answer(history[-1] if history else None)
            if saved and answer != was:
                save(row, answer.mark, answer.note)
        return {"saved": saved, "stands": self._standing(row), "replaced": replaced}

    def setup(self) -> Json:
        search = self.search
        heading = f"Is this text like those in {search.examples_name}?"
        if search.descriptions:
            heading = f"Does this text match “{'; '.join(search.descriptions)}”?"
        examples = [] if search.examples is None else search.examples["text"]
        question = {
            "Say yes to": search.descriptions,
            "Say no to": search.exclusions,
            "Examples": [wording.excerpt(_decoded(text)) for text in examples[:_MOST_EXAMPLES]],
        }
        return {
            "heading": heading,
            "question": [part for part in question.items() if part[1]],
            "reviewer": self.screening.options.reviewer or "",
            "part": self.screening.options.part,
            "file": str(self.screening.path),
        }

    def next_card(self) -> Json | None:
        rows = self.screening.next(1)
        return self.card(int(rows[0])) if len(rows) else None

    def card(self, row: int) -> Json:
        self.screening.refresh()
        pile, row = self.pile, self.screening.record(row)
        values = map(cell_text, plain_values(pile.rows.iloc[row]))
        cells = dict(zip(pile.rows, (_decoded(value).strip() for value in values), strict=True))
        fields = record_fields(pile.table, pile.rows.iloc[[row]]).iloc[0]
        heading = {field: _decoded(fields.get(field, "")) for field in _HEADING_FIELDS}
        for field in _HEADING_FIELDS:
            cells.pop(pile.fields.get(field, ""), None)
        text = "\n".join(cells.pop(column, "") for column in pile.text_columns)
        reasons = self.review.explain(pile.documents.iloc[[row]]).iloc[0]
        why = self.review.reason(row)
        if copies := len(self.review.copies(row)) - 1:
            why += f" Your mark also covers {wording.counted(copies, 'duplicate')}."
        others = [(name, wording.excerpt(cell)) for name, cell in cells.items() if cell]
        votes = self.screening.votes.get(row, {})
        return {
            **heading,
            "row": row,
            "answer": self._standing(row),
            "votes": [(name, _answer(mark)) for name, mark in votes.items()],
            "is_conflict": row in self.screening.conflicts,
            "text": wording.excerpt(text, _LONGEST_TEXT),
            "place": pile.place(row),
            "why": why,
            "words": [word for word in reasons["words"].split(", ") if word],
            "speaks_for": bool(reasons.drop(["nearest_example", "words"]).sum() > 0),
            "nearest": wording.excerpt(_decoded(self.search.example(reasons["nearest_example"]))),
            "columns": others[:_MOST_COLUMNS],
        }

    def marks(self, search: str, only: str, count: int) -> Json:
        """The latest `count` marks of the kind `only` that hold every word of `search`."""
        self.screening.refresh()
        words = search.casefold().split()
        found = [
            (row, mark)
            for row, mark in reversed(self.screening.decisions.items())
            if only in ("", mark.mark)
            and all(word in f"{mark.text} {mark.doi} {mark.note}".casefold() for word in words)
        ]
        marks = [
            {"row": row, "answer": _answer(mark), "start": wording.excerpt(_decoded(mark.text))}
            for row, mark in found[:count]
        ]
        return {"total": len(found), "marks": marks}

    def progress(self) -> Json:
        screening, review = self.screening, self.review
        screening.refresh()
        # Asked first, so that the page goes on asking until the rest is up to date.
        is_learning, encoded = review.refitting, review.encoded
        counts, curve, decisions = review.counts, review.curve, screening.decisions
        interval = review.share_interval
        share = wording.share(review.share, interval), f"likely {wording.share_range(interval)}"
        notes = Counter(mark.note for mark in decisions.values() if mark.note)
        return {
            "counts": counts,
            "advice": self._advice(),
            "share": share if counts.unscreened else (f"{review.share:.1%}", "counted in full"),
            "verdict": review.verdict,
            "read": len(curve),
            "found_at": (np.flatnonzero(np.diff(curve, prepend=0)) + 1).tolist(),
            "skipped": [row for row, mark in decisions.items() if mark.mark == SKIP],
            "conflicts": screening.conflicts,
            "agreements": screening.agreements(),
            "notes": [note for note, _ in notes.most_common(_MOST_NOTES)],
            "learning": is_learning,
            "encoded": encoded,
        }

    def _advice(self) -> list[Advice]:
        if not self.review.counts.unscreened:
            return [Advice("Certain", "Yes", "Every text has been read.", reached=True)]
        if self.review.goal == "classify":
            return [self._worth_of_more_marks()]
        stopping, target = self.screening.stopping(), f"{100 * self.screening.recall:g}%"
        estimate = Advice(
            _ESTIMATE,
            wording.recall_estimate(self.review.recall_interval)
            if self.review.counts.included
            else "You have found no match yet.",
            f"Its best guess is {target} or more."
            if stopping.estimate_reached
            else f"To reach {target}: about {stopping.more_by_estimate:,} more texts.",
            stopping.estimate_reached,
        )
        answer = "Yes" if stopping.can_stop else "Not yet"
        is_held_up = self.screening.conflicts and stopping.more_to_read is None
        cost = "Settle the conflicts first." if is_held_up else stopping.message
        return [estimate, Advice(_GUARANTEE, answer, cost, stopping.can_stop)]

    def _worth_of_more_marks(self) -> Advice:
        chances = self.review.probabilities
        errors = np.sort(np.where(self.review.matches, 1 - chances, chances))
        wrong, corrected = round(errors.sum()), round(errors[-_NEXT_MARKS:].sum())
        marks = wording.counted(min(_NEXT_MARKS, self.review.counts.unscreened), "more mark")
        return Advice(
            _ESTIMATE,
            f"If you stop now, about {wording.counted(wrong, 'text')} will be classed wrongly.",
            f"{marks} would put about {corrected} right, and teach the model too.",
            reached=not corrected,
        )
