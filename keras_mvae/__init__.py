"""From a few texts of one kind and no counter-examples, find the rest."""

import tfds_builders  # noqa: F401  (registers the datasets)
from keras_mvae.classifier import OneClassTextClassifier
from keras_mvae.estimators.density import DensityFeatures
from keras_mvae.estimators.svdd import SVDD
from keras_mvae.evaluation import evaluate
from keras_mvae.modalities.protocol import Modality
from keras_mvae.networks.bottleneck import VAEBottleneck
from keras_mvae.networks.likelihoods import Bernoulli, Categorical, Gaussian, Poisson
from keras_mvae.networks.mvae import MVAE, PosteriorCollapseWarning
from keras_mvae.review import Review
from keras_mvae.sorter import TextSorter
from keras_zoo_core.layers.fusion import MergeFusion

__all__ = [
    "MVAE",
    "SVDD",
    "Bernoulli",
    "Categorical",
    "Gaussian",
    "Poisson",
    "Modality",
    "Review",
    "TextSorter",
    "evaluate",
    "DensityFeatures",
    "MergeFusion",
    "OneClassTextClassifier",
    "PosteriorCollapseWarning",
    "VAEBottleneck",
]
