"""The score without a pile: how familiar a document is in each modality.

Each measure is put in standard deviations of the examples' own values, with each example left
out in turn. The score is their weighted sum.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, sparse
from sklearn.metrics.pairwise import euclidean_distances

from keras_mvae.constants import constant
from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.scaling import Scaling
from keras_mvae.modalities.tfidf import TfIdf, with_values
from keras_mvae.networks.inputs import is_missing
from keras_mvae.scoring.latent import Callbacks, LatentModel
from keras_mvae.scoring.scorer import Parts, Scorer, content
from keras_zoo_core.encoders.pooling import unit_rows

# A share from a handful of words is mostly luck: add this much of a typical document to each.
_PRIOR_SHARE, _MOST_PRIOR_ITEMS = 0.25, 50.0
_FREE_MEAN = 100.0  # a constant in the kernel, which lets the examples' mean be fitted
_LIMIT, _SKETCH = 20.0, 1024
_CONTRAST = "contrast/counter_examples"


class GaussianProcess:
    """Minus the part of a vector that a blend of the examples' vectors cannot reconstruct.

    This is minus the variance of a Gaussian process, whose leave-one-out values are exact.
    """

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows.astype(np.float64)
        distances = euclidean_distances(self.rows, squared=True)
        self.width = 2 * distances.mean() + 1e-3
        kernel = np.exp(-distances / self.width)
        noise = 1.01 - kernel.mean()
        self.inverse = linalg.inv(kernel + _FREE_MEAN + noise * np.eye(len(rows)), assume_a="pos")
        self.held_out = noise - 1 / self.inverse.diagonal()

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        distances = euclidean_distances(np.nan_to_num(rows), self.rows, squared=True)
        kernel = np.exp(-distances / self.width) + _FREE_MEAN
        explained = np.einsum("ij,ij->i", kernel @ self.inverse, kernel)
        return np.where(is_missing(rows), np.nan, explained - 1 - _FREE_MEAN)


def overlap(scaler: TfIdf, counts: sparse.csr_array, is_training: bool = False) -> Parts:
    """The share of a document's items that an example has, and how usual they are there."""
    frequency = scaler.frequency_of(counts) - int(is_training)
    items, total = np.diff(counts.indptr), max(int(scaler.frequency.sum()), 1)
    prior = min(_PRIOR_SHARE * total / scaler.documents, _MOST_PRIOR_ITEMS)
    usual = scaler.frequency[scaler.frequency > 1].sum() / total
    known = with_values(counts, (frequency > 0).astype(float)).sum(1)
    typical = with_values(counts, frequency / (scaler.documents - int(is_training))).sum(1)
    return {
        "known": (known + prior * usual) / (items + prior),
        "typical": typical / np.sqrt(np.maximum(items, 1)),
    }


def _wording(scaling: Scaling, views: Views) -> np.ndarray:
    """Content, and a random projection of the counts that keeps items which no example has."""
    parts = [content(scaling, scaling(views))]
    for rows in filter(sparse.issparse, views.values()):
        signs = np.where(rows.indices & _SKETCH, 1, -1).astype(np.float32)
        folded = signs, rows.indices % _SKETCH, rows.indptr
        parts.append(unit_rows(sparse.csr_array(folded, (rows.shape[0], _SKETCH)).toarray()))
    return np.hstack(parts if "semantic" in views else parts[1:] or parts)


@dataclass
class FamiliarityScorer(Scorer):
    """`standards` hold each measure's mean, spread and weight. Measures are "kind/modality".

    `counter_examples` holds the wording of the examples, and then of the counter-examples.
    """

    vectors: Parts
    standards: dict[str, list[float]]
    counter_examples: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        latent: LatentModel,
        scaling: Scaling,
        views: Views,
        wrong: Views | None,
        callbacks: Callbacks,
    ) -> tuple[Self, np.ndarray]:
        """Also return each example's score from measures that left it out."""
        scaled = scaling(views)
        latent.fit(scaling, scaled, callbacks)
        dense = {name: rows for name, rows in scaled.items() if not sparse.issparse(rows)}
        vectors = {name: rows[~is_missing(rows)] for name, rows in dense.items()}
        vectors = {name: rows for name, rows in vectors.items() if len(rows) > 1}
        scorer = cls(latent, content(scaling, scaled), vectors, {})
        if wrong is not None:
            scorer.counter_examples = np.vstack([_wording(scaling, v) for v in (views, wrong)])
        measures = scorer._overlaps(views, is_training=True)
        for name, process in scorer._processes.items():
            values = measures[f"variance/{name}"] = np.full(len(dense[name]), np.nan)
            values[~is_missing(dense[name])] = process.held_out
        weights = {key: constant(*key.split("/", 1)) for key in measures}
        weights[_CONTRAST] = sum(weights.values()) / 2
        measures |= scorer._contrast(views, is_training=True)
        for key, values in measures.items():
            scorer.standards[key] = [np.nanmean(values), np.nanstd(values) + 1e-3, weights[key]]
        return scorer, np.sum(list(scorer._weigh(measures).values()), axis=0)

    def _contrast(self, views: Views, is_training: bool = False) -> Parts:
        """How much nearer a document is to an example than to a counter-example."""
        if self.counter_examples is None:
            return {}
        likeness = _wording(self.latent.scaling, views) @ self.counter_examples.T
        if is_training:
            np.fill_diagonal(likeness, -np.inf)
        to_examples, to_others = np.split(likeness, [len(self.examples)], axis=1)
        return {_CONTRAST: to_examples.max(1) - to_others.max(1)}

    @cached_property
    def _processes(self) -> dict[str, GaussianProcess]:
        return {name: GaussianProcess(rows) for name, rows in self.vectors.items()}

    def _overlaps(self, views: Views, is_training: bool = False) -> Parts:
        return {
            f"{kind}/{name}": values
            for name, scaler in self.latent.scaling.scalers.items()
            if isinstance(scaler, TfIdf)
            for kind, values in overlap(scaler, views[name], is_training).items()
        }

    def measures(self, views: Views) -> Parts:
        scaled = self.latent.scaling({name: views[name] for name in self.vectors})
        near = {f"variance/{name}": self._processes[name](rows) for name, rows in scaled.items()}
        return near | self._overlaps(views) | self._contrast(views)

    def deviations(self, measures: Parts) -> Parts:
        return {
            key: _LIMIT * np.tanh(np.nan_to_num((measures[key] - mean) / spread) / _LIMIT)
            for key, (mean, spread, _) in self.standards.items()
        }

    def _weigh(self, measures: Parts) -> Parts:
        parts: Parts = {}
        for key, values in self.deviations(measures).items():
            modality = key.partition("/")[2]
            parts[modality] = parts.get(modality, 0) + self.standards[key][2] * values
        return parts

    def parts(self, views: Views) -> Parts:
        return self._weigh(self.measures(views))
