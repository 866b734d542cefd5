"""One language for all the clips of a speaker or a file."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from keras_zoo_core.media.clips import Clip, ClipError
from keras_zoo_core.media.decoding import read_sound

_SAMPLE_CLIPS, _SAMPLE_SECONDS = 8, 20


class LanguageGroup:
    """Clips in one language, which is detected once, when the first thread asks for it."""

    def __init__(self) -> None:
        self.clips: set[Clip] = set()
        self._lock = threading.Lock()
        self._language: str | None = None

    def language(self, detect: Callable[[Sequence[Clip]], str]) -> str:
        """Return what `detect` says of a sample of the clips, whatever the rows' order.

        It is blank for a lone clip, whose transcription detects the language at less cost.
        """
        with self._lock:
            if self._language is None:
                clips = sorted(self.clips, key=lambda clip: (clip.path, clip.start, clip.end))
                sample = clips[:: -(-len(clips) // _SAMPLE_CLIPS)]
                self._language = detect(sample) if len(clips) > 1 else ""
        return self._language


def language_groups(clips: Iterable[Clip], speakers: Iterable[str]) -> list[LanguageGroup]:
    """Return each clip's group: that of its speaker, or of its file where the speaker is blank."""
    groups: dict[Hashable, LanguageGroup] = defaultdict(LanguageGroup)
    chosen = []
    for clip, speaker in zip(clips, speakers, strict=True):
        chosen.append(groups[speaker.strip() or clip.path])
        chosen[-1].clips.add(clip)
    return chosen


def joined_sound(clips: Sequence[Clip]) -> np.ndarray:
    """Return the start of each clip that can be read, one after the other."""
    pieces = [np.empty(0, np.float32)]
    for clip in clips:
        end = min(clip.end, clip.start + max(_SAMPLE_SECONDS / len(clips), 4))
        with suppress(ClipError):
            pieces.append(read_sound(replace(clip, end=end), []))
    return np.concatenate(pieces)
