"""A reader who knows every label works through a review."""

from typing import Any

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.one_class.suite import Task, task, tasks
from keras_mvae import OneClassTextClassifier
from keras_mvae.documents.reading import Texts
from keras_mvae.documents.training_set import Question
from keras_mvae.review import Review
from keras_mvae.scoring.search import PileSearch

RECALLS = 0.8, 0.95
MARKS = 0, 20, 40, 100
SEARCH_BATCH = 10
_CLASSIFY_BATCH = 20


def rare_tasks(*parts: str) -> list[Task]:
    return [each for part in parts for each in tasks(part) if each.truth.mean() < 0.15]


def whole_review() -> Task:
    return task("review_nudging", "included")


def first_fit(
    examples: Texts, pile: Texts, counter_examples: Texts | None = None, **settings: Any
) -> tuple[OneClassTextClassifier, PileSearch]:
    model = OneClassTextClassifier(**settings)
    return model, PileSearch(model._training(Question(examples, counter_examples), pile))


class SharedStart(Review):
    """A review that reuses a `first_fit`, which is most of the cost of a simulation."""

    def __init__(
        self, start: tuple[OneClassTextClassifier, PileSearch], goal: str, background: bool = False
    ) -> None:
        self._begin(*start, goal, background)


def read(review: Review, truth: np.ndarray, count: int) -> np.ndarray:
    rows = review.next(count)
    review.mark(rows, truth[rows])
    return rows


def _on_unread(truth: np.ndarray, scores: np.ndarray, ending: str) -> dict[str, float]:
    if not truth.std():  # every match has been marked
        return {}
    return {
        f"f1_{ending}": f1_score(truth, scores > 0),
        f"auroc_{ending}": roc_auc_score(truth, scores),
    }


def figures(review: Review, truth: np.ndarray, first_scores: np.ndarray) -> dict[str, Any]:
    """How right a review is, and how right it would be had it learned nothing from its marks."""
    unread, (low, high) = np.isnan(review.labels), review.share_interval
    share = truth.mean()
    return {
        "marks": len(review.curve),
        "f1": f1_score(truth, review.matches),
        "f1_unlearned": f1_score(truth, np.where(unread, first_scores > 0, review.matches)),
        **_on_unread(truth[unread], review.scores[unread], "unread"),
        **_on_unread(truth[unread], first_scores[unread], "unread_unlearned"),
        "found": truth[~unread].sum() / truth.sum(),
        "within": share / 1.5 <= review.share <= share * 1.5,
        "holds": low <= share <= high,
        "width": high / max(low, 1 / len(truth)),
        "chances": review.probabilities[unread],
        "labels": truth[unread],
    }


def classify(review: Review, truth: np.ndarray) -> list[dict[str, Any]]:
    """The figures after each number of `MARKS`."""
    results, first_scores = [], review.scores
    for marks in MARKS:
        while len(review.curve) < marks:
            read(review, truth, _CLASSIFY_BATCH)
        results.append(figures(review, truth, first_scores))
    return results


def classify_at_random(review: Review, truth: np.ndarray, seed: int) -> dict[str, Any]:
    """The figures after as many marks on rows drawn at random."""
    rows, first_scores = np.random.default_rng(seed).permutation(len(truth)), review.scores
    review.mark(rows[: MARKS[-1]], truth[rows[: MARKS[-1]]])
    return figures(review, truth, first_scores) | {"marks": f"{MARKS[-1]} at random"}


def parts_read(found: np.ndarray, truth: np.ndarray) -> dict[float, float]:
    """The part of the pile read to reach each recall, given the matches found after each text."""
    reads = np.searchsorted(found, np.multiply(RECALLS, truth.sum()) - 1e-9) + 1
    return dict(zip(RECALLS, np.where(reads > len(found), 1, reads / len(truth)), strict=True))


def search(review: Review, truth: np.ndarray) -> dict[float, float]:
    """Read until the last of `RECALLS`.

    A peer asks about every near-copy, so they count as read here too. A match whose near-copy was
    marked no is never found.
    """
    found: list[bool] = []
    while sum(found) < RECALLS[-1] * truth.sum() and len(rows := read(review, truth, SEARCH_BATCH)):
        for row in rows:
            found.extend(truth[row] & truth[review.copies(row)])
    return parts_read(np.cumsum(found), truth)


def read_until_stop(review: Review, truth: np.ndarray) -> dict[str, float]:
    """Ask `can_stop` after every ten texts, and refit after every 50."""
    while not review.can_stop():
        for rows in np.array_split(review.next(50), 5):
            review.mark(rows, truth[rows])
            if review.can_stop():
                break
    recall = (truth & (review.labels == 1)).sum() / truth.sum()
    return {"matches": truth.sum(), "recall": recall, "read": len(review.curve) / len(truth)}
