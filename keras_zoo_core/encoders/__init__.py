"""Frozen text encoders: Hugging Face checkpoints, TensorFlow Hub modules and callables."""

from keras_zoo_core.encoders.base import CallableEncoder, TextEncoder
from keras_zoo_core.encoders.hub import HubEncoder
from keras_zoo_core.encoders.loading import DEFAULT_ENCODER, load_encoder, restore_encoder
from keras_zoo_core.encoders.sharing import share_encoding
from keras_zoo_core.encoders.transformer import TransformerEncoder

__all__ = [
    "DEFAULT_ENCODER",
    "CallableEncoder",
    "HubEncoder",
    "TextEncoder",
    "TransformerEncoder",
    "load_encoder",
    "restore_encoder",
    "share_encoding",
]
