"""Finished work on disk, so that an interrupted job goes on where it stopped."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_zoo_core.files import atomic_output, cache_folder, cache_limit, private_cache
from keras_zoo_core.media.clips import Clip, ClipError
from keras_zoo_core.media.settings import FEATURES_VERSION

# Raise this when decoding or transcription changes, so that stored rows are not reused.
_STORE_VERSION = 2
_FOLDER = "media"


class Outcome(NamedTuple):
    """One modality of one clip: its values, empty if it has none, and what was amiss."""

    values: np.ndarray
    notes: list[str]


def digest_of(description: Any) -> str:
    """Return a file name that stands for a JSON value."""
    return hashlib.sha256(json.dumps(description).encode()).hexdigest()[:40]


def cached_arrays(folder: str, key: Any, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Return the arrays stored under the JSON value `key`, or compute and store them.

    A cache that is read-only, full or damaged only costs time.
    """
    name = f"{digest_of(key)}.npz"
    # The archive's checksums find any damage, but its readers raise many kinds of error.
    with suppress(Exception), (private_cache(folder) / name).open("rb") as file:
        return dict(np.load(file))
    arrays = compute()
    with suppress(OSError), atomic_output(private_cache(folder) / name) as path:
        np.savez(path, **arrays)
    return arrays


class OutcomeStore:
    """Outcomes of one job, found by the files' content, the clips' times and the recipe."""

    def __init__(self) -> None:
        self._content_digests: dict[Path, str] = {}

    def fetch(
        self, clips: Sequence[Clip], recipe: list[Any], compute: Callable[[], Outcome]
    ) -> Outcome:
        """Return the stored outcome, or compute and store it."""
        places = [(self._content_digest(clip.path), clip.start, clip.end) for clip in clips]
        key = [_STORE_VERSION, FEATURES_VERSION, places, recipe]
        stored = cached_arrays(_FOLDER, key, lambda: compute()._asdict())
        return Outcome(stored["values"], list(map(str, stored["notes"])))

    def trim(self) -> None:
        """Remove the oldest outcomes of any job until the rest fit the cache's limit."""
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
