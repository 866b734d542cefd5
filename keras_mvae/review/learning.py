"""Learns the marks."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_mvae.classifier import OneClassTextClassifier
from keras_mvae.modalities.documents import read_documents
from keras_mvae.review.calibration import Calibration


@dataclass(frozen=True)
class Pile:
    groups: np.ndarray
    first_rows: np.ndarray
    sizes: np.ndarray
    is_blank: np.ndarray
    fingerprint: str


@dataclass(frozen=True)
class Fit:
    scores: np.ndarray
    threshold: float
    probabilities: np.ndarray
    calibration: Calibration


class Learner:
    def __init__(
        self,
        model: OneClassTextClassifier,
        interest: Any,
        pile: Any,
        counter_examples: Any,
        description: str | None,
    ) -> None:
        more = {"counter_examples": counter_examples, "description": description}
        more = {name: value for name, value in more.items() if value is not None}
        self.model = model.fit(interest, unlabeled=pile, **more)
        documents = read_documents(pile, "pile", {})
        keys, first, groups = np.unique(documents.keys, return_index=True, return_inverse=True)
        sizes = np.bincount(groups, ~documents.is_blank)
        fingerprint = hashlib.blake2b(keys.tobytes(), digest_size=4).hexdigest()
        self.pile = Pile(groups, first, sizes, documents.is_blank, fingerprint)

    def fit(self, groups: np.ndarray, labels: np.ndarray, offered: np.ndarray) -> Fit:
        scores, real = (
            np.asarray(self.model.pile_scores_)[self.pile.first_rows],
            self.pile.sizes > 0,
        )
        scores = np.where(real, scores - scores[real].mean(), 0) / scores[real].std()
        calibration = Calibration.fit(
            scores[real],
            scores[:0],
            scores[groups[offered]],
            labels[offered],
            self.model.pile_share_,
        )
        chances = calibration.probabilities(scores)
        return Fit(scores, float(scores[chances < 0.5].max(initial=-9)), chances, calibration)
