"""What all scorers share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.scaling import Scaling
from keras_mvae.scoring.latent import LatentModel
from keras_zoo_core.encoders.pooling import unit_rows

Parts = dict[str, np.ndarray]


def content(scaling: Scaling, scaled: Views) -> np.ndarray:
    """Vectors of what documents say, in which to look for the nearest example."""
    if "semantic" in scaled:
        return unit_rows(scaled["semantic"])
    dense = scaling.dense(scaled)
    chosen = [dense[name] for name in ("vocabulary", "characters") if name in dense]
    return unit_rows(np.nan_to_num(np.hstack(chosen or list(dense.values()))))


@dataclass
class Scorer(ABC):
    """A score is a baseline plus one part for each modality. `examples` are their `content`."""

    latent: LatentModel
    examples: np.ndarray

    @abstractmethod
    def parts(self, views: Views) -> Parts:
        """What each modality adds to the score."""

    def baseline(self, views: Views, keys: np.ndarray) -> np.ndarray:
        """The rest of the score. `keys` are the documents' hashes."""
        return np.zeros(len(keys))

    def score(self, views: Views, keys: np.ndarray) -> np.ndarray:
        return sum(self.parts(views).values(), self.baseline(views, keys))

    def encode(self, views: Views) -> np.ndarray:
        return self.latent.encode(views)

    def nearest_example(self, views: Views) -> np.ndarray:
        vectors = content(self.latent.scaling, self.latent.scaling(views))
        return pairwise_distances_argmin(vectors, self.examples)

    def get_state(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"latent": self.latent.get_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        state = state | {"latent": LatentModel.from_state(state["latent"])}
        return cls(**state)
