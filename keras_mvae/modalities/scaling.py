"""Puts modalities on one scale. All of it is learned in `fit`, never from a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np

from keras_mvae.estimators.density import DensityFeatures
from keras_mvae.estimators.state import fitted_attributes, restore_attributes
from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.tfidf import TfIdf
from keras_zoo_core.encoders.pooling import unit_rows
from keras_zoo_core.standardizing import scaling_of, standardize

# Shares of words and characters are coarse, so a measure that never varied gets some slack.
_SLACK = {"linguistic": 0.02, "liwc": 0.02, "geolocation": 0.005}
_LIMIT = 1e4


def _keeping_missing_rows(scaled: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A lone missing value becomes 0, and a missing row stays NaN."""
    gaps = np.isnan(rows)
    if gaps.any():
        scaled[gaps] = 0
        scaled[gaps.all(1)] = np.nan
    return scaled.astype(np.float32, copy=False)


@dataclass
class Direction:
    """An embedding's direction from `centre`, at unit length."""

    centre: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> Self:
        present = rows[~np.isnan(rows).all(1)]
        return cls(unit_rows(np.nan_to_num(present)).sum(0) / max(len(present), 1))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        known = np.where(np.isnan(rows), 0, rows)
        return _keeping_missing_rows(unit_rows(unit_rows(known) - self.centre), rows)


@dataclass
class Standard:
    """Standard scores, shrunk to a mean squared length of 1 for a row."""

    mean: np.ndarray
    inverse: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, slack: float = 0.0) -> Self:
        mean, inverse = scaling_of(rows)
        if slack:
            inverse = np.where(inverse > 0, inverse / (1 + slack * inverse), np.float32(1 / slack))
        return cls(mean, inverse)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        # A far-off value is the very thing that marks a document as another kind.
        scores = standardize(rows, [self.mean, self.inverse], outlier_limit=np.inf)
        return _keeping_missing_rows(scores / rows.shape[1] ** 0.5, rows)


@dataclass
class Affine:
    """`(rows - centre) / scale`. The MVAE paper scales its measures to lie from 0 to 1."""

    centre: np.ndarray | float = 0.0
    scale: np.ndarray | float = 1.0

    @classmethod
    def of(cls, rows: np.ndarray) -> Self:
        least = np.nan_to_num(np.fmin.reduce(rows))
        span = np.fmax.reduce(rows) - least
        return cls(least, np.where(span > 0, span, 1))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        scaled = ((rows - self.centre) / self.scale).clip(-_LIMIT, _LIMIT)
        return _keeping_missing_rows(scaled, rows)


@dataclass
class Silhouettes:
    """Sentence vectors as `DensityFeatures`."""

    attributes: dict[str, Any]

    @classmethod
    def of(cls, rows: np.ndarray, n_clusters: Sequence[int], seed: int) -> Self:
        rows = rows[~np.isnan(rows).any(1)]
        counts = [min(k, len(rows) - 1) for k in n_clusters]
        return cls(fitted_attributes(DensityFeatures(counts, random_state=seed).fit(rows)))

    @cached_property
    def density(self) -> DensityFeatures:
        return restore_attributes(DensityFeatures(), self.attributes)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self.density.transform(rows).astype(np.float32)


Scaler = Direction | Standard | Affine | Silhouettes | TfIdf
_SCALERS = {scaler.__name__: scaler for scaler in get_args(Scaler)}


@dataclass
class Scaling:
    """A scaler for each modality."""

    scalers: dict[str, Scaler]

    @classmethod
    def standard(
        cls,
        views: Views,
        kinds: Mapping[str, str],
        n_clusters: Sequence[int],
        seed: int,
        origins: Mapping[str, np.ndarray] | None = None,
        sampled: int | None = None,
    ) -> Self:
        """Embeddings are measured from their mean or, if `origins` are given, from those.

        Counts may have more rows than the `sampled` ones, which then only add to the vocabulary.
        """
        scaling = cls({})
        for name, rows in views.items():
            scaler: Scaler
            if kinds[name] == "counts":
                scaler = TfIdf.of(rows, seed, sampled)
            elif kinds[name] == "density":
                scaler = Silhouettes.of(rows, n_clusters, seed)
            elif kinds[name] == "measures":
                scaler = Standard.of(rows, _SLACK.get(name, 0.0))
            elif origins is None:
                scaler = Direction.of(rows)
            else:
                scaler = Direction(origins.get(name, np.zeros(1, np.float32)))
            scaling.scalers[name] = scaler
        return scaling

    @classmethod
    def as_in_paper(cls, views: Views, n_clusters: Sequence[int], seed: int = 0) -> Self:
        """Embeddings, places and silhouettes as they are; other measures from 0 to 1."""

        def scaler(name: str, rows: np.ndarray) -> Scaler:
            if name == "density":
                return Silhouettes.of(rows, n_clusters, seed)
            return Affine() if name in ("semantic", "phrasing", "geolocation") else Affine.of(rows)

        return cls({name: scaler(name, rows) for name, rows in views.items()})

    def __call__(self, views: Views) -> Views:
        """The scaled views. Counts stay sparse."""
        return {name: scaler(views[name]) for name, scaler in self.scalers.items() if name in views}

    def dense(self, scaled: Views) -> dict[str, np.ndarray]:
        """Scaled views, with counts compressed."""
        return {
            name: scaler.compress(scaled[name]) if isinstance(scaler, TfIdf) else scaled[name]
            for name, scaler in self.scalers.items()
        }

    def get_state(self) -> dict[str, Any]:
        return {name: [type(s).__name__, asdict(s)] for name, s in self.scalers.items()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls({name: _SCALERS[kind](**values) for name, (kind, values) in state.items()})
