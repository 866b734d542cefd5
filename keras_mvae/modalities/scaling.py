"""Puts modalities on one scale. All of it is learned in `fit`, never from a batch."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_mvae.modalities.featurizer import EMBEDDINGS, Views, dense_modalities

# Shares of words and characters are coarse, so a measure that never varied gets some slack.
_SLACK = {"linguistic": 0.02, "liwc": 0.02, "geolocation": 0.005, "vocabulary/expected": 1.0}
_LIMIT = 1e4


@dataclass
class Scaling:
    centres: dict[str, np.ndarray]
    scales: dict[str, np.ndarray]

    @classmethod
    def standard(cls, views: Views) -> Self:
        """Zero mean and unit variance. Directions in space share one scale, to keep angles."""
        centres, scales = {}, {}
        for name in dense_modalities(views):
            values = views[name]
            present = np.maximum((~np.isnan(values)).sum(0, dtype=values.dtype), 1)
            centres[name] = np.nansum(values, 0) / present
            variance = np.nansum((values - centres[name]) ** 2, 0) / present
            if name in (*EMBEDDINGS, "geolocation"):
                variance = variance.mean(keepdims=True)
            scale = np.sqrt(variance) + _SLACK.get(name, 0)
            scales[name] = np.where(scale > 1e-9 * np.abs(centres[name]).max(), scale, 1)
        return cls(centres, scales)

    @classmethod
    def as_in_paper(cls, views: Views) -> Self:
        """Embeddings and places as they are; other measures from 0 to 1."""
        centres, scales = {}, {}
        for name in dense_modalities(views):
            values = views[name]
            if name in (*EMBEDDINGS, "geolocation"):
                values = np.array([[0], [1]], np.float32)
            centres[name] = np.nan_to_num(np.fmin.reduce(values))
            span = np.fmax.reduce(values) - centres[name]
            scales[name] = np.where(span > 0, span, 1)
        return cls(centres, scales)

    def __call__(self, views: Views) -> dict[str, np.ndarray]:
        """The scaled dense views. A lone missing value becomes 0; a missing row stays NaN."""
        scaled = {}
        for name, centre in self.centres.items():
            values = ((views[name] - centre) / self.scales[name]).clip(-_LIMIT, _LIMIT)
            gaps = np.isnan(values)
            if gaps.any():
                values[gaps & ~gaps.all(1, keepdims=True)] = 0
            scaled[name] = values.astype(np.float32, copy=False)
        return scaled
