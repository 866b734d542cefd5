"""Model files. Importing this does not import TensorFlow."""

from keras_zoo_core.saving.archive import (
    FORMAT_VERSION,
    ModelFileError,
    format_version,
    load_state,
    model_kind,
    reading_model,
    save_state,
)

__all__ = [
    "FORMAT_VERSION",
    "ModelFileError",
    "format_version",
    "load_state",
    "model_kind",
    "reading_model",
    "save_state",
]
