"""The words of whole clips: of every voice, and only where there is speech."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from keras_zoo_core.media.clips import Clip, ClipError
from keras_zoo_core.media.decoding import SAMPLE_RATE, read_sound
from keras_zoo_core.media.resume import NOTHING, Outcome, OutcomeStore
from keras_zoo_core.media.speech.transcription import Passage, Transcriber, joined
from keras_zoo_core.media.utterances import NO_SPEECH

_WINDOW = 30 * SAMPLE_RATE  # what Whisper hears at once
_LONG_PAUSE = 3 * SAMPLE_RATE // 2  # A shorter one stays in, since faint words may hide in it.
_LANGUAGE_SAMPLE = 20 * SAMPLE_RATE


class Transcripts:
    """`utterances` finds a clip's speech, or raises ClipError. Threads may share one."""

    def __init__(
        self,
        transcriber: Transcriber,
        store: OutcomeStore,
        utterances: Callable[[Clip], list[Clip]],
    ) -> None:
        self._transcriber, self._store, self._utterances = transcriber, store, utterances

    def __call__(self, clips: Sequence[Clip], languages: Sequence[str]) -> list[Outcome]:
        """Return each clip's text. Those that are not in the store are read together."""
        outcomes: dict[int, Outcome] = {}
        passages: list[Passage] = []
        unread = []
        for number, (clip, language) in enumerate(zip(clips, languages, strict=True)):
            try:
                key = self._store.key([clip], ["text", self._transcriber.fingerprint, language])
                if stored := self._store.get(key):
                    outcomes[number] = stored
                else:
                    notes: list[str] = []
                    sounds = self._speech(clip, notes)
                    code = language or self.language([clip])
                    passages += [Passage(sound, code) for sound in sounds]
                    unread.append((number, key, len(sounds), notes))
            except ClipError as error:
                outcomes[number] = Outcome(NOTHING, [str(error)])
        readings = iter(self._transcriber(passages))
        for number, key, count, notes in unread:
            text, is_whole = joined(list(islice(readings, count)))
            if not (text and is_whole):
                notes.append(NO_SPEECH if is_whole else "some speech could not be transcribed")
            outcomes[number] = self._store.put(key, Outcome(np.array(text), notes))
        return [outcomes[number] for number in range(len(clips))]

    def language(self, clips: Sequence[Clip]) -> str:
        """Return the language of the clips' first words; blank if they have none."""

        def detect() -> Outcome:
            starts = []
            for clip in clips:
                with suppress(ClipError):
                    speech = np.concatenate(self._speech(clip, []))
                    starts.append(speech[: _LANGUAGE_SAMPLE // len(clips)].copy())
            code = self._transcriber.detect_language(np.concatenate(starts)) if starts else ""
            return Outcome(np.array(code), [])

        code, _ = self._store.fetch(clips, ["language", self._transcriber.fingerprint], detect)
        return str(code) if code.size else ""

    def _speech(self, clip: Clip, notes: list[str]) -> list[np.ndarray]:
        """Join each voice's neighbouring utterances, so that Whisper hears them in context."""
        sound = cache(lambda channels: read_sound(replace(clip, channels=channels), notes))
        spans: list[tuple[tuple[int, ...], int, int]] = []
        for utterance in self._utterances(clip):
            voice = utterance.channels
            first = round((utterance.start - clip.start) * SAMPLE_RATE)
            end = round((utterance.end - clip.start) * SAMPLE_RATE)
            last_voice, last_first, last_end = spans[-1] if spans else (voice, 0, 0)
            if voice == last_voice and first - last_end < _LONG_PAUSE:
                first = last_first if end - last_first <= _WINDOW else last_end
            if spans and (voice, first) == (last_voice, last_first):
                spans.pop()
            spans.append((voice, first, end))
        voice, first, end = spans[-1]
        if len(sound(voice)) - end < _LONG_PAUSE:
            spans[-1] = voice, first, first + _WINDOW
        return [sound(voice)[first:end] for voice, first, end in spans]
