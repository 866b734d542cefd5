"""All modalities of one clip."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from keras_zoo_core.media.clips import Clip, ClipError
from keras_zoo_core.media.decoding import read_pictures, read_sound
from keras_zoo_core.media.extras import import_extra
from keras_zoo_core.media.face.visual import VisualFeatures
from keras_zoo_core.media.resume import Outcome, OutcomeStore
from keras_zoo_core.media.settings import ExtractorSettings
from keras_zoo_core.media.sound.acoustic import AcousticFeatures
from keras_zoo_core.media.sound.egemaps import EgemapsFeatures
from keras_zoo_core.media.speech.transcription import Transcriber

_NOTHING = np.empty(0, np.float32)


class ClipExtractor:
    """Extracts each modality of a clip apart, so that a fault in one spares the others.

    Threads may share one.
    """

    def __init__(self, settings: ExtractorSettings, resume: bool) -> None:
        self._settings = settings
        self._features: dict[str, Any] = {}
        if settings.acoustic:
            kind = AcousticFeatures if settings.acoustic == "builtin" else EgemapsFeatures
            self._features["acoustic"] = kind(settings.sequences)
        if settings.visual:
            self._features["visual"] = VisualFeatures(settings.sequences)
        import_extra("av")
        self._store = OutcomeStore() if resume else None
        self.columns = {
            modality: [f"{modality}_{column}" for column in features.columns]
            for modality, features in self._features.items()
        }

    def __call__(self, clip: Clip, transcriber: Transcriber | None) -> dict[str, Outcome]:
        """Return the outcome of each modality, with "text" if there is a transcriber."""
        sound = cache(partial(_sound_and_notes, clip))
        outcomes = {}
        for modality in self._features:
            recipe = [modality, getattr(self._settings, modality), self._settings.sequences]
            work = (
                partial(self._acoustic, sound)
                if modality == "acoustic"
                else partial(self._visual, clip)
            )
            outcomes[modality] = self._outcome(clip, recipe, work)
        if transcriber:
            recipe = ["text", transcriber.fingerprint, self._settings.language]
            outcomes["text"] = self._outcome(clip, recipe, partial(_text, transcriber, sound))
        return outcomes

    def _outcome(self, clip: Clip, recipe: list[Any], work: Callable[[], Outcome]) -> Outcome:
        try:
            return self._store.fetch(clip, recipe, work) if self._store else work()
        except ClipError as error:
            return Outcome(_NOTHING, [str(error)])

    def _acoustic(self, sound: Callable[[], Outcome]) -> Outcome:
        notes = list(sound().notes)
        return _finite(self._features["acoustic"](sound().values, notes), notes)

    def _visual(self, clip: Clip) -> Outcome:
        notes: list[str] = []
        values = self._features["visual"](read_pictures(clip, notes), notes)
        return _finite(_NOTHING if values is None else values, notes)


def _sound_and_notes(clip: Clip) -> Outcome:
    notes: list[str] = []
    return Outcome(read_sound(clip, notes), notes)


def _text(transcriber: Transcriber, sound: Callable[[], Outcome]) -> Outcome:
    text = transcriber(sound().values)
    return Outcome(np.array(text), sound().notes + ([] if text else ["no speech recognised"]))


def _finite(values: np.ndarray, notes: list[str]) -> Outcome:
    if not np.isfinite(values).all():
        raise ClipError("the features came out as not finite")
    return Outcome(np.ascontiguousarray(values, np.float32), notes)
