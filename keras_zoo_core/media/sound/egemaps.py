"""openSMILE's eGeMAPS features, an opt-in because its licence forbids commercial use."""

import numpy as np

from keras_zoo_core.media.decoding import SAMPLE_RATE
from keras_zoo_core.media.extras import import_extra


class EgemapsFeatures:
    """The 88 statistics of eGeMAPS v02, or its 25 descriptors every 10 ms if `sequences`."""

    def __init__(self, sequences: bool = False) -> None:
        opensmile = import_extra("opensmile", extra="opensmile")
        levels = opensmile.FeatureLevel
        self.sequences = sequences
        self._smile = opensmile.Smile(
            feature_set=opensmile.FeatureSet.eGeMAPSv02,
            feature_level=levels.LowLevelDescriptors if sequences else levels.Functionals,
        )
        self.columns = list(self._smile.feature_names)

    def __call__(self, sound: np.ndarray, notes: list[str]) -> np.ndarray:
        # openSMILE takes 16-bit samples, and louder ones would wrap round.
        values = self._smile(np.clip(sound, -1, 32767 / 32768), SAMPLE_RATE)
        values = values.reshape(len(self.columns), -1)
        return values if self.sequences else values[:, 0]
