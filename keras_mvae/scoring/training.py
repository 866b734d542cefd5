"""What a fit is given, and the two ways of fitting without a pile."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from keras_mvae.constants import constant
from keras_mvae.documents.reading import Documents
from keras_mvae.documents.training_set import TrainingSet
from keras_mvae.modalities.embeddings import origins
from keras_mvae.modalities.featurizer import Featurizer
from keras_mvae.modalities.protocol import Views
from keras_mvae.modalities.scaling import Scaling
from keras_mvae.presets import FinderSettings
from keras_mvae.scoring import sphere
from keras_mvae.scoring.familiarity import FamiliarityScorer
from keras_mvae.scoring.latent import Callbacks, LatentModel
from keras_mvae.scoring.scorer import Scorer
from keras_zoo_core.encoders import share_encoding


@dataclass(frozen=True)
class Training:
    """The checked documents and settings of one fit."""

    data: TrainingSet
    columns: dict[str, list[str]]
    featurizer: Featurizer
    settings: FinderSettings
    recall: float | None
    seed: int
    strategy: tf.distribute.Strategy
    callbacks: Callbacks
    verbose: bool

    def task(self, name: str) -> str:
        """What to call a progress bar, or "" for none."""
        return name if self.verbose else ""

    def views(self, documents: Documents, what: str) -> Views:
        with share_encoding(self.strategy):
            return self.featurizer.views(documents, self.task(f"Reading {what}"))

    def latent(self) -> LatentModel:
        weights = {name: constant("input", name) for name in self.featurizer.kinds}
        return LatentModel(self.settings, self.seed, self.strategy, weights)

    def without_pile(self) -> tuple[Scorer, np.ndarray | None]:
        """A scorer and the examples' held-out scores, or None where its own boundary stands."""
        return self._sphere() if self.settings.scorer == "sphere" else self._familiarity()

    def _sphere(self) -> tuple[Scorer, np.ndarray | None]:
        counts = [name for name, kind in self.featurizer.kinds.items() if kind == "counts"]
        if counts or len(self.data.counter_examples):
            unusable = f"the modality {counts[0]!r}" if counts else "counter-examples"
            raise ValueError(
                f"Without a pile, the paper preset cannot use {unusable}. Give a pile, or choose "
                "another preset."
            )
        views = self.views(self.data.examples, "the examples")
        latent = LatentModel(self.settings, self.seed, self.strategy)
        held_out = sphere.held_out_scores(latent, views) if self.recall else None
        return sphere.SphereScorer.fit(latent, views, self.callbacks), held_out

    def _familiarity(self) -> tuple[Scorer, np.ndarray]:
        views, others = self.views(self.data.examples, "the examples"), self.data.counter_examples
        wrong = self.views(others, "counter-examples") if len(others) else None
        kinds, n_clusters = self.featurizer.kinds, self.settings.n_clusters
        centres = origins(self.featurizer.encoder)
        scaling = Scaling.standard(views, kinds, n_clusters, self.seed, centres)
        return FamiliarityScorer.fit(self.latent(), scaling, views, wrong, self.callbacks)
