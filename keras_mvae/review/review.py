"""The review loop: offer texts, take marks, learn from them."""

import threading
from typing import Any

import numpy as np
import pandas as pd

from keras_mvae.arguments import as_rows, as_yes_or_no, require_count
from keras_mvae.classifier import OneClassTextClassifier
from keras_mvae.review.asking import Asker
from keras_mvae.review.learning import Fit, Learner
from keras_mvae.review.marks import Marks, Ticket
from keras_mvae.review.refitting import Refitter
from keras_mvae.review.results import Results
from keras_mvae.review.stopping import Stopping, decide
from keras_zoo_core.checks import require_choice, require_same_length

GOALS = ("classify", "find_all")


class Review:
    """Offers texts of a pile to read, and learns from each yes or no.

    Rows are positions in `pile`, from 0. A mark always wins over the model. It also holds for the
    row's near-copies, unless they have marks of their own. All methods are thread-safe.

    Parameters
    ----------
    interest : list of str, DataFrame or None
        Examples of what is wanted. None with a `description`.
    pile : list of str or DataFrame
    goal : {"classify", "find_all"}
        "classify" offers the texts that teach most, for a good yes or no and a share.
        "find_all" offers the likeliest unread texts, until `can_stop`.
    preset : {"default", "fast", "paper"}
    random_state : int or None, default=0
    counter_examples, description : optional
        As for `OneClassTextClassifier.fit`.
    background : bool, default=False
        If True, a thread learns from new marks while `next` and the results answer at once from
        the last fit. If False, they learn from any new marks first.
    **options
        Other parameters of `OneClassTextClassifier`, such as `encoder`.

    Examples
    --------
    >>> things = ["lamp", "desk", "sofa", "rug", "chair", "shelf"]
    >>> pile = [form.format(thing) for form in ("Nice {}", "Late {}") for thing in things]
    >>> review = Review(["My parcel is late", "Late again"], pile, "find_all", preset="fast")
    >>> while not review.can_stop(recall=0.95):
    ...     rows = review.next(3)
    ...     review.mark(rows, ["Late" in pile[row] for row in rows])
    >>> review.matches.nonzero()[0].tolist()
    [6, 7, 8, 9, 10, 11]
    """

    def __init__(
        self,
        interest: Any,
        pile: Any,
        goal: str = "classify",
        preset: str = "default",
        random_state: int | None = 0,
        *,
        counter_examples: Any = None,
        description: str | None = None,
        background: bool = False,
        **options: Any,
    ) -> None:
        require_choice(goal, GOALS, "goal")
        model = OneClassTextClassifier(preset, random_state=random_state, **options)
        given = {"interest": interest, "counter_examples": counter_examples}
        self._begin(Learner.start(model, pile, description, **given), goal, background)

    def _begin(self, learner: Learner, goal: str, background: bool) -> None:
        self.goal, self._learner = goal, learner
        self._pile = self._learner.pile
        self._marks = Marks(self._pile.groups, self._pile.fingerprint)
        self._asker = Asker(goal, self._pile.sizes, self._learner.seed)
        self._lock = threading.RLock()
        self._refitter = Refitter(self._learn, background)

    def _learn(self) -> Fit:
        with self._lock:
            labels = self._marks.of_groups.copy()
            read = np.array(self._marks.in_reading_order(), int)
            offered = np.isin(read, list(self._marks.tickets))
        marked = ~np.isnan(labels[read]) & (self._pile.sizes[read] > 0)
        return self._learner.fit(read[marked], labels[read[marked]] > 0, offered[marked])

    @property
    def refitting(self) -> bool:
        """Whether marks are being learned in the background."""
        return self._refitter.is_running

    def wait(self) -> None:
        """Return once every mark has been learned."""
        self._refitter.wait()

    def next(self, n: int = 1) -> np.ndarray:
        """The next `n` rows to read, best first; fewer, or none, at the end of the pile.

        They are never marked, skipped or blank, nor near-copies of such rows or of each other.
        """
        require_count(n, "n", minimum=0)
        fit = self._refitter.latest()
        with self._lock:
            marks, unread = self._marks, self._unread() & ~self._marks.is_skipped
            again = np.array(marks.taken_back[::-1], int)
            again = again[unread[again]]
            turn = int((~np.isnan(marks.of_groups)).sum()) + len(again)
            unread[again] = False
            chosen = self._asker.choose(fit, np.flatnonzero(unread), n, turn)
            groups = np.concatenate([again, chosen])[:n]
            marks.offer(groups, self.goal)
        return self._pile.rows[groups]

    def reason(self, row: int) -> str:
        """Why a row is worth reading, in one sentence."""
        fit, group = self._refitter.latest(), self._pile.groups[self._rows(row).item()]
        return self._asker.reason(fit, group)

    def mark(self, rows: Any, labels: Any) -> None:
        """Say of each row whether it is a match. Marking a row again corrects it."""
        rows, labels = self._rows(rows), as_yes_or_no(labels, "labels")
        require_same_length(rows=rows, labels=labels)
        self._change(self._marks.set, rows.tolist(), labels.tolist())

    def skip(self, rows: Any) -> None:
        """Leave rows undecided. `can_stop` takes each for a match that has not been found."""
        rows = self._rows(rows)
        self._change(self._marks.set, rows.tolist(), [None] * len(rows))

    def unmark(self, rows: Any) -> None:
        """Take marks or skips back. Those rows are the next to be offered."""
        self._change(self._marks.remove, self._rows(rows).tolist()[::-1])

    def restore(self, rows: Any, labels: Any, tickets: Any) -> None:
        """Take up stored marks: the columns of `history`, with rows as they are in this pile.

        A label of None is a skip. A row without a valid ticket counts as the reader's own choice.
        """
        rows, labels, tickets = self._rows(rows), list(labels), list(tickets)
        require_same_length(rows=rows, labels=labels, tickets=tickets)
        labels = [None if pd.isna(x) else as_yes_or_no(x, "labels").item() for x in labels]
        self._change(self._marks.restore, rows.tolist(), labels, map(Ticket.parse, tickets))

    def _change(self, apply: Any, *columns: Any) -> None:
        with self._lock:
            for entry in zip(*columns, strict=True):
                apply(*entry)
        self._refitter.outdate()

    def _rows(self, rows: Any) -> np.ndarray:
        return as_rows(rows, len(self._pile.groups))

    def _unread(self) -> np.ndarray:
        return np.isnan(self._marks.of_groups) & (self._pile.sizes > 0)

    def tickets(self, rows: Any) -> list[str]:
        """For each row, a short code for how and when it was offered; "" if it never was."""
        groups = self._pile.groups[self._rows(rows)].tolist()
        with self._lock:
            return [str(self._marks.tickets.get(group, "")) for group in groups]

    def copies(self, row: int) -> np.ndarray:
        """The row and its near-copies."""
        return np.flatnonzero(self._pile.groups == self._pile.groups[self._rows(row).item()])

    @property
    def history(self) -> pd.DataFrame:
        """The `row`, `label` and `ticket` of each mark and skip, in reading order."""
        with self._lock:
            entries = self._marks.history()
        table = pd.DataFrame(entries, columns=["row", "label", "ticket"], dtype=object)
        return table.astype({"row": int})

    @property
    def skipped(self) -> np.ndarray:
        """The rows that were skipped and are still undecided."""
        with self._lock:
            rows = np.array(list(self._marks.of_rows), int)
            return rows[self._marks.is_skipped[self._pile.groups[rows]]]

    @property
    def labels(self) -> np.ndarray:
        """For every row, 1 or 0 if it or a near-copy is marked, and NaN if it is unread."""
        with self._lock:
            return self._marks.labels

    @property
    def curve(self) -> np.ndarray:
        """The number of matches found after each text read. Near-copies count once."""
        with self._lock:
            labels = self._marks.of_groups[self._marks.in_reading_order()]
        return np.cumsum(labels[~np.isnan(labels)] > 0)

    def _results(self) -> Results:
        return Results(self._learner, self._refitter.latest(), self.labels)

    @property
    def scores(self) -> np.ndarray:
        """For every row: higher is likelier, and above 0 is a match. Marked rows lie outermost."""
        return self._results().scores

    @property
    def matches(self) -> np.ndarray:
        """For every row, whether it is a match: by its mark if it has one, else by the model."""
        return self.scores > 0

    @property
    def probabilities(self) -> np.ndarray:
        """For every row, the chance that it is a match. It is 1 or 0 for a marked row."""
        return self._results().probabilities

    @property
    def share(self) -> float:
        """The estimated share of matches among the rows that are not blank."""
        return self._results().share

    @property
    def share_interval(self) -> tuple[float, float]:
        """A 90% interval for `share`, which allows for how the marked texts were chosen."""
        return self._results().share_interval

    @property
    def verdict(self) -> str:
        """How far `matches` can be trusted, in plain words."""
        return self._results().verdict

    def can_stop(self, recall: float = 0.95) -> bool:
        """Whether that share of the matches has been marked, at 95% confidence."""
        return self.stopping(recall).can_stop

    def stopping(self, recall: float = 0.95) -> Stopping:
        """The test behind `can_stop`, and how far away stopping is. It uses the marks alone."""
        with self._lock:
            labels, passed_over = self._marks.search()
            unread, skipped = self._unread(), self._marks.is_skipped
            counts = {
                "found": int((self._marks.of_groups > 0).sum()),
                "unread": int((unread & ~skipped).sum()),
                "skipped": int((unread & skipped).sum()),
            }
        searching = self.goal == "find_all"
        return decide(
            labels, **counts, passed_over=passed_over, recall=recall, likeliest_first=searching
        )

    def explain(self, texts: Any) -> pd.DataFrame:
        """As `OneClassTextClassifier.explain`, for the `scores` of texts that are unread."""
        return self._results().explain(texts)

    @property
    def classifier(self) -> OneClassTextClassifier:
        """A classifier that has learned the marks, to save or to use on new texts."""
        return self._results().classifier
