"""Finished work on disk, so that an interrupted job goes on where it stopped."""

import hashlib
import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_zoo_core.files import atomic_output, cache_folder
from keras_zoo_core.media.clips import Clip, ClipError
from keras_zoo_core.media.settings import FEATURES_VERSION


class Outcome(NamedTuple):
    """One modality of one clip: its values, empty if it has none, and what was amiss."""

    values: np.ndarray
    notes: list[str]


def digest_of(description: Any) -> str:
    """Return a file name that stands for a JSON value."""
    return hashlib.sha256(json.dumps(description).encode()).hexdigest()[:40]


class OutcomeStore:
    """Outcomes of one job, found by a file's content, the clip's times and the recipe."""

    def __init__(self) -> None:
        self._folder = cache_folder() / "media"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._content_digests: dict[Path, str] = {}

    def fetch(self, clip: Clip, recipe: list[Any], compute: Callable[[], Outcome]) -> Outcome:
        """Return the stored outcome, or compute and store it."""
        key = [FEATURES_VERSION, self._content_digest(clip.path), clip.start, clip.end, recipe]
        path = self._folder / f"{digest_of(key)}.npz"
        try:
            with path.open("rb") as file, np.load(file) as stored:
                return Outcome(stored["values"], stored["notes"].tolist())
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
            pass  # not done yet, or damaged by a crash
        outcome = compute()
        with atomic_output(path) as temporary_path, open(temporary_path, "wb") as output:
            np.savez(output, values=outcome.values, notes=np.array(outcome.notes, dtype=str))
        return outcome

    def _content_digest(self, path: Path) -> str:
        if path not in self._content_digests:
            try:
                with path.open("rb") as file:
                    self._content_digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
            except OSError as error:
                raise ClipError(f"not a readable recording ({error.strerror})") from error
        return self._content_digests[path]
