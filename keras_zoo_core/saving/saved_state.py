"""What `keras.saving.load_model` returns for a file written by `save_state`."""

import io
from pathlib import Path
from typing import Any

import keras

from keras_zoo_core.saving.archive import decode_assets, encode_assets


@keras.saving.register_keras_serializable(package="keras_zoo")
class SavedState(keras.Model):
    """An estimator's learned state, for inspection. Use the estimator's `load` to predict.

    Attributes
    ----------
    kind : str
        Which estimator wrote the file.
    format_version : int
    state : dict
        JSON values and numpy arrays.
    """

    def __init__(self, kind: str, format_version: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kind = kind
        self.format_version = format_version
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return {"kind": self.kind, "format_version": self.format_version}

    def load_assets(self, folder: str) -> None:
        self.state = decode_assets(lambda name: io.BytesIO(Path(folder, name).read_bytes()))

    def save_assets(self, folder: str) -> None:
        for name, content in encode_assets(self.state):
            Path(folder, name).write_bytes(content)
