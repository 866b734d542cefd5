"""Local speech-to-text with Whisper."""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from keras_zoo_core.media.decoding import SAMPLE_RATE
from keras_zoo_core.media.extras import import_extra
from keras_zoo_core.media.sound.spectra import decibels, frames, mel_filters, power_spectra
from keras_zoo_core.media.speech import whisper_model

_WINDOW = 400
_PIECE = 30 * SAMPLE_RATE  # what Whisper hears at once
_NO_SPEECH_PROBABILITY = 0.6
_MAX_TOKENS_PER_SECOND = 15  # far above real speech; it stops a model that repeats itself


class Transcriber:
    """Turn 16 kHz mono sound into text. Threads may share one.

    Parameters
    ----------
    model : str
        Hugging Face name or folder of a Whisper checkpoint.
    language : str or None
        Code of the spoken language; None detects it.
    workers : int
        How many calls may run at once.
    threads : int
        Threads for each call.
    """

    def __init__(
        self, model: str, language: str | None = None, workers: int = 1, threads: int = 1
    ) -> None:
        from tokenizers import Tokenizer

        self._ctranslate2 = import_extra("ctranslate2")
        self._checkpoint = whisper_model.find_checkpoint(model)
        self.fingerprint = whisper_model.fingerprint(self._checkpoint)
        self._tokenizer = Tokenizer.from_file(str(self._checkpoint / "tokenizer.json"))
        generation = whisper_model.read_json(self._checkpoint / "generation_config.json")
        known = [token.strip("<|>") for token in generation.get("lang_to_id", ["en"])]
        if language is not None and language not in known:
            raise ValueError(
                f"`language` must be None or a code that {model} knows ({', '.join(known)}); "
                f"received {language!r}."
            )
        self._language = language
        self._parallelism = {"inter_threads": workers, "intra_threads": threads}
        self._loading = threading.Lock()
        self._network: Any = None

    def __call__(self, sound: np.ndarray) -> str:
        with self._loading:
            if self._network is None:
                folder = whisper_model.converted_folder(self._checkpoint)
                self._network = self._ctranslate2.models.Whisper(str(folder), **self._parallelism)
        return " ".join(filter(None, map(self._transcribe, split_at_pauses(sound))))

    def _transcribe(self, piece: np.ndarray) -> str:
        features = log_mel(piece, self._network.n_mels)[None]
        heard = self._network.encode(self._ctranslate2.StorageView.from_array(features))
        prompt = ["<|startoftranscript|>", "<|notimestamps|>"]
        if self._network.is_multilingual:
            prompt[1:1] = [self._language_token(heard), "<|transcribe|>"]
        tokens = 10 + _MAX_TOKENS_PER_SECOND * len(piece) // SAMPLE_RATE
        # CTranslate2 generates at most half of max_length, and Whisper has 448 positions.
        (result,) = self._network.generate(
            heard, [prompt], max_length=min(2 * tokens, 448), return_no_speech_prob=True
        )
        if result.no_speech_prob > _NO_SPEECH_PROBABILITY:
            return ""
        return self._tokenizer.decode(result.sequences_ids[0]).strip()

    def _language_token(self, heard: Any) -> str:
        if self._language:
            return f"<|{self._language}|>"
        likeliest, _ = self._network.detect_language(heard)[0][0]
        return likeliest


def split_at_pauses(sound: np.ndarray) -> Iterator[np.ndarray]:
    """Cut sound into pieces of at most 30 s, each at the quietest of its last 10 s."""
    step, earliest = SAMPLE_RATE // 5, _PIECE * 2 // 3
    while len(sound) > _PIECE:
        quietest = sound[earliest:_PIECE].reshape(-1, step).var(axis=1).argmin()
        piece, sound = np.split(sound, [earliest + quietest * step + step // 2])
        yield piece
    yield sound


def log_mel(piece: np.ndarray, bands: int) -> np.ndarray:
    """Return Whisper's input for up to 30 s of sound, shape (bands, 3000)."""
    windows = frames(np.pad(piece, (0, _PIECE - len(piece))), _WINDOW)
    levels = decibels(power_spectra(windows, _WINDOW) @ mel_filters(bands, _WINDOW))
    return np.ascontiguousarray(np.maximum(levels, levels.max() - 80).T / 40 + 1, np.float32)
