"""The list of utterances to extract: which file, and which seconds of it."""

import math
import os
import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from keras_zoo_core.tables import ReadOptions, open_table

MEDIA_SUFFIXES = frozenset(
    {".aac", ".aif", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".mka", ".mp3", ".oga"}
    | {".ogg", ".opus", ".sph", ".w64", ".wav", ".wma"}
    | {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".ogv", ".ts", ".webm", ".wmv"}
)
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".json", ".jsonl", ".parquet", ".gz")
CHANNEL_COLUMN = "sound_channel"

PathLike = str | os.PathLike[str]
ClipSource: TypeAlias = pd.DataFrame | PathLike | Sequence[PathLike]


class ClipError(Exception):
    """A fault of one row, which is reported in its `problem` cell."""


@dataclass(frozen=True, order=True)
class Clip:
    """The part of a file between two times, in seconds.

    `channels` are numbered from 1, on through all sound tracks. None given means all.
    """

    path: Path
    start: float = 0.0
    end: float = math.inf
    channels: tuple[int, ...] = ()


def clip_table(clips: ClipSource, root: PathLike | None) -> tuple[pd.DataFrame, Path]:
    """Return `clips` as a table with a `path` column, and the folder its paths start from."""
    folder = Path(root or "").expanduser()
    if isinstance(clips, str | os.PathLike):
        path = Path(clips).expanduser()
        if path.suffix.lower() in _TABLE_SUFFIXES:
            clips = open_table(path, ReadOptions(expected_columns=("path",))).read()
            clips, folder = clips.reset_index(drop=True), folder if root else path.parent
        else:
            clips = _recordings_at(path, folder)
    if not isinstance(clips, pd.DataFrame):
        clips = pd.DataFrame({"path": pd.Series([os.fspath(path) for path in clips], dtype="str")})
    if "path" not in clips or not clips.columns.is_unique:
        raise ValueError(
            "`clips` must have a column `path` and no two columns of one name; received "
            f"{list(clips.columns)}. Rename the columns."
        )
    return clips, folder


def parse_clips(table: pd.DataFrame, root: Path) -> list[Clip | ClipError]:
    """Return each row's clip, or what is wrong with the row."""
    parsed: list[Clip | ClipError] = []
    for row in table.filter(["path", "start", "end", CHANNEL_COLUMN]).to_dict("records"):
        try:
            parsed.append(parse_clip(row, root))
        except ClipError as error:
            parsed.append(error)
    return parsed


def parse_clip(row: Mapping[Hashable, object], root: Path) -> Clip:
    """Read one row of a clip table."""
    if _is_blank(row["path"]):
        raise ClipError("no path given")
    path = root / os.path.expanduser(str(row["path"]))
    if not os.path.isfile(path):
        raise ClipError(f"file not found: {path}")
    start = 0.0 if _is_blank(row.get("start")) else parse_seconds(row["start"], "start")
    end = math.inf if _is_blank(row.get("end")) else parse_seconds(row["end"], "end")
    if end <= start:
        raise ClipError(f"end ({end:g} s) must come after start ({start:g} s)")
    channels = "" if _is_blank(cell := row.get(CHANNEL_COLUMN)) else str(cell).removesuffix(".0")
    if not re.fullmatch(r"[\d+ ]*", channels):
        raise ClipError(f"{CHANNEL_COLUMN} must be such as 2 or 1+2; received {cell!r}")
    return Clip(path.absolute(), start, end, tuple(map(int, re.findall(r"\d+", channels))))


def parse_seconds(value: object, name: str) -> float:
    if isinstance(value, pd.Timedelta):
        value = value.total_seconds()
    try:
        parts = [float(part) for part in str(value).split(":")]
    except ValueError:
        parts = []
    if not 1 <= len(parts) <= 3 or not all(0 <= part < 1e9 for part in parts):
        raise ClipError(f"{name} must be seconds from 0 up, or [h:]m:s; received {value!r}")
    return sum(part * 60**place for place, part in enumerate(reversed(parts)))


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Search the subfolders too, and leave out what is hidden."""
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in suffixes
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )


def _recordings_at(path: Path, root: Path) -> list[Path]:
    place = root / path
    if not place.exists():
        raise FileNotFoundError(f"`clips` must be a file or folder; {place} does not exist.")
    if not place.is_dir():
        return [path]
    recordings = [path / file.relative_to(place) for file in files_in(place, MEDIA_SUFFIXES)]
    if not recordings:
        raise ValueError(
            f"`clips` must hold recordings, but no file in {place} ends in one of "
            f"{', '.join(sorted(MEDIA_SUFFIXES))}. List other files in a table's `path` column."
        )
    return recordings


def _is_blank(value: object) -> bool:
    return pd.isna(value) is True or not str(value).strip()
