"""How a description enters the learner: by its words, and by the reader's view of the texts.

The reader is slow, so on a large pile most texts lack its view. A ridge regression on the other
features, the MVAE's latent among them, carries its log-odds to those. It also corrects the texts
that were read, since texts that are alike tend to be of one kind.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse

from keras_mvae.constants import CONSTANTS
from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.tfidf import gram
from keras_mvae.scoring.scorer import Parts
from keras_zoo_core.encoders.pooling import unit_rows

_STATE_DIRECTIONS = 32


def as_typical(features: Views, described: np.ndarray, sampled: int) -> Views:
    """Make each `described` row a typical text of the pile, to which its words are added.

    By itself a description lacks nearly all of the usual words, so the shortest texts would win.
    That lack is also most of its latent, unless an encoder has read it.
    """
    features = dict(features)
    for name, rows in features.items() if len(described) else ():
        is_described = np.isin(np.arange(rows.shape[0]), described)[:, None].astype(np.float32)
        if sparse.issparse(rows):
            mean = sparse.csr_array(rows[:sampled].mean(0)[None].astype(np.float32))
            features[name] = rows + sparse.csr_array(is_described) @ mean
        elif name == "latent" and "semantic" not in features:
            features[name] = rows * (1 - is_described)
    return features


def regression(features: Views, targets: np.ndarray) -> tuple[Parts, np.ndarray, float]:
    """Ridge regression's weights and intercepts, and the variance of the features."""
    kernel = np.sum([gram(rows) for rows in features.values()], axis=0, dtype=float)
    along_mean = kernel.mean(0)
    kernel += along_mean.mean() - along_mean - along_mean[:, None]
    variance = max(kernel.diagonal().mean(), 1e-6)
    penalty = CONSTANTS["reader/penalty"] * variance * np.eye(len(kernel))
    # Centred targets make each column sum to 0, so the features need no centring of their own.
    coefficients = linalg.solve(kernel + penalty, targets - targets.mean(0), assume_a="pos")
    weights = {name: (rows.T @ coefficients).astype(np.float32) for name, rows in features.items()}
    return weights, targets.mean(0) - along_mean @ coefficients, variance


@dataclass
class Judgement:
    """Makes a block of features: a column for each description, and then the reader's state."""

    weights: Parts
    intercepts: np.ndarray
    state_origin: np.ndarray
    state_basis: np.ndarray  # its leading directions, each of one spread
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, features: Views, view: np.ndarray, descriptions: int, sampled: int) -> Self:
        """Learn from rows that were read, of which the first `sampled` stand for the pile."""
        weights, intercepts, variance = regression(features, view[:, :descriptions])
        states = view[:sampled, descriptions:]
        _, spreads, directions = linalg.svd(states - states.mean(0), full_matrices=False)
        basis = (directions.T / (spreads + 1e-3 * spreads[0] + 1e-12))[:, :_STATE_DIRECTIONS]
        judgement = cls(weights, intercepts, states.mean(0), basis, np.zeros(1), np.ones(1))
        block = judgement.block(features, view)[:sampled]
        judgement.centre = block.mean(0)
        of_scores = CONSTANTS["reader/score"] / (block[:, :descriptions].var(0) + 1e-6)
        of_state = np.full(basis.shape[1], CONSTANTS["reader/state"])
        judgement.scale = np.sqrt(variance * np.append(of_scores, of_state))
        return judgement

    def carried(self, features: Views) -> np.ndarray:
        """The log-odds that the reader is expected to give."""
        return sum((features[name] @ w for name, w in self.weights.items()), self.intercepts)

    def block(self, features: Views, view: np.ndarray | None) -> np.ndarray:
        """Without a `view`, or in its missing rows, the judgement is the carried one alone."""
        carried = self.carried(features)
        count = carried.shape[1]
        if view is None:
            view = np.full((len(carried), count + len(self.state_origin)), np.nan, np.float32)
        own = np.where(np.isnan(view[:, :count]), carried, view[:, :count])
        states = unit_rows((view[:, count:] - self.state_origin) @ self.state_basis)
        block = np.hstack([own + CONSTANTS["reader/carried"] * carried, states])
        return (np.nan_to_num(block - self.centre) * self.scale).astype(np.float32)


def description_rows(of_pile: np.ndarray, count: int) -> np.ndarray:
    """In the block, a description stands for a text that clearly fits it, and says no more.

    So it is one more labelled row for the learner, which examples and marks can outweigh.
    """
    return CONSTANTS["reader/description"] * np.eye(count, of_pile.shape[1]) * of_pile.std(0)
