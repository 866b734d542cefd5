"""The default acoustic features: the built-in measures, and Whisper's middle layers."""

import math
from collections.abc import Iterator

import numpy as np

from keras_zoo_core.huggingface import WHISPER_SMALL
from keras_zoo_core.media.settings import ENCODER_PREFIX
from keras_zoo_core.media.sound.acoustic import AcousticFeatures
from keras_zoo_core.media.sound.spectra import HOP
from keras_zoo_core.media.speech.checkpoint import WhisperCheckpoint
from keras_zoo_core.media.speech.encoder import FRAME, WhisperEncoder, normalized

# Chosen by `python -m benchmarks.speech_layers`. Saved models rely on all three.
MODEL, BLOCKS = WHISPER_SMALL, range(4, 8)
_WINDOW_FRAMES = 500  # 10 s; the cost of attention grows with the square of it


class WhisperFeatures:
    """Measure 16 kHz mono sound. Threads may share one.

    Parameters
    ----------
    sequences : bool
        Return the frames, shape (columns, frames), instead of their statistics, shape (columns,).
    """

    def __init__(self, sequences: bool = False) -> None:
        checkpoint = WhisperCheckpoint(MODEL)
        # Even beside a GPU: half precision would move a model's scores by 4% of their spread.
        self.encoder = WhisperEncoder(checkpoint, "int8")
        self._builtin = AcousticFeatures(sequences)
        prefix = ENCODER_PREFIX.removeprefix("acoustic_")
        units = [f"{prefix}{unit:03}" for unit in range(checkpoint.config["d_model"])]
        self.columns = [*self._builtin.columns, *units]

    def __call__(self, sound: np.ndarray, notes: list[str]) -> np.ndarray:
        measures = self._builtin(sound, notes)
        if self._builtin.sequences:
            # The encoder has half as many frames, so each stands twice.
            frames = np.concatenate(list(self._windows(sound))).repeat(FRAME // HOP, axis=0)
            return np.vstack([measures, frames[: measures.shape[1]].T], dtype=np.float32)
        sums, counts = zip(
            *((each.sum(0), len(each)) for each in self._windows(sound)), strict=True
        )
        return np.concatenate([measures, np.sum(sums, axis=0) / sum(counts)])

    def _windows(self, sound: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the frames of equally long windows, averaged over `BLOCKS`."""
        frames = math.ceil(len(sound) // HOP * HOP / FRAME)
        count = math.ceil(frames / _WINDOW_FRAMES)
        for window in np.split(sound, np.arange(1, count) * frames // count * FRAME):
            states = self.encoder.hidden_states(window, BLOCKS[-1])
            yield np.mean([normalized(states[block - 1]) for block in BLOCKS], axis=0)
