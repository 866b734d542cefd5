"""Select-Additive Learning: multimodal sentiment that carries over to new speakers."""

import tfds_builders  # noqa: F401  (registers the datasets)
from keras_sal.diagnostics.auditing import Audit, audit
from keras_sal.diagnostics.evaluation import Evaluation, evaluate
from keras_sal.estimators.sentiment import SentimentClassifier, SentimentRegressor, load_model
from keras_sal.networks.cnn import paper_cnn
from keras_sal.networks.fusion import LMF, TFN, CrossModalBlock, LowRankFusion, MulT, TensorFusion
from keras_sal.networks.sal.layers import GaussianSamplingLayer
from keras_sal.networks.sal.model import SALModel
from keras_sal.networks.sal.tuning import tune_sal
from keras_zoo_core.layers.fusion import MergeFusion

__all__ = [
    "LMF",
    "TFN",
    "Audit",
    "CrossModalBlock",
    "Evaluation",
    "GaussianSamplingLayer",
    "LowRankFusion",
    "MergeFusion",
    "MulT",
    "SALModel",
    "SentimentClassifier",
    "SentimentRegressor",
    "TensorFusion",
    "audit",
    "evaluate",
    "load_model",
    "paper_cnn",
    "tune_sal",
]
