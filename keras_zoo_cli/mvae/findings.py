"""What came of a search, with or without marks, in the form that outputs and reports need."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_zoo_cli.mvae import wording
from keras_zoo_cli.mvae.documents import Pile
from keras_zoo_cli.mvae.review.marks import NO, YES
from keras_zoo_cli.outputs import Results, with_results


def decisions(scores: np.ndarray) -> Results:
    return {"score": scores, "prediction": np.where(scores > 0, 1, -1)}


@dataclass(frozen=True)
class Findings:
    pile: Pile
    model: Any
    scores: np.ndarray
    interval: wording.Interval
    verdict: str
    review: Any = None

    @classmethod
    def of_model(cls, pile: Pile, model: Any) -> Self:
        scores = np.asarray(model.pile_scores_)
        return cls(pile, model, scores, model.pile_share_interval_, model.verdict_)

    @classmethod
    def of_review(cls, pile: Pile, review: Any) -> Self:
        if not len(review.curve):
            return cls.of_model(pile, review.classifier)
        interval, verdict = review.share_interval, review.verdict
        return cls(pile, review.classifier, review.scores, interval, verdict, review)

    @property
    def headline(self) -> str:
        total, shares = len(self.scores), wording.share_range(self.interval)
        counts = f"{wording.count_range(self.interval, total)} of its {total:,} texts"
        if self.interval[0] == self.interval[1]:
            return f"Matches make up {shares} of the pile: {counts}."
        if self.model.trust_ == "cannot tell":
            return f"Matches could make up anything from {shares} of the pile's {total:,} texts."
        return f"Matches probably make up {shares} of the pile: {counts} (a 90% interval)."

    @property
    def summary(self) -> str:
        accepted = wording.counted(int((self.scores > 0).sum()), "text")
        guess = ", as a guess" if self.model.trust_ == "cannot tell" else ""
        return f"{self.headline}\n{self.verdict}\nThe model accepts {accepted}{guess}."

    def ranked(self) -> pd.DataFrame:
        """Every row of the pile with its results, best first."""
        results, pile = dict(decisions(self.scores)), self.pile
        if self.review is not None:
            labels = self.review.labels
            results["probability"] = self.review.probabilities.round(3)
            results["your_mark"] = np.array([{1: YES, 0: NO}.get(x) for x in labels], object)
        unusable = np.flatnonzero(pile.problems != "")
        table = with_results(pile.rows, results, pile.problems, explain=bool(len(unusable)))
        return table.iloc[[*pile.usable[np.argsort(-self.scores, kind="stable")], *unusable]]
