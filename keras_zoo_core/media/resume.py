"""Finished work on disk, so that an interrupted job goes on where it stopped."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keras_zoo_core.files import atomic_output, cache_folder, cache_limit, private_cache
from keras_zoo_core.media.clips import Clip, ClipError
from keras_zoo_core.media.settings import FEATURES_VERSION

# Raise this when decoding or transcription changes, so that stored rows are not reused.
_STORE_VERSION = 3
_FOLDER = "media"

NOTHING = np.empty(0, np.float32)


class Outcome(NamedTuple):
    """One modality of one clip: its values, empty if it has none, and what was amiss."""

    values: np.ndarray
    notes: list[str]


def digest_of(description: object) -> str:
    """Return a file name that stands for a JSON value."""
    return hashlib.sha256(json.dumps(description).encode()).hexdigest()[:40]


def load_arrays(folder: str, key: str) -> dict[str, np.ndarray]:
    """Return what is stored under `key`, if anything. A damaged cache only costs time."""
    # The archive's checksums find any damage, but its readers raise many kinds of error.
    with suppress(Exception), (private_cache(folder) / f"{key}.npz").open("rb") as file:
        return dict(np.load(file))
    return {}


def store_arrays(folder: str, key: str, arrays: dict[str, np.ndarray]) -> None:
    with suppress(OSError), atomic_output(private_cache(folder) / f"{key}.npz") as path:
        np.savez(path, allow_pickle=False, **arrays)


class OutcomeStore:
    """Outcomes of one job, found by the files' content, the clips' places and the recipe."""

    def __init__(self, resume: bool) -> None:
        self._is_on = resume and cache_limit() > 0
        self._content_digests: dict[Path, str] = {}

    def key(self, clips: Sequence[Clip], recipe: Sequence[object]) -> str:
        if not self._is_on:
            return ""
        places = [(self._content_digest(c.path), c.start, c.end, *c.channels) for c in clips]
        return digest_of([_STORE_VERSION, FEATURES_VERSION, places, recipe])

    def get(self, key: str) -> Outcome | None:
        stored = load_arrays(_FOLDER, key) if self._is_on else {}
        return Outcome(stored["values"], stored["notes"].tolist()) if stored else None

    def put(self, key: str, outcome: Outcome) -> Outcome:
        if self._is_on:
            store_arrays(_FOLDER, key, {"values": outcome.values, "notes": np.array(outcome.notes)})
        return outcome

    def fetch(
        self, clips: Sequence[Clip], recipe: Sequence[object], compute: Callable[[], Outcome]
    ) -> Outcome:
        """Return the stored outcome, or compute and store it. A clip's fault is not stored."""
        try:
            key = self.key(clips, recipe)
            return self.get(key) or self.put(key, compute())
        except ClipError as error:
            return Outcome(NOTHING, [str(error)])

    def trim(self) -> None:
        """Remove the oldest outcomes of any job until the rest fit the cache's limit."""
        if not self._is_on:
            return
        room = cache_limit()
        with suppress(OSError):
            stored = {path: path.stat() for path in (cache_folder() / _FOLDER).glob("*.npz")}
            for path in sorted(stored, key=lambda path: -stored[path].st_mtime_ns):
                room -= stored[path].st_size
                if room < 0:
                    path.unlink()

    def _content_digest(self, path: Path) -> str:
        if path not in self._content_digests:
            try:
                with path.open("rb") as file:
                    self._content_digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
            except OSError as error:
                raise ClipError(f"not a readable recording ({error.strerror})") from error
        return self._content_digests[path]
