"""Learns from the examples and the marks, on the features that the first fit made."""

from dataclasses import dataclass, field
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_random_state

from keras_mvae.classifier import OneClassTextClassifier
from keras_mvae.documents.reading import read_documents
from keras_mvae.review.calibration import Calibration, Evidence, Prior
from keras_mvae.review.head import Blocks, Head, Penalties, take
from keras_mvae.review.pile import Pile

_MOST_SHARE = 0.9
# In a pile with no match, the best F1 is next to nothing, and any text would be worth a guess.
_LOWEST_CHANCE = 0.1


@dataclass(frozen=True)
class Fit:
    """One fit. `scores` and `probabilities` are each group's, as if it were unread."""

    weights: dict[str, np.ndarray]
    bias: float
    scores: np.ndarray
    probabilities: np.ndarray
    threshold: float
    calibration: Calibration


def cut_off(
    scores: np.ndarray, chances: np.ndarray, sizes: np.ndarray, found: float, recall: float | None
) -> float:
    """The threshold with the best expected F1, or with that `recall`, beside `found` matches."""
    order = np.flatnonzero(sizes)[np.argsort(-scores[sizes > 0])]
    right = found + np.append(0, np.cumsum((chances * sizes)[order]))
    accepted = found + np.append(0, np.cumsum(sizes[order]))
    if recall is None:
        count = np.argmax(right / np.maximum(accepted + right[-1], 1e-9))
        count = min(count, (chances[order] >= _LOWEST_CHANCE).sum())
    else:
        count = np.searchsorted(right, recall * right[-1])
    edges = np.concatenate([[scores.max() + 0.1], scores[order], [scores.min() - 0.1]])
    return float(edges[count : count + 2].mean())


def _stacked(parts: list[Blocks]) -> Blocks:
    return {
        name: sparse.vstack([part[name] for part in parts], "csr")
        if sparse.issparse(block)
        else np.vstack([part[name] for part in parts])
        for name, block in parts[0].items()
    }


def _distinct(data: Any, argument: str) -> tuple[Pile, Any]:
    """Documents as groups of near-copies, and one document of each group."""
    texts = read_documents(data, argument, {}).texts
    pile = Pile.of(texts)
    if isinstance(data, pd.DataFrame):
        return pile, data.iloc[pile.rows]
    return pile, [texts[row] for row in pile.rows]


@dataclass
class Learner:
    """`features` has a row for each of the pile's groups, then one for each of `kinds`."""

    model: OneClassTextClassifier
    pile: Pile
    keys: np.ndarray  # by which `model` knows each row of the pile
    features: Blocks
    kinds: np.ndarray  # "interest", "counter_examples" or "description"
    seed: int
    penalties: Penalties = field(default_factory=Penalties)
    prior: Prior = field(default_factory=Prior)

    @classmethod
    def start(
        cls, model: OneClassTextClassifier, pile: Any, description: str | None, **given: Any
    ) -> Self:
        """Fit `model`, and take its features of every text."""
        groups, documents = _distinct(pile, "pile")
        model.fit(**given, unlabeled=pile, description=description)
        parts, kinds = [model.features(documents)], []
        for kind, data in given.items():
            if data is not None and len(data):
                own, documents = _distinct(data, kind)
                parts.append(take(model.features(documents), np.flatnonzero(own.sizes)))
                kinds += [kind] * np.count_nonzero(own.sizes)
        if description:
            parts.append(model.features(description, is_description=True))
            kinds.append("description")
        seed = int(check_random_state(model.random_state).randint(2**30))
        keys = read_documents(pile, "pile", model.columns_).keys
        return cls(model, groups, keys, _stacked(parts), np.array(kinds), seed)

    def __post_init__(self) -> None:
        self._given = len(self.pile.sizes) + np.arange(len(self.kinds))
        texts = np.random.default_rng(self.seed).permutation(np.flatnonzero(self.pile.sizes))
        self._head = Head(self.features, texts[: self.penalties.background_size], self.penalties)

    def fit(self, groups: np.ndarray, labels: np.ndarray, offered: np.ndarray) -> Fit:
        """Learn the `labels` of `groups`, of which the review `offered` some."""
        sizes = self.pile.sizes
        is_match = np.append(self.kinds != "counter_examples", labels)
        solution = self._head.fit(np.concatenate([self._given, groups]), is_match)
        unread, found = sizes.copy(), sizes[groups[labels]].sum()
        unread[groups] = 0

        def with_target_for_others(target: float) -> Fit:
            targets = np.array([1, target])
            of_pile = solution.scores[np.flatnonzero(sizes)] @ targets
            mean, spread = of_pile.mean(), max(of_pile.std(), 1e-9)
            scores = (solution.scores @ targets - mean) / spread
            marked = scores[groups]
            evidence = Evidence(
                pile=(of_pile - mean) / spread,
                examples=scores[self._given[self.kinds == "interest"]],
                offered=(marked[offered & labels], marked[offered & ~labels]),
                picked=(marked[~offered & labels], marked[~offered & ~labels]),
            )
            calibration = Calibration.fit(evidence, cast(float, self.model.pile_share_), self.prior)
            scores = scores[: len(sizes)]
            chances = calibration.probabilities(scores)
            weights = {name: own @ targets / spread for name, own in solution.weights.items()}
            bias = float((solution.bias @ targets - mean) / spread)
            threshold = cut_off(scores, chances, unread, found, self.model.recall)
            return Fit(weights, bias, scores, chances, threshold, calibration)

        # The average text's target is 0, so the others' depends on the share, and that on the fit.
        first = with_target_for_others(0)
        if is_match.all():
            return first
        share = min((found + first.probabilities @ unread) / sizes.sum(), _MOST_SHARE)
        return with_target_for_others(-share / (1 - share))
