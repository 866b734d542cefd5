"""Three published fusion networks, as Functional models that `SALModel.from_model` can cut."""

from keras_sal.networks.fusion.cross_modal import CrossModalBlock, MulT
from keras_sal.networks.fusion.low_rank import LMF, LowRankFusion
from keras_sal.networks.fusion.tensor import TFN, TensorFusion

__all__ = ["LMF", "TFN", "CrossModalBlock", "LowRankFusion", "MulT", "TensorFusion"]
