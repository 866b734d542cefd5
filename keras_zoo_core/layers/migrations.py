"""The configs of networks saved by earlier versions, in today's terms."""

from keras_zoo_core.tensors import Config


def upgraded_masking(config: Config) -> Config:
    """The layers of 0.1.0 dropped masks, and what came after them was trained that way."""
    return {"supports_masking": False} | config


def upgraded_standardizing(config: Config) -> Config:
    """0.1.0 only clipped an outlier, and 0.2.0 had another name for the setting."""
    config = dict(config)
    return {"drop_outliers": config.pop("ignore_wild", False)} | config


def upgraded_mvae_compilation(config: Config) -> Config:
    """0.1.0 always saved an MVAE with a built optimizer."""
    return {"optimizer_built": True} | config
