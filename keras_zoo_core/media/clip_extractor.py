"""All modalities of one clip."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_zoo_core.media.clips import Clip, ClipError
from keras_zoo_core.media.decoding import read_pictures, read_sound
from keras_zoo_core.media.face.visual import VisualFeatures
from keras_zoo_core.media.resume import Outcome, OutcomeStore
from keras_zoo_core.media.settings import ExtractorSettings
from keras_zoo_core.media.sound.acoustic import AcousticFeatures
from keras_zoo_core.media.sound.egemaps import EgemapsFeatures
from keras_zoo_core.media.sound.voice_change import VoiceChange
from keras_zoo_core.media.speech.language import LanguageGroup, joined_sound

if TYPE_CHECKING:
    from keras_zoo_core.media.speech.transcription import Transcriber

_NOTHING = np.empty(0, np.float32)


class ClipExtractor:
    """Extracts each modality of a clip apart, so that a fault in one spares the others.

    Threads may share one.
    """

    def __init__(
        self,
        settings: ExtractorSettings,
        store: OutcomeStore | None,
        voice: VoiceChange | None,
        transcriber: "Transcriber | None",
    ) -> None:
        self._settings, self._voice, self._transcriber = settings, voice, transcriber
        self._features: dict[str, Any] = {}
        if settings.acoustic:
            self._features["acoustic"] = _acoustic_kind(settings.acoustic)(settings.sequences)
        if settings.visual:
            self._features["visual"] = VisualFeatures(settings.sequences)
        self._store = store
        self.columns = {
            modality: [f"{modality}_{column}" for column in features.columns]
            for modality, features in self._features.items()
        }

    def __call__(self, clip: Clip, group: LanguageGroup | None) -> dict[str, Outcome]:
        """Return the outcome of each modality, with "text" if the clip's `group` is given."""
        settings, sound = self._settings, cache(partial(_sound_and_notes, clip))
        outcomes = {}
        if settings.acoustic:
            voice = self._voice and [float(self._voice.pitch), float(self._voice.formants)]
            recipe: list[Any] = ["acoustic", settings.acoustic, settings.sequences, voice]
            outcomes["acoustic"] = self._outcome([clip], recipe, partial(self._acoustic, sound))
        if settings.visual:
            recipe = ["visual", settings.visual, settings.sequences]
            outcomes["visual"] = self._outcome([clip], recipe, partial(self._visual, clip))
        if group and (transcriber := self._transcriber):
            language = settings.language or group.language(partial(self._language, transcriber))
            recipe = ["text", transcriber.fingerprint, language]
            work = partial(_text, transcriber, sound, language)
            outcomes["text"] = self._outcome([clip], recipe, work)
        return outcomes

    def _outcome(
        self, clips: Sequence[Clip], recipe: list[Any], work: Callable[[], Outcome]
    ) -> Outcome:
        try:
            return self._store.fetch(clips, recipe, work) if self._store else work()
        except ClipError as error:
            return Outcome(_NOTHING, [str(error)])

    def _language(self, transcriber: "Transcriber", clips: Sequence[Clip]) -> str:
        def detect() -> Outcome:
            sound = joined_sound(clips)
            return Outcome(np.array(transcriber.detect_language(sound) if len(sound) else ""), [])

        values, _ = self._outcome(clips, ["language", transcriber.fingerprint], detect)
        return str(values) if values.size else ""

    def _acoustic(self, sound: Callable[[], Outcome]) -> Outcome:
        notes = list(sound().notes)
        samples = self._voice(sound().values) if self._voice else sound().values
        return _finite(self._features["acoustic"](samples, notes), notes)

    def _visual(self, clip: Clip) -> Outcome:
        notes: list[str] = []
        values = self._features["visual"](read_pictures(clip, notes), notes)
        return _finite(_NOTHING if values is None else values, notes)


def _acoustic_kind(choice: str) -> Callable[[bool], Any]:
    if choice == "whisper":
        from keras_zoo_core.media.speech.features import WhisperFeatures  # imports TensorFlow

        return WhisperFeatures
    return AcousticFeatures if choice == "builtin" else EgemapsFeatures


def _sound_and_notes(clip: Clip) -> Outcome:
    notes: list[str] = []
    return Outcome(read_sound(clip, notes), notes)


def _text(transcriber: "Transcriber", sound: Callable[[], Outcome], language: str) -> Outcome:
    text = transcriber(sound().values, language)
    return Outcome(np.array(text), sound().notes + ([] if text else ["no speech recognised"]))


def _finite(values: np.ndarray, notes: list[str]) -> Outcome:
    if not np.isfinite(values).all():
        raise ClipError("the features came out as not finite")
    return Outcome(np.ascontiguousarray(values, np.float32), notes)
