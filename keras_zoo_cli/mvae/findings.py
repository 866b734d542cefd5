"""What came of a search, with or without marks, in the form that outputs and reports need."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_zoo_cli.mvae import wording
from keras_zoo_cli.mvae.documents import Pile
from keras_zoo_cli.outputs import Results, with_results
from keras_zoo_cli.review.marks import NO, YES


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
    def summary(self) -> str:
        total, accepted = len(self.scores), int((self.scores > 0).sum())
        shares = wording.share_range(self.interval)
        if self.model.trust_ == "cannot tell":
            extent = f"Matches could make up anything from {shares} of the pile's {total:,} texts."
        else:
            counts = wording.count_range(self.interval, total)
            extent = (
                f"Matches probably make up {shares} of the pile: {counts} of its {total:,} texts "
                "(a 90% interval)."
            )
        return f"{self.verdict}\n{extent}\nThe model accepts {wording.counted(accepted, 'text')}."

    def ranked(self) -> pd.DataFrame:
        """Every row of the pile with its results, best first."""
        results, pile = dict(decisions(self.scores)), self.pile
        if self.review is not None:
            labels = self.review.labels
            results["probability"] = self.review.probabilities.round(3)
            results["your_mark"] = np.where(np.isnan(labels), None, np.where(labels == 1, YES, NO))
        unusable = np.flatnonzero(pile.problems != "")
        table = with_results(pile.rows, results, pile.problems, explain=bool(len(unusable)))
        return table.iloc[[*pile.usable[np.argsort(-self.scores, kind="stable")], *unusable]]
