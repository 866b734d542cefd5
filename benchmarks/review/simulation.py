"""A reader who knows every label works through a review."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.one_class.suite import Task, task, tasks
from keras_mvae import OneClassTextClassifier
from keras_mvae.review import Review
from keras_mvae.review.learning import Learner

RECALLS = 0.8, 0.95
MARKS = 0, 40, 100
MEANS = "f1", "f1_unread", "auroc_unread", "found", "within", "holds"
SEARCH_BATCH = 10
_CLASSIFY_BATCH = 20


def rare_tasks(*parts: str) -> list[Task]:
    return [each for part in parts for each in tasks(part) if each.truth.mean() < 0.15]


def whole_review() -> Task:
    return task("review_nudging", "included")


def first_fit(job: Task, seed: int) -> Learner:
    model = OneClassTextClassifier(random_state=seed)
    return Learner.start(model, job.pile, None, interest=job.examples)


class SharedStart(Review):
    """A review that reuses a first fit, which is most of the cost of a simulation."""

    def __init__(
        self, learner: Learner, goal: str, background: bool = False, **changes: Any
    ) -> None:
        self._begin(replace(learner, **changes), goal, background)


def read(review: Review, truth: np.ndarray, count: int) -> np.ndarray:
    rows = review.next(count)
    review.mark(rows, truth[rows])
    return rows


def figures(review: Review, truth: np.ndarray) -> dict[str, Any]:
    """How right a review is, over the whole pile and over its unread rows."""
    unread, (low, high) = np.isnan(review.labels), review.share_interval
    matches, share, left = review.matches, truth.mean(), truth[unread]
    return {
        "marks": len(review.curve),
        "f1": f1_score(truth, matches),
        "f1_unread": f1_score(left, matches[unread]) if left.any() else np.nan,
        "auroc_unread": roc_auc_score(left, review.scores[unread]) if left.std() else np.nan,
        "found": truth[~unread].sum() / truth.sum(),
        "within": share / 1.5 <= review.share <= share * 1.5,
        "holds": low <= share <= high,
        "width": high / max(low, 1 / len(truth)),
        "chances": review.probabilities[unread],
        "labels": left,
    }


def classify(review: Review, truth: np.ndarray) -> list[dict[str, Any]]:
    """The figures after each number of `MARKS`."""
    results = []
    for marks in MARKS:
        while len(review.curve) < marks:
            read(review, truth, _CLASSIFY_BATCH)
        results.append(figures(review, truth))
    return results


def parts_read(found: np.ndarray, truth: np.ndarray) -> dict[float, float]:
    """The part of the pile read to reach each recall, given the matches found after each text."""
    reads = np.searchsorted(found, np.multiply(RECALLS, truth.sum()) - 1e-9) + 1
    return dict(zip(RECALLS, np.where(reads > len(found), 1, reads / len(truth)), strict=True))


def search(review: Review, truth: np.ndarray, batch: int = SEARCH_BATCH) -> dict[float, float]:
    """Read until the last of `RECALLS`. A match whose near-copy was marked no is never found."""
    found: list[int] = [0]
    while found[-1] < RECALLS[-1] * truth.sum() and len(rows := read(review, truth, batch)):
        for row in rows:
            found.append(found[-1] + truth[row] * truth[review.copies(row)].sum())
    return parts_read(np.array(found[1:]), truth)


def read_until_stop(review: Review, truth: np.ndarray) -> dict[str, float]:
    """Ask `can_stop` after every text, and refit after every 50."""
    while not review.can_stop():
        for row in review.next(50):
            review.mark(row, truth[row])
            if review.can_stop():
                break
    recall = (truth & (review.labels == 1)).sum() / truth.sum()
    return {"recall": recall, "read": len(review.curve) / len(truth)}
