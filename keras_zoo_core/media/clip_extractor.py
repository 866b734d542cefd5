"""All modalities of a few clips."""

from collections.abc import Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from keras_zoo_core.media.clips import Clip, ClipError
from keras_zoo_core.media.decoding import MAX_SECONDS, read_pictures, read_sound
from keras_zoo_core.media.face.visual import VisualFeatures
from keras_zoo_core.media.resume import NOTHING, Outcome, OutcomeStore
from keras_zoo_core.media.settings import ExtractorSettings
from keras_zoo_core.media.sound.acoustic import AcousticFeatures
from keras_zoo_core.media.sound.egemaps import EgemapsFeatures
from keras_zoo_core.media.sound.voice_change import VoiceChange
from keras_zoo_core.media.speech.language import LanguageGroup
from keras_zoo_core.media.utterances import NO_SPEECH, find_utterances

if TYPE_CHECKING:
    from keras_zoo_core.media.speech.transcripts import Transcripts


class SoundFeatures(Protocol):
    columns: list[str]

    def __call__(self, sound: np.ndarray, notes: list[str]) -> np.ndarray: ...


class ClipJob(NamedTuple):
    """`group` is None for a clip whose text was given."""

    clip: Clip
    group: LanguageGroup | None


class ClipExtractor:
    """Extracts each modality of a clip apart, so that a fault in one spares the others.

    Threads may share one. `transcribing` is how many will transcribe at once, on `cores` cores.
    """

    def __init__(
        self,
        settings: ExtractorSettings,
        store: OutcomeStore,
        voice: VoiceChange | None,
        require_speech: bool,
        transcribing: int,
        cores: int,
    ) -> None:
        self._settings, self._store, self._voice = settings, store, voice
        self._require_speech = require_speech
        self._listen = cache(partial(find_utterances, store=store, max_seconds=MAX_SECONDS))
        self._transcripts = self._new_transcripts(transcribing, cores)
        self._sound = _sound_features(settings)
        self._face = VisualFeatures(settings.sequences) if settings.visual else None
        self.columns = {
            modality: [f"{modality}_{column}" for column in features.columns]
            for modality, features in (("acoustic", self._sound), ("visual", self._face))
            if features
        }

    def __call__(self, jobs: Sequence[ClipJob]) -> list[dict[str, Outcome]]:
        """Return the outcome of each modality of each clip."""
        outcomes: list[dict[str, Outcome]] = [{} for _ in jobs]
        for job, own in zip(jobs, outcomes, strict=True):
            if self._sound:
                own["acoustic"] = self._acoustic(self._sound, job)
            if self._face:
                own["visual"] = self._visual(self._face, job.clip)
        if transcripts := self._transcripts:
            languages = {
                number: self._settings.language or job.group.language(transcripts.language)
                for number, job in enumerate(jobs)
                if job.group
            }
            texts = transcripts([jobs[n].clip for n in languages], list(languages.values()))
            for number, text in zip(languages, texts, strict=True):
                outcomes[number]["text"] = text
        return outcomes

    def _new_transcripts(self, at_once: int, cores: int) -> "Transcripts | None":
        model, language = self._settings.speech_model, self._settings.language
        if not (model and at_once):
            return None
        from keras_zoo_core.media.speech import transcription, transcripts  # imports TensorFlow

        transcriber = transcription.Transcriber(model, at_once, cores // at_once)
        if language not in (None, *transcriber.languages):
            raise ValueError(
                f"`language` must be None or a code that {model} knows "
                f"({', '.join(transcriber.languages)}); received {language!r}."
            )
        return transcripts.Transcripts(transcriber, self._store, self._utterances)

    def _utterances(self, clip: Clip) -> list[Clip]:
        utterances, _ = self._listen(clip)
        if not utterances:
            read_sound(clip, [])  # It names a plainer fault, such as silence.
            raise ClipError(NO_SPEECH)
        return utterances

    def _acoustic(self, features: SoundFeatures, job: ClipJob) -> Outcome:
        def measure() -> Outcome:
            notes: list[str] = []
            sound = read_sound(job.clip, notes)
            return _finite(features(self._voice(sound) if self._voice else sound, notes), notes)

        try:
            if self._require_speech and job.group:
                self._utterances(job.clip)
        except ClipError as error:
            return Outcome(NOTHING, [str(error)])
        voice = self._voice and [float(self._voice.pitch), float(self._voice.formants)]
        recipe = ["acoustic", self._settings.acoustic, self._settings.sequences, voice]
        return self._store.fetch([job.clip], recipe, measure)

    def _visual(self, features: VisualFeatures, clip: Clip) -> Outcome:
        def measure() -> Outcome:
            notes: list[str] = []
            values = features(read_pictures(clip, notes), notes)
            return _finite(NOTHING if values is None else values, notes)

        recipe = ["visual", self._settings.visual, self._settings.sequences]
        return self._store.fetch([clip], recipe, measure)


def _sound_features(settings: ExtractorSettings) -> SoundFeatures | None:
    if settings.acoustic == "whisper":
        from keras_zoo_core.media.speech.features import WhisperFeatures  # imports TensorFlow

        return WhisperFeatures(settings.sequences)
    if settings.acoustic == "opensmile":
        return EgemapsFeatures(settings.sequences)
    return AcousticFeatures(settings.sequences) if settings.acoustic else None


def _finite(values: np.ndarray, notes: list[str]) -> Outcome:
    if not np.isfinite(values).all():
        raise ClipError("the features came out as not finite")
    return Outcome(np.ascontiguousarray(values, np.float32), notes)
