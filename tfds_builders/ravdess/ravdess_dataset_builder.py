"""RAVDESS, the Ryerson Audio-Visual Database of Emotional Speech and Song: its speech."""

import hashlib
import re
from functools import partial
from pathlib import Path

import pandas as pd

from tfds_builders.common.archives import unpack_members
from tfds_builders.common.builder import TableBuilder
from tfds_builders.common.errors import SourceError
from tfds_builders.common.recordings import raw_configs
from tfds_builders.common.sources import Source

HOMEPAGE = "https://zenodo.org/records/1188976"
EMOTIONS = ("neutral", "calm", "happy", "sad", "angry", "fearful", "disgust", "surprised")
STATEMENTS = ("Kids are talking by the door.", "Dogs are sitting by the door.")
FIELDS = {"text": str, "label": str, "speaker": str, "strong": bool, "repetition": int}
# A name gives the medium, speech or song, emotion, intensity, statement, repetition and actor.
NAME = r"{medium}-01-0([1-8])-0([12])-0([12])-0([12])-(\d\d)\.(?:wav|flac|ogg|mp3|mp4)"


def md5(path: Path) -> str:
    """The checksum that Zenodo publishes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, partial(hashlib.md5, usedforsecurity=False)).hexdigest()


SOUND = Source(
    "Audio_Speech_Actors_01-24.zip",
    f"{HOMEPAGE}/files/Audio_Speech_Actors_01-24.zip?download=1",
    unpinned=("03-01-0?-0?-0?-0?-??.*",),
    checksum="bc696df654c87fed845eb13823edef8a",
    digest=md5,
    many=True,
)
VIDEO = Source(
    "Video_Speech_Actor_??.zip", origin=HOMEPAGE, also=("01-01-0?-0?-0?-0?-??.mp4",), many=True
)


def list_clips(medium: str, recordings: list[Path], scratch: Path) -> pd.DataFrame:
    """`recordings` are archives or single files. `medium` is "03" for sound and "01" for video."""
    pattern = NAME.format(medium=medium)
    found: dict[tuple[str, ...], Path] = {}
    for source in recordings:
        if source.suffix == ".zip":
            found |= {m.groups(): path for m, path in unpack_members(source, pattern, scratch)}
        elif match := re.fullmatch(pattern, source.name):
            found[match.groups()] = source  # Mirrors hold each file twice.
    if not found:
        raise SourceError(
            f"{recordings[0]} must hold recordings with names such as {medium}-01-05-02-01-01-12, "
            "but does not. Use the original files."
        )
    return pd.DataFrame(
        {
            "path": str(path),
            "text": STATEMENTS[int(statement) - 1],
            "label": EMOTIONS[int(emotion) - 1],
            "speaker": f"actor{actor}",
            "strong": intensity == "2",
            "repetition": int(repetition),
        }
        for (emotion, intensity, statement, repetition, actor), path in sorted(found.items())
    )


class Builder(TableBuilder):
    """24 actors say two English sentences in eight emotions."""

    HOMEPAGE = HOMEPAGE
    BUILDER_CONFIGS = [
        *raw_configs(
            {"recordings": SOUND}, partial(list_clips, "03"), FIELDS, "sound", visual=False
        ),
        *raw_configs({"recordings": VIDEO}, partial(list_clips, "01"), FIELDS, "video"),
    ]
