"""The score with a pile: one linear model over every modality, the latent and the strict score."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from keras_mvae.modalities.featurizer import COUNTS, Views
from keras_mvae.modalities.scaling import Scaling
from keras_mvae.modalities.vocabulary import Vocabulary, pack_buckets, unpack_buckets
from keras_mvae.scoring.positive_unlabeled import solve

# The mean squared length that each modality's features are given.
WEIGHTS = {
    "characters": 1.5,
    "vocabulary": 0.5,
    "vocabulary/expected": 2.0,
    "semantic": 0.3,
    "phrasing": 0.3,
    "linguistic": 0.25,
    "latent": 0.05,
    "familiarity": 0.05,
}
_OTHER_WEIGHT = 0.1
_LIMIT = 4.0
_DENSE_COLUMNS = 2_048


def _gram(rows: Any) -> np.ndarray:
    if not sparse.issparse(rows):
        return rows @ rows.T
    # A column that many rows share is quicker in a dense product.
    frequency = np.bincount(rows.indices, minlength=rows.shape[1])
    is_common = frequency > rows.shape[0] / 30
    by_column = rows.tocsc()
    rare = by_column[:, np.flatnonzero((frequency > 0) & ~is_common)]
    gram = (rare.tocsr() @ rare.T).toarray()
    common = np.flatnonzero(is_common)
    for start in range(0, len(common), _DENSE_COLUMNS):
        gram += _gram(by_column[:, common[start : start + _DENSE_COLUMNS]].toarray())
    return gram


@dataclass
class PileModel:
    """`corrections` turn the score of each pile document in `keys` into its leave-one-out one."""

    scaling: Scaling
    vocabularies: dict[str, Vocabulary]
    weights: dict[str, np.ndarray]
    intercept: float
    keys: np.ndarray
    corrections: np.ndarray

    @classmethod
    def fit(cls, views: Views, pile_keys: np.ndarray, has_keyword: bool) -> tuple[Self, np.ndarray]:
        """`views` are of the examples, then of the pile in the order of its sorted keys.

        Returns the model and every row's held-out score.
        """
        examples = len(views["length"]) - len(pile_keys)
        vocabularies = {name: Vocabulary.of(views[name]) for name in COUNTS if name in views}
        model = cls(Scaling.standard(views), vocabularies, {}, 0.0, pile_keys, np.zeros(0))
        blocks = model._features(views, is_training=True)
        gram = np.zeros((len(views["length"]),) * 2, np.float32)
        scales = {name: WEIGHTS.get(name, _OTHER_WEIGHT) for name in blocks}
        for name, rows in blocks.items():
            gram += _gram(rows * scales[name] ** 0.5)
        familiarity = blocks.get("familiarity", np.zeros((len(gram), 1), np.float32))
        solution = solve(gram, examples, familiarity[:, 0], has_keyword)
        for name, rows in blocks.items():
            model.weights[name] = scales[name] * (rows.T @ solution.coefficients)
        if "familiarity" in blocks:
            model.weights["familiarity"] += solution.prior_weight
        model.intercept = float(solution.coefficients.sum())
        fitted = sum(model.parts(views).values()) + model.intercept
        model.corrections = (solution.held_out - fitted)[examples:]
        return model, solution.held_out.astype(np.float64)

    def _features(self, views: Views, is_training: bool = False) -> dict[str, Any]:
        blocks = {
            name: np.nan_to_num(rows).clip(-_LIMIT, _LIMIT) / rows.shape[1] ** 0.5
            for name, rows in self.scaling(views).items()
        }
        for name, vocabulary in self.vocabularies.items():
            blocks[name] = vocabulary.tf_idf(views[name], is_training)
        return blocks

    def parts(self, views: Views) -> dict[str, np.ndarray]:
        parts: dict[str, np.ndarray] = {}
        for name, rows in self._features(views).items():
            modality = name.removesuffix("/expected")
            parts[modality] = parts.get(modality, 0) + (rows @ self.weights[name]).astype(float)
        return parts

    def score(self, views: Views, keys: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        corrections = np.where(self.keys[places] == keys, self.corrections[places], 0)
        return sum(self.parts(views).values()) + self.intercept + corrections

    def get_state(self) -> dict[str, Any]:
        return vars(self) | {
            "scaling": asdict(self.scaling),
            "vocabularies": {name: known.get_state() for name, known in self.vocabularies.items()},
            "weights": self.weights | {n: pack_buckets(self.weights[n]) for n in self.vocabularies},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        vocabularies = {
            n: Vocabulary.from_state(known) for n, known in state["vocabularies"].items()
        }
        weights = state["weights"] | {n: unpack_buckets(state["weights"][n]) for n in vocabularies}
        scaling, keys = Scaling(**state["scaling"]), state["keys"]
        return cls(scaling, vocabularies, weights, state["intercept"], keys, state["corrections"])
