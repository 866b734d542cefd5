"""Frozen text encoders: Hugging Face checkpoints, TensorFlow Hub modules and callables."""

from keras_zoo_core.encoders.base import CallableEncoder, TextEncoder
from keras_zoo_core.encoders.entailment import EntailmentReader
from keras_zoo_core.encoders.hub import HubEncoder
from keras_zoo_core.encoders.loading import (
    DEFAULT_ENCODER,
    load_encoder,
    load_reader,
    restore_encoder,
)
from keras_zoo_core.encoders.sharing import share_encoding
from keras_zoo_core.encoders.transformer import TransformerEncoder

__all__ = [
    "DEFAULT_ENCODER",
    "CallableEncoder",
    "EntailmentReader",
    "HubEncoder",
    "TextEncoder",
    "TransformerEncoder",
    "load_encoder",
    "load_reader",
    "restore_encoder",
    "share_encoding",
]
