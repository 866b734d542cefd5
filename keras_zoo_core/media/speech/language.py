"""One language for all the clips of a speaker or a file."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from keras_zoo_core.media.clips import Clip

_SAMPLE_CLIPS = 8


class LanguageGroup:
    """Clips in one language, which is detected once, when the first thread asks for it."""

    def __init__(self) -> None:
        self.clips: set[Clip] = set()
        self._lock = threading.Lock()
        self._language: str | None = None

    def language(self, detect: Callable[[Sequence[Clip]], str]) -> str:
        """Return what `detect` says of a sample of the clips, whatever the rows' order."""
        with self._lock:
            if self._language is None:
                clips = sorted(self.clips)
                self._language = detect(clips[:: -(-len(clips) // _SAMPLE_CLIPS)])
        return self._language


def language_groups(clips: Iterable[Clip], speakers: Iterable[str]) -> list[LanguageGroup]:
    """Return each clip's group: that of its speaker, or of its file where the speaker is blank.

    Within recordings that are cut into parts, a name such as "channel 1" holds for one file only.
    """
    groups: dict[tuple[str, Path | None], LanguageGroup] = defaultdict(LanguageGroup)
    chosen = []
    for clip, speaker in zip(clips, map(str.strip, speakers), strict=True):
        is_whole_file = clip == Clip(clip.path)
        chosen.append(groups[speaker, None if speaker and is_whole_file else clip.path])
        chosen[-1].clips.add(clip)
    return chosen
