"""Local speech-to-text with Whisper."""

import threading
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from tokenizers import Tokenizer

from keras_zoo_core.encoders.devices import number_format
from keras_zoo_core.media.decoding import SAMPLE_RATE
from keras_zoo_core.media.extras import import_extra
from keras_zoo_core.media.sound.spectra import cut_at_quietest
from keras_zoo_core.media.speech.checkpoint import WhisperCheckpoint
from keras_zoo_core.media.speech.decoder import load_decoder
from keras_zoo_core.media.speech.encoder import WhisperEncoder

if TYPE_CHECKING:
    from ctranslate2 import StorageView
    from ctranslate2.models import Whisper

_BATCH_FRAMES = 8192  # of the encoder's output; the decoder's memory grows with them
_MOST_TOKENS = 224  # half of Whisper's positions
_FRAMES_A_TOKEN = 4  # Few languages need more tokens, and it stops a model that repeats itself
_LOOP_PENALTY = 1.3  # on tokens that have been written before
_SHORTEST = 2 * SAMPLE_RATE  # A passage must be this long to be read in parts.


class Passage(NamedTuple):
    """Up to 30 s of 16 kHz mono speech."""

    sound: np.ndarray
    language: str


class Transcription(NamedTuple):
    text: str
    is_whole: bool = True


class _Attempt(NamedTuple):
    words: str
    has_failed: bool  # by looping, or by running out of tokens


class Transcriber:
    """Turn speech into text. Threads may share one.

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
        self.fingerprint = f"{checkpoint.fingerprint} {self._encoder.number_format}"
        self._tokenizer = Tokenizer.from_file(str(checkpoint.files.path("tokenizer.json")))
        generation = checkpoint.files.read_json("generation_config.json")
        self.languages = [token.strip("<|>") for token in generation.get("lang_to_id", ["en"])]
        self._threads = {"inter_threads": workers, "intra_threads": threads}
        self._loading = threading.Lock()
        self._loaded: Whisper | None = None

    def __call__(self, passages: Sequence[Passage]) -> list[Transcription]:
        """Where Whisper loops, it reads again with a penalty on repeating, and then in parts."""
        attempts = self._in_batches(dict(enumerate(passages)), 1)
        looping = {n: passages[n] for n, own in attempts.items() if is_loop(own.words)}
        attempts |= self._in_batches(looping, _LOOP_PENALTY)
        return [
            self._in_parts(passage) if attempts[n].has_failed else Transcription(attempts[n].words)
            for n, passage in enumerate(passages)
        ]

    def detect_language(self, sound: np.ndarray) -> str:
        """Return the code of the language in up to 30 s of speech."""
        if not self._decoder.is_multilingual:
            return "en"
        likeliest, _ = self._decoder.detect_language(self._hear([sound]))[0][0]
        return likeliest.strip("<|>")

    @property
    def _decoder(self) -> "Whisper":
        with self._loading:
            if self._loaded is None:
                vocabulary = self._tokenizer.get_vocab()
                self._loaded = load_decoder(self._checkpoint, vocabulary, **self._threads)
        return self._loaded

    def _in_batches(self, passages: dict[int, Passage], penalty: float) -> dict[int, _Attempt]:
        """Read passages of about one length together, which is three times as fast as in turn."""
        by_length = defaultdict(list)
        for number, passage in passages.items():
            by_length[self._encoder.decoder_frames(len(passage.sound))].append(number)
        attempts: dict[int, _Attempt] = {}
        for frames, numbers in by_length.items():
            size = _BATCH_FRAMES // frames
            for batch in (numbers[first : first + size] for first in range(0, len(numbers), size)):
                found = self._read([passages[number] for number in batch], frames, penalty)
                attempts.update(zip(batch, found, strict=True))
        return attempts

    def _in_parts(self, passage: Passage) -> Transcription:
        sound, language = passage
        if len(sound) < _SHORTEST:
            return Transcription("", is_whole=False)
        step = SAMPLE_RATE // 10
        power = sound[: len(sound) // step * step].reshape(-1, step).var(axis=1)
        (_, cut), _ = cut_at_quietest(power, 0, len(power), len(power) - 1)
        return joined(self([Passage(part, language) for part in np.split(sound, [cut * step])]))

    def _hear(self, sounds: Sequence[np.ndarray]) -> "StorageView":
        states = np.stack([self._encoder.for_decoder(sound) for sound in sounds])
        return self._ctranslate2.StorageView.from_array(states)

    def _read(self, passages: Sequence[Passage], frames: int, penalty: float) -> list[_Attempt]:
        most_tokens = min(frames // _FRAMES_A_TOKEN, _MOST_TOKENS)
        results = self._decoder.generate(
            self._hear([passage.sound for passage in passages]),
            [self._prompt(passage.language) for passage in passages],
            max_length=2 * most_tokens,  # CTranslate2 generates at most half of it.
            repetition_penalty=penalty,
            return_scores=True,
            return_no_speech_prob=True,
        )
        attempts = []
        for result in results:
            (tokens,), (score,) = result.sequences_ids, result.scores
            text = self._tokenizer.decode(tokens).strip()
            # The score is a mean over the tokens. Whisper's own mean counts the end token too.
            if is_silence(result.no_speech_prob, score * len(tokens) / (len(tokens) + 1)):
                attempts.append(_Attempt("", has_failed=False))
            else:
                attempts.append(_Attempt(text, len(tokens) >= most_tokens or is_loop(text)))
        return attempts

    def _prompt(self, language: str) -> list[str]:
        task = [f"<|{language}|>", "<|transcribe|>"] if self._decoder.is_multilingual else []
        return ["<|startoftranscript|>", *task, "<|notimestamps|>"]


def is_silence(no_speech_probability: float, mean_log_probability: float) -> bool:
    """Whisper's own rule: it expected no speech, and is also unsure of what it wrote."""
    return no_speech_probability > 0.6 and mean_log_probability <= -1


def is_loop(text: str) -> bool:
    """By Whisper's own rule, speech does not compress this well. It misses short runs of commas."""
    is_wordless = bool(text) and not any(map(str.isalnum, text))
    return is_wordless or len(text.encode()) > 2.4 * len(zlib.compress(text.encode()))


def joined(readings: Sequence[Transcription]) -> Transcription:
    text = " ".join(reading.text for reading in readings if reading.text)
    return Transcription(text, all(reading.is_whole for reading in readings))
