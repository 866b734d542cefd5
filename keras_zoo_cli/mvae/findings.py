"""What came of a search, with or without marks, in the form that outputs and reports need."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from keras_zoo_cli.mvae import wording
from keras_zoo_cli.mvae.screening import Screening
from keras_zoo_cli.mvae.sheets import ID, mark_columns
from keras_zoo_cli.outputs import Results, with_results

log = logging.getLogger(__name__)

_KNOWN_AS = {1: "example", 0: "counter-example"}


def decisions(scores: np.ndarray) -> Results:
    return {"score": scores, "prediction": np.where(scores > 0, 1, -1)}


class Findings:
    def __init__(self, screening: Screening) -> None:
        self.screening, self.search, self.pile = screening, screening.search, screening.pile
        self.review = review = screening.review
        self.model, self.scores, self.counts = review.classifier, review.scores, review.counts
        self.interval, self.verdict = review.share_interval, review.verdict
        self.has_marks = bool(screening.lessons)
        self.is_record = (review.duplicate_of < 0) & (self.pile.problems == "")

    @property
    def headline(self) -> str:
        total, shares = self.counts.rows - self.counts.blank, wording.share_range(self.interval)
        texts = f"{total:,} {'rows, duplicates included' if self.counts.duplicates else 'texts'}"
        counts = f"{wording.count_range(self.interval, total)} of its {texts}"
        if self.interval[0] == self.interval[1]:
            return f"Matches make up {shares} of the pile: {counts}."
        if self.model.trust_ == "cannot tell":
            return f"Matches could make up anything from {shares} of the pile's {texts}."
        return f"Matches probably make up {shares} of the pile: {counts} (a 90% interval)."

    @property
    def summary(self) -> str:
        accepted = wording.counted(int((self.scores[self.is_record] > 0).sum()), "text")
        guess = ", as a guess" if self.model.trust_ == "cannot tell" else ""
        return f"{self.headline}\n{self.verdict}\nThe model accepts {accepted}{guess}."

    def say(self) -> None:
        """Doubt is a warning, so that --quiet does not hide it."""
        is_clear = self.model.trust_ == "clear" or not self.counts.unscreened
        log.log(logging.INFO if is_clear else logging.WARNING, "%s", self.summary)
        log.info("%s", wording.counts(self.counts))
        if not self.has_marks or self.review.goal != "find_all":
            return
        stopping = self.screening.stopping()
        if self.counts.unscreened and self.counts.included:
            estimate = wording.recall_estimate(self.review.recall_interval)
            more = wording.counted(stopping.more_by_estimate, "more text")
            cost = f" Reaching {100 * self.screening.recall:g}% should take about {more}."
            log.info("Estimate: %s%s", estimate, "" if stopping.estimate_reached else cost)
        log.info("Guarantee: %s", stopping.message)

    def ranked(self, path: Path | None, only: str | None = None) -> pd.DataFrame:
        """The pile's rows and results for `path`: best first, each duplicate under its record."""
        pile, review, results = self.pile, self.review, dict(decisions(self.scores))
        originals, is_usable = review.duplicate_of, pile.problems == ""
        if self.has_marks:
            results["probability"] = review.probabilities.round(3)
            results |= mark_columns(self.screening)
            if path and path.suffix.lower() == ".ris":  # Nobody types marks into that.
                del results[ID]
        if self.counts.known:
            results["known_as"] = np.array([_KNOWN_AS.get(label) for label in review.known], object)
        if self.has_marks or self.counts.duplicates:
            places = [pile.place(row) if row >= 0 else None for row in originals]
            results["duplicate_of"] = np.array(places, object)
        usable = {name: values[is_usable] for name, values in results.items()}
        table = with_results(pile.rows, usable, pile.problems, explain=not is_usable.all())
        records = np.where(originals < 0, np.arange(len(originals)), originals)
        order = np.lexsort([originals >= 0, records, -self.scores[records], ~is_usable])
        if only:
            no_guesses = only == "included" or (self.has_marks and review.goal == "find_all")
            is_kept = review.labels == 1 if no_guesses else self.scores > 0
            order = order[(is_kept & self.is_record)[order]]
        return table.iloc[order]
