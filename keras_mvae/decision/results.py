"""What is known of a pile: the last estimate, with the newest marks laid over it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from keras_mvae.decision.quirks import shared_quirks
from keras_mvae.decision.thresholds import pile_threshold
from keras_mvae.scoring.pile import PileScorer
from keras_mvae.scoring.search import SAMPLE, Estimate

BLANK_SCORE = -100.0
# What the verdict's words mean: an interval this wide tells nothing, and such an F1 is clear.
_USELESS_WIDTH, _CLEAR_F1 = 0.5, 0.7


class Verdict(NamedTuple):
    """`trust` is "clear", "uncertain" or "cannot tell"."""

    trust: str
    text: str

    def with_caveat(self, caveat: str) -> "Verdict":
        if not caveat:
            return self
        return Verdict(
            "uncertain" if self.trust == "clear" else self.trust, f"{self.text} {caveat}"
        )


def verdict_without_pile(recall: float | None) -> Verdict:
    aim = "Texts close to the examples are accepted."
    if recall:
        aim = f"The threshold is set to accept about {recall:.0%} of new texts like the examples."
    return Verdict(
        "uncertain",
        f"{aim} Without a pile to compare them with, there is no telling how many texts of other "
        "kinds will be accepted too.",
    )


def _roughly(share: float) -> str:
    percent = 5 * round(20 * share)
    return {0: "hardly any", 100: "nearly all"}.get(percent, f"about {percent}%")


class Results:
    """`labels` holds 1, 0 or NaN for each row, and `of_records` the same for each record."""

    def __init__(
        self,
        estimate: Estimate,
        labels: np.ndarray | None = None,
        of_records: np.ndarray | None = None,
    ) -> None:
        self.estimate, self._data = estimate, estimate.training.data
        self._records = records = self._data.records
        self._of_records = records.known if of_records is None else of_records
        self._labels = self._of_records[records.of_rows] if labels is None else labels
        self._is_unread = np.isnan(self._of_records) & (records.sizes > 0)
        self._is_text = ~self._data.pile.is_blank

    @cached_property
    def threshold(self) -> float:
        """For the unread records. The estimate's own is for new texts, none of which is marked."""
        estimate, is_unread = self.estimate, self._is_unread
        if not (self._has_marks and is_unread.any()):
            return estimate.threshold
        found = (self._of_records[self._records.is_open] > 0).sum()
        scores, chances = estimate.held_out[is_unread], estimate.chances[is_unread]
        return pile_threshold(scores, chances, estimate.training.recall, found)

    @cached_property
    def _beyond(self) -> float:
        """A move that takes a text past all others, and past any threshold."""
        scores = np.append(self.estimate.scores, [self.threshold, self.estimate.threshold])
        return np.nanmax(scores) - np.nanmin(scores) + 1

    @cached_property
    def _moves(self) -> np.ndarray:
        """A duplicate takes its record's score, and a decided text lies outermost."""
        scores, texts = self.estimate.scores, self._data.pile.texts
        standing = self._records.rows[self._records.of_rows]
        moves = self._beyond * np.nan_to_num(2 * self._labels - 1)
        for row in np.flatnonzero(standing != np.arange(len(texts))).tolist():
            if texts[row] != texts[standing[row]]:
                moves[row] += scores[standing[row]] - scores[row]
        return moves * self._is_text

    def _decisions(self, moves: np.ndarray, threshold: float) -> np.ndarray:
        return np.nan_to_num(self.estimate.scores + moves - threshold, nan=BLANK_SCORE)

    @cached_property
    def scores(self) -> np.ndarray:
        return self._decisions(self._moves, self.threshold)

    @cached_property
    def scorer(self) -> PileScorer:
        """It makes the same moves, and rejects the counter-examples."""
        moved, wrong = np.flatnonzero(self._moves), self._data.counter_examples.keys
        moves = np.append(self._moves[moved], np.full(len(wrong), -self._beyond))
        return self.estimate.scorer.moving(np.append(self._data.pile.keys[moved], wrong), moves)

    @property
    def scores_of_scorer(self) -> np.ndarray:
        """The rows' scores as new texts. Equal texts then score alike, whatever their DOIs."""
        keys, before = self._data.pile.keys, self.estimate.scorer
        moves = self.scorer.corrections_for(keys) - before.corrections_for(keys)
        return self._decisions(moves, self.estimate.threshold)

    @cached_property
    def probabilities(self) -> np.ndarray:
        guesses = self.estimate.chances[self._records.of_rows]
        return np.where(np.isnan(self._labels), guesses, self._labels)

    @property
    def share(self) -> float:
        return float(self.probabilities[self._is_text].mean())

    def _unread_matches(self, sizes: np.ndarray) -> np.ndarray:
        """A 90% interval, which takes in the mean even where a long tail pulls that outside."""
        estimate, sizes = self.estimate, sizes * self._is_unread
        low, high = estimate.calibration.count_interval(estimate.held_out, sizes)
        mean = estimate.chances @ sizes
        return np.array([min(low, mean), max(high, mean)])

    @cached_property
    def share_interval(self) -> tuple[float, float]:
        found = (self._labels[self._is_text] > 0).sum()
        low, high = (found + self._unread_matches(self._records.sizes)) / self._is_text.sum()
        return float(low), float(high)

    @cached_property
    def _found(self) -> int:
        return int((self._of_records[self._records.sizes > 0] > 0).sum())

    def _recall(self, missed: float) -> float:
        return float(self._found / (self._found + missed)) if missed else 1.0

    @property
    def recall(self) -> float:
        return self._recall(self.estimate.chances @ self._is_unread)

    @property
    def recall_interval(self) -> tuple[float, float]:
        fewest, most = self._unread_matches(np.ones(len(self._is_unread)))
        return self._recall(most), self._recall(fewest)

    def to_read_for(self, recall: float) -> int:
        """How many of the likeliest unread records would bring the estimated recall that far."""
        chances = np.sort(self.estimate.chances[self._is_unread])[::-1]
        found = self._found + np.append(0, np.cumsum(chances))
        return int(np.searchsorted(found, recall * found[-1]))

    @property
    def verdict(self) -> Verdict:
        """On `scores`, where the marks count as right."""
        if not self._is_unread.any():
            return Verdict("clear", "Every text has been read, so the answers are your own.")
        accepted = self.scores[self._is_text] > 0
        return self._judge(self.probabilities[self._is_text], accepted, "In this pile")

    @property
    def verdict_on_new_texts(self) -> Verdict:
        if not self._has_marks:
            return self.verdict
        estimate, is_open = self.estimate, self._records.is_open
        accepted = estimate.held_out[is_open] > estimate.threshold
        return self._judge(estimate.chances[is_open], accepted, "Among new texts")

    @property
    def _has_marks(self) -> bool:
        return bool((self._records.is_open & ~self._is_unread).any())

    def _judge(self, chances: np.ndarray, accepted: np.ndarray, where: str) -> Verdict:
        right, (low, high) = chances[accepted].sum(), self.share_interval
        known = self._records.sizes @ (self._records.known > 0) / self._is_text.sum()
        remedy = "More marks would help." if self._has_marks else "Marking some texts would help."
        if high - low > _USELESS_WIDTH:
            verdict = Verdict(
                "cannot tell",
                "The finder cannot tell which texts match, or how many. Either much of the pile "
                "is like what you gave, or that is too little or too subtle to learn from. The "
                f"order may still help, but the yes or no is a guess. {remedy}",
            )
        elif low <= known:
            verdict = Verdict(
                "uncertain",
                "The pile may hold no new match at all: its best texts could be mere look-alikes. "
                "Or the examples are narrower than the matches, and then most matches are missed. "
                "Read from the top to find out.",
            )
        else:
            is_clear = 2 * right / (accepted.sum() + chances.sum()) >= _CLEAR_F1
            verdict = Verdict(
                "clear" if is_clear else "uncertain",
                f"{where}, {_roughly(right / max(accepted.sum(), 1))} of the texts counted as "
                f"matches should be right, and they should hold {_roughly(right / chances.sum())} "
                f"of the true matches.{'' if is_clear else f' {remedy}'}",
            )
        if recall := self.estimate.training.recall:
            aim = f"The threshold is set to catch about {recall:.0%} of the matches."
            verdict = Verdict(verdict.trust, f"{verdict.text} {aim}")
        if self._has_marks:
            return verdict
        sample = [self._data.pile.texts[row] for row in self._data.shuffled[:SAMPLE]]
        return verdict.with_caveat(
            shared_quirks(self._data.examples.texts, sample, accepted.mean())
        )
