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
_FRAMES_A_TOKEN = 3  # far below real speech; it stops a model that repeats itself
_SHORT, _SHORTEST = 10 * SAMPLE_RATE, 2 * SAMPLE_RATE


class Passage(NamedTuple):
    """Up to 30 s of 16 kHz mono speech."""

    sound: np.ndarray
    language: str


class Reading(NamedTuple):
    text: str
    is_whole: bool = True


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

    def __call__(self, passages: Sequence[Passage]) -> list[Reading]:
        """Read passages of about one length together, which is three times as fast as in turn."""
        by_length = defaultdict(list)
        for number, passage in enumerate(passages):
            by_length[self._encoder.decoder_frames(len(passage.sound))].append(number)
        texts: dict[int, str | None] = {}
        for frames, numbers in by_length.items():
            size = _BATCH_FRAMES // frames
            for batch in (numbers[first : first + size] for first in range(0, len(numbers), size)):
                found = self._read([passages[number] for number in batch], thinned=True)
                texts.update(zip(batch, found, strict=True))
        return [
            self._read_again(passage) if (text := texts[number]) is None else Reading(text)
            for number, passage in enumerate(passages)
        ]

    def detect_language(self, sound: np.ndarray) -> str:
        """Return the code of the language in up to 30 s of speech."""
        if not self._decoder.is_multilingual:
            return "en"
        likeliest, _ = self._decoder.detect_language(self._hear([sound], thinned=True))[0][0]
        return likeliest.strip("<|>")

    @property
    def _decoder(self) -> "Whisper":
        with self._loading:
            if self._loaded is None:
                vocabulary = self._tokenizer.get_vocab()
                self._loaded = load_decoder(self._checkpoint, vocabulary, **self._threads)
        return self._loaded

    def _read_again(self, passage: Passage) -> Reading:
        """A short passage gets all of its padding. If that fails too, it is read in parts."""
        sound, language = passage
        if len(sound) < _SHORT and (text := self._read([passage], thinned=False)[0]) is not None:
            return Reading(text)
        if len(sound) < _SHORTEST:
            return Reading("", is_whole=False)
        step = SAMPLE_RATE // 10
        power = sound[: len(sound) // step * step].reshape(-1, step).var(axis=1)
        (_, cut), _ = cut_at_quietest(power, 0, len(power), len(power) - 1)
        return joined(self([Passage(part, language) for part in np.split(sound, [cut * step])]))

    def _hear(self, sounds: Sequence[np.ndarray], thinned: bool) -> "StorageView":
        states = np.stack([self._encoder.for_decoder(sound, thinned) for sound in sounds])
        return self._ctranslate2.StorageView.from_array(states)

    def _read(self, passages: Sequence[Passage], thinned: bool) -> list[str | None]:
        """Return each passage's words, or None where Whisper loops or runs out of tokens."""
        frames = self._encoder.decoder_frames(len(passages[0].sound))
        most_tokens = min(frames // _FRAMES_A_TOKEN, _MOST_TOKENS)
        results = self._decoder.generate(
            self._hear([passage.sound for passage in passages], thinned),
            [self._prompt(passage.language) for passage in passages],
            max_length=2 * most_tokens,  # CTranslate2 generates at most half of it.
            return_scores=True,
            return_no_speech_prob=True,
        )
        texts: list[str | None] = []
        for result in results:
            (tokens,), (score,) = result.sequences_ids, result.scores
            text = self._tokenizer.decode(tokens).strip()
            # The score is a mean over the tokens. Whisper's own mean counts the end token too.
            if is_silence(result.no_speech_prob, score * len(tokens) / (len(tokens) + 1)):
                texts.append("")
            else:
                texts.append(None if len(tokens) >= most_tokens or is_loop(text) else text)
        return texts

    def _prompt(self, language: str) -> list[str]:
        task = [f"<|{language}|>", "<|transcribe|>"] if self._decoder.is_multilingual else []
        return ["<|startoftranscript|>", *task, "<|notimestamps|>"]


def is_silence(no_speech_probability: float, mean_log_probability: float) -> bool:
    """Whisper's own rule: it expected no speech, and is also unsure of what it wrote."""
    return no_speech_probability > 0.6 and mean_log_probability <= -1


def is_loop(text: str) -> bool:
    """Whisper's own rule: real speech does not compress this well."""
    return len(text.encode()) > 2.4 * len(zlib.compress(text.encode()))


def joined(readings: Sequence[Reading]) -> Reading:
    text = " ".join(reading.text for reading in readings if reading.text)
    return Reading(text, all(reading.is_whole for reading in readings))
