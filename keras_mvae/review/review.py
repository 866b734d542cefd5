"""The review loop: offer texts, take marks, learn from them."""

import copy
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_mvae.arguments import as_mask, as_rows, as_yes_or_no, require_count
from keras_mvae.classifier import OneClassTextClassifier
from keras_mvae.decision.results import Results
from keras_mvae.documents.files import TextsOrFiles, read_examples, read_pile
from keras_mvae.documents.reading import Texts
from keras_mvae.documents.training_set import Descriptions, Question
from keras_mvae.review.marks import Counts, Marks, Ticket
from keras_mvae.review.querying import QueryStrategy
from keras_mvae.review.refitting import Refitter, in_background
from keras_mvae.review.stopping import Stopping, decide
from keras_mvae.scoring.search import Estimate, PileSearch
from keras_zoo_core.checks import require_choice, require_same_length

GOALS = ("classify", "find_all")


class Review:
    """Offers texts of a pile to read, and learns from each yes or no.

    Rows are positions in `pile`, from 0. A mark always wins over the model. It also holds for the
    row's duplicates, unless they have marks of their own: rows with the same text but for case,
    spacing and markup, or with the same `doi` or `pmid`. A row that duplicates an example or a
    counter-example is decided from the start. All methods are thread-safe.

    Parameters
    ----------
    interest : list of str, DataFrame, path, list of Path, or None
        Examples of what is wanted. None with a `description`. The excluded records of a screened
        file are counter-examples.
    pile : list of str, DataFrame, path or list of Path
        A table has `text`, or `title` and `abstract`. Files and folders of exports may be in any
        format that the commands read, and make one pile.
    goal : {"classify", "find_all"}
        "classify" offers the texts that teach most, for a good yes or no and a share.
        "find_all" offers the likeliest unread texts, until `can_stop`.
    preset : {"default", "fast", "paper"}
    random_state : int or None, default=0
    counter_examples, description, description_not : optional
        As for `OneClassTextClassifier.fit`.
    background : bool, default=False
        If True, the review starts at once from the texts' words, and threads encode the pile and
        learn from new marks while `next` and the results answer from the last fit. If False, they
        learn from any new marks first.
    **options
        Other parameters of `OneClassTextClassifier`, such as `encoder`.

    Attributes
    ----------
    pile : list of str or DataFrame
        As it was given, or the table that was read from the files.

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

    # While the pile is encoded in the background: that work, and the model that it is for.
    _encoding: Future[None] | None = None
    _coming: PileSearch | None = None

    def __init__(
        self,
        interest: TextsOrFiles | None,
        pile: TextsOrFiles,
        goal: str = "classify",
        preset: str = "default",
        random_state: int | None = 0,
        *,
        counter_examples: TextsOrFiles | None = None,
        description: Descriptions = None,
        description_not: Descriptions = None,
        background: bool = False,
        **options: Any,
    ) -> None:
        require_choice(goal, GOALS, "goal")
        self.pile = read_pile(pile)
        model = OneClassTextClassifier(preset, random_state=random_state, **options)
        question = Question(
            *read_examples(interest, counter_examples), description, description_not
        )
        training = model._training(question, self.pile)
        self._begin(model, PileSearch(training, at_once=background), goal, background)
        if background:
            training.featurizer.load_tokenizers()
            self._encoding = in_background(lambda: self._encode(PileSearch(training)))

    def _begin(
        self, model: OneClassTextClassifier, search: PileSearch, goal: str, background: bool
    ) -> None:
        self.goal, self._model, self._search = goal, model, search
        self._records = search.training.data.records
        self._marks = Marks(self._records)
        self._strategy = QueryStrategy(goal, self._records.sizes, search.training.seed)
        self._lock = threading.RLock()
        self._refitter = Refitter(self._learn, background)

    def _encode(self, search: PileSearch) -> None:
        self._coming = search
        search.read_all()
        self._search = search
        self._refitter.outdate()

    def _learn(self) -> Estimate:
        with self._lock:
            marked = self._marks.marked()
        return self._search.fit(marked)

    @property
    def encoded(self) -> float:
        """The part of the pile that the encoder has read in the background. At 1 it is in use."""
        if self._encoding is None or self._encoding.done():
            self._await_encoding()  # which raises its error, if it had one
            return 1.0
        return min(self._coming.share_read, 0.99) if self._coming else 0.0

    def _await_encoding(self) -> None:
        if self._encoding:
            self._encoding.result()

    @property
    def refitting(self) -> bool:
        """Whether marks are being learned in the background."""
        return self._refitter.is_running

    def wait(self, encoding: bool = True) -> None:
        """Return once every mark has been learned and, with `encoding`, every text encoded."""
        if encoding:
            self._await_encoding()
        self._refitter.wait()

    def _among(self, among: ArrayLike | None) -> np.ndarray:
        """A mask of rows as one of records."""
        if among is None:
            return np.ones(len(self._records.rows), bool)
        return as_mask(among, len(self._records.of_rows))[self._records.rows]

    def next(self, n: int = 1, among: ArrayLike | None = None) -> np.ndarray:
        """The next `n` rows to read, best first; fewer, or none, at the end of the pile.

        They are never decided, skipped or blank, nor duplicates of such rows or of each other.
        `among` is a mask of the rows that may be offered, for people who share the work.
        """
        require_count(n, "n", minimum=0)
        estimate, allowed = self._refitter.latest(), self._among(among)
        with self._lock:
            marks = self._marks
            unread = marks.is_undecided & ~marks.is_skipped & allowed
            again = np.array(marks.taken_back[::-1], int)
            again = again[unread[again]]
            turn = int((~np.isnan(marks.of_records)).sum()) + len(again)
            unread[again] = False
            found = int((marks.of_records > 0).sum())
            chosen = self._strategy.choose(estimate, np.flatnonzero(unread), n, turn, found)
            records = np.concatenate([again, chosen])[:n]
            marks.offer(records, self.goal, self._records.fingerprint(allowed))
        return self._records.rows[records]

    def reason(self, row: int) -> str:
        """Why a row is worth reading, in one sentence."""
        return self._strategy.reason(self._records_of(row).item())

    def mark(self, rows: ArrayLike, labels: ArrayLike) -> None:
        """Say of each row whether it is a match. Marking a row again corrects it."""
        rows, labels = self._rows(rows), as_yes_or_no(labels, "labels")
        require_same_length(rows=rows, labels=labels)
        self._change(self._marks.set, rows.tolist(), labels.tolist())

    def skip(self, rows: ArrayLike) -> None:
        """Leave rows undecided. `can_stop` takes each for a match that has not been found."""
        rows = self._rows(rows)
        self._change(self._marks.set, rows.tolist(), [None] * len(rows))

    def unmark(self, rows: ArrayLike) -> None:
        """Take marks or skips back. Those rows are the next to be offered."""
        self._change(self._marks.remove, self._rows(rows).tolist()[::-1])

    def restore(self, rows: ArrayLike, labels: Iterable[object], tickets: Iterable[object]) -> None:
        """Take up stored marks: the columns of `history`, with rows as they are in this pile.

        A label of None is a skip. A row without a valid ticket counts as the reader's own choice.
        """
        rows, labels, tickets = self._rows(rows), list(labels), list(tickets)
        require_same_length(rows=rows, labels=labels, tickets=tickets)
        labels = [None if pd.isna(x) else as_yes_or_no(x, "labels").item() for x in labels]
        self._change(self._marks.restore, rows.tolist(), labels, map(Ticket.parse, tickets))

    def _change(self, apply: Callable[..., None], *columns: Iterable[object]) -> None:
        with self._lock:
            for entry in zip(*columns, strict=True):
                apply(*entry)
        self._refitter.outdate()

    def _rows(self, rows: ArrayLike) -> np.ndarray:
        return as_rows(rows, len(self._records.of_rows))

    def _records_of(self, rows: ArrayLike) -> np.ndarray:
        return self._records.of_rows[self._rows(rows)]

    def tickets(self, rows: ArrayLike) -> list[str]:
        """For each row, a short code for how and when it was offered; "" if it never was."""
        records = self._records_of(rows).tolist()
        with self._lock:
            return [str(self._marks.tickets.get(record, "")) for record in records]

    def copies(self, row: int) -> np.ndarray:
        """The row and its duplicates."""
        return np.flatnonzero(self._records.of_rows == self._records_of(row).item())

    @property
    def duplicate_of(self) -> np.ndarray:
        """For every row, the row that stands for its record, or -1 if it is that row."""
        standing = self._records.rows[self._records.of_rows]
        return np.where(standing == np.arange(len(standing)), -1, standing)

    @property
    def known(self) -> np.ndarray:
        """For every row, 1 if it duplicates an example, 0 if a counter-example, and else NaN."""
        return self._records.known[self._records.of_rows]

    @property
    def counts(self) -> Counts:
        """How many rows, duplicates and records there are, and how many are decided."""
        with self._lock:
            return self._marks.counts

    @property
    def history(self) -> pd.DataFrame:
        """The `row`, `label` and `ticket` of each mark and skip, in reading order.

        `offered_for` is the goal under which the row was offered, or "" if you chose it.
        """
        with self._lock:
            entries = self._marks.history()
        columns = ["row", "label", "ticket", "offered_for"]
        return pd.DataFrame(entries, columns=columns, dtype=object).astype({"row": int})

    @property
    def skipped(self) -> np.ndarray:
        """The rows that were skipped and are still undecided."""
        with self._lock:
            rows = np.array(list(self._marks.of_rows), int)
            return rows[self._marks.is_skipped[self._records.of_rows[rows]]]

    @property
    def labels(self) -> np.ndarray:
        """For every row, 1 or 0 if it is known or its record is marked, and NaN if it is unread."""
        with self._lock:
            return self._marks.labels

    @property
    def curve(self) -> np.ndarray:
        """The number of matches that your marks had found after each record read."""
        with self._lock:
            return np.cumsum(self._marks.marked().labels)

    def _results(self) -> Results:
        estimate = self._refitter.latest()
        with self._lock:
            return Results(estimate, self._marks.labels, self._marks.decisions)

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
    def recall(self) -> float:
        """The estimated part of the matching records that has been found. It is no guarantee."""
        return self._results().recall

    @property
    def recall_interval(self) -> tuple[float, float]:
        """A 90% interval for `recall`."""
        return self._results().recall_interval

    @property
    def verdict(self) -> str:
        """How far `matches` can be trusted, in plain words."""
        return self._results().verdict.text

    def can_stop(self, recall: float = 0.95, among: ArrayLike | None = None) -> bool:
        """Whether that share of the matches has been found, at 95% confidence."""
        return self.stopping(recall, among).can_stop

    def stopping(self, recall: float = 0.95, among: ArrayLike | None = None) -> Stopping:
        """The test behind `can_stop`, which uses the marks alone, and how far away stopping is.

        Texts that `next` offered `among` some rows say nothing of the others. Pass the same mask
        here, to test that part of the pile.
        """
        allowed = self._among(among) & (self._records.sizes > 0)
        with self._lock:
            labels, passed_over = self._marks.search(self._records.fingerprint(allowed))
            unread, is_skipped = self._marks.is_undecided & allowed, self._marks.is_skipped
            test = decide(
                labels,
                found=int((self._marks.decisions[allowed] > 0).sum()),
                unread=int((unread & ~is_skipped).sum()),
                skipped=int((unread & is_skipped).sum()),
                passed_over=passed_over,
                recall=recall,
                likeliest_first=self.goal == "find_all",
            )
        return replace(test, more_by_estimate=self._results().to_read_for(recall))

    def explain(self, texts: Texts) -> pd.DataFrame:
        """As `OneClassTextClassifier.explain`, for the `scores` of texts that are unread."""
        results, model = self._results(), copy.copy(self._model)
        estimate = results.estimate
        return model._adopt(estimate.training, estimate.scorer, results.threshold).explain(texts)

    @property
    def classifier(self) -> OneClassTextClassifier:
        """A classifier that has learned the marks, to save or to use on new texts.

        Those come without marks, so its threshold is the best one for a pile that is unread.
        """
        self.wait()
        return copy.copy(self._model)._adopt_results(self._results())
