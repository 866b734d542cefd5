"""A Whisper checkpoint in Hugging Face's layout, and the input that it expects."""

from functools import cached_property

import numpy as np

from keras_zoo_core.huggingface import find_model
from keras_zoo_core.media.resume import digest_of
from keras_zoo_core.media.sound.spectra import decibels, frames, mel_filters, power_spectra

_WEIGHTS = "model.safetensors"
_FILES = ("config.json", "generation_config.json", "tokenizer.json", _WEIGHTS)
_WINDOW = 400


class WhisperCheckpoint:
    """Locates a model by its Hugging Face name or folder. The weights download on first use."""

    def __init__(self, name: str) -> None:
        self.files = find_model(name, argument="speech_model")
        self.config = self.files.read_json("config.json", default={})
        if self.config.get("model_type") != "whisper":
            raise ValueError(
                f"`speech_model` must be a Whisper model with the files {', '.join(_FILES)}; "
                f"received {name!r}. Use one such as 'openai/whisper-base'."
            )
        self.files.require(*_FILES)

    @cached_property
    def fingerprint(self) -> str:
        """A name that changes whenever a file of the checkpoint does."""
        if self.files.commit:
            return self.files.commit
        files = [self.files.path(file).resolve() for file in _FILES]
        return digest_of([(str(f), f.stat().st_size, f.stat().st_ctime_ns) for f in files])

    def tensor(self, name: str) -> np.ndarray:
        from safetensors import SafetensorError, safe_open

        path = self.files.path(_WEIGHTS)
        try:
            with safe_open(path, "numpy") as file:
                return file.get_tensor(f"model.{name}").astype(np.float32, copy=False)
        except SafetensorError as error:
            raise ValueError(f"The speech model has a damaged file: {path} ({error}).") from error

    def layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return a layer's weight and bias. Whisper's keys have no bias, so theirs is zero."""
        weight = self.tensor(f"{name}.weight")
        if name.endswith("k_proj"):
            return weight, np.zeros(len(weight), np.float32)
        return weight, self.tensor(f"{name}.bias")


def log_mel(sound: np.ndarray, bands: int) -> np.ndarray:
    """Return Whisper's input for 16 kHz sound, shape (100 frames a second, bands)."""
    levels = decibels(power_spectra(frames(sound, _WINDOW), _WINDOW) @ mel_filters(bands, _WINDOW))
    return (np.maximum(levels, levels.max() - 80) / 40 + 1).astype(np.float32)
