"""Local speech-to-text with Whisper."""

import threading
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer

from keras_zoo_core.encoders.devices import number_format
from keras_zoo_core.media.decoding import SAMPLE_RATE
from keras_zoo_core.media.extras import import_extra
from keras_zoo_core.media.sound.spectra import cut_at_quietest
from keras_zoo_core.media.speech.checkpoint import WhisperCheckpoint
from keras_zoo_core.media.speech.decoder import load_decoder
from keras_zoo_core.media.speech.encoder import WhisperEncoder

WINDOW = 30 * SAMPLE_RATE  # what Whisper hears at once

_MAX_TOKENS_PER_SECOND = 15  # far above real speech; it stops a model that repeats itself


class _Reading(NamedTuple):
    text: str
    language: str
    no_speech_probability: float
    mean_log_probability: float

    @property
    def is_silence(self) -> bool:
        """Whisper's own rule: it expected no speech, and is also unsure of what it wrote."""
        return self.no_speech_probability > 0.6 and self.mean_log_probability <= -1

    @property
    def is_doubtful(self) -> bool:
        return self.no_speech_probability > 0.4 or self.mean_log_probability <= -0.4


class Transcriber:
    """Turn 16 kHz mono sound into text. Threads may share one.

    Parameters
    ----------
    model : str
        Hugging Face name or folder of a Whisper checkpoint.
    workers : int
        How many calls may run at once.
    threads : int
        Threads for each call.
    """

    def __init__(self, model: str, workers: int = 1, threads: int = 1) -> None:
        self._ctranslate2 = import_extra("ctranslate2")
        self._checkpoint = checkpoint = WhisperCheckpoint(model)
        self._encoder = WhisperEncoder(checkpoint, number_format("fast"))
        self.fingerprint = [checkpoint.fingerprint, self._encoder.number_format]
        self._tokenizer = Tokenizer.from_file(str(checkpoint.files.path("tokenizer.json")))
        generation = checkpoint.files.read_json("generation_config.json")
        self.languages = [token.strip("<|>") for token in generation.get("lang_to_id", ["en"])]
        self._threads = {"inter_threads": workers, "intra_threads": threads}
        self._loading = threading.Lock()
        self._loaded: Any = None

    def __call__(self, sound: np.ndarray, language: str | None = None) -> str:
        """Return the words. Without a `language`, that of the first words holds throughout."""
        texts = []
        for piece in windows(sound):
            reading = self._read(piece, language, thinned=True)
            if reading.is_doubtful:  # On noise and unclear speech, thinned padding invents words.
                reading = self._read(piece, language, thinned=False)
            if reading.text and not reading.is_silence:
                texts.append(reading.text)
                language = reading.language
        return " ".join(texts)

    def detect_language(self, sound: np.ndarray) -> str:
        """Return the code of the language in the first 30 s."""
        return self._language_of(self._hear(sound[:WINDOW], thinned=True))

    @property
    def _decoder(self) -> Any:
        with self._loading:
            if self._loaded is None:
                vocabulary = self._tokenizer.get_vocab()
                self._loaded = load_decoder(self._checkpoint, vocabulary, **self._threads)
        return self._loaded

    def _hear(self, piece: np.ndarray, thinned: bool) -> Any:
        states = self._encoder.for_decoder(piece, thinned)
        return self._ctranslate2.StorageView.from_array(states[None])

    def _language_of(self, heard: Any) -> str:
        if not self._decoder.is_multilingual:
            return "en"
        likeliest, _ = self._decoder.detect_language(heard)[0][0]
        return likeliest.strip("<|>")

    def _read(self, piece: np.ndarray, language: str | None, thinned: bool) -> _Reading:
        heard = self._hear(piece, thinned)
        language = language or self._language_of(heard)
        prompt = ["<|startoftranscript|>", "<|notimestamps|>"]
        if self._decoder.is_multilingual:
            prompt[1:1] = [f"<|{language}|>", "<|transcribe|>"]
        most_tokens = 10 + _MAX_TOKENS_PER_SECOND * len(piece) // SAMPLE_RATE
        (result,) = self._decoder.generate(
            heard,
            [prompt],
            # CTranslate2 generates at most half of max_length, and Whisper has 448 positions.
            max_length=min(2 * most_tokens, 448),
            return_scores=True,
            return_no_speech_prob=True,
        )
        (tokens,), (score,) = result.sequences_ids, result.scores
        # The score is a mean over the tokens. Whisper's own mean counts the end token too.
        mean = score * len(tokens) / (len(tokens) + 1)
        text = self._tokenizer.decode(tokens).strip()
        return _Reading(text, language, result.no_speech_prob, mean)


def windows(sound: np.ndarray) -> list[np.ndarray]:
    """Cut sound at quiet moments into pieces of at most 30 s."""
    step = SAMPLE_RATE // 5
    steps = np.pad(sound, (0, -len(sound) % step)).reshape(-1, step)
    spans = cut_at_quietest(np.vecdot(steps, steps), 0, len(steps), WINDOW // step)
    return np.split(sound, [first * step for first, _ in spans[1:]])
