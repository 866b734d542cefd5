"""A reader who knows every label works through a review."""

from typing import Any

import numpy as np

from keras_mvae import OneClassTextClassifier
from keras_mvae.documents.reading import Texts
from keras_mvae.documents.training_set import Question
from keras_mvae.review import Review
from keras_mvae.scoring.search import PileSearch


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
