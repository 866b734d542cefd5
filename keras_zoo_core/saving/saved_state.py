"""Makes `keras.saving.load_model` name the function that opens an estimator's file."""

from typing import Any, NoReturn

import keras

from keras_zoo_core.saving.archive import ModelFileError, how_to_open


@keras.saving.register_keras_serializable(package="keras_zoo")
class SavedState:
    """The class that our model files name. Keras alone could not predict from one."""

    def get_config(self) -> NoReturn:
        raise NotImplementedError("Keras requires this method of every registered class.")

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> NoReturn:
        raise ModelFileError(how_to_open(config["kind"]))
