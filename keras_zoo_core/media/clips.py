"""The list of utterances to extract: which file, and which seconds of it."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from keras_zoo_core.tables import ReadOptions, open_table

MEDIA_SUFFIXES = frozenset(
    {".aac", ".aif", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".mka", ".mp3", ".oga"}
    | {".ogg", ".opus", ".sph", ".w64", ".wav", ".wma"}
    | {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".ogv", ".ts", ".webm", ".wmv"}
)
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".json", ".jsonl", ".parquet", ".gz")

PathLike = str | os.PathLike[str]
ClipSource: TypeAlias = pd.DataFrame | PathLike | Sequence[PathLike]


class ClipError(Exception):
    """A fault of one row, which is reported in its `problem` cell."""


@dataclass(frozen=True)
class Clip:
    """The part of a file between two times, in seconds."""

    path: Path
    start: float = 0.0
    end: float = math.inf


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


def places_of(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return the cells of each row that `parse_clip` reads."""
    return table.filter(["path", "start", "end"]).to_dict("records")


def parse_clip(row: dict[str, Any], root: Path) -> Clip:
    """Read one row of a clip table."""
    if _is_blank(row["path"]):
        raise ClipError("no path given")
    path = root / os.path.expanduser(str(row["path"]))
    if not os.path.isfile(path):
        raise ClipError(f"file not found: {path}")
    start, end = _seconds(row, "start", 0.0), _seconds(row, "end", math.inf)
    if end <= start:
        raise ClipError(f"end ({end:g} s) must come after start ({start:g} s)")
    return Clip(path.absolute(), start, end)


def _recordings_at(path: Path, root: Path) -> list[Path]:
    place = root / path
    if not place.exists():
        raise FileNotFoundError(f"`clips` must be a file or folder; {place} does not exist.")
    if not place.is_dir():
        return [path]
    inside = (file.relative_to(place) for file in place.rglob("*") if file.is_file())
    recordings = sorted(
        path / file
        for file in inside
        if file.suffix.lower() in MEDIA_SUFFIXES
        and not any(part.startswith(".") for part in file.parts)
    )
    if not recordings:
        raise ValueError(
            f"`clips` must hold recordings, but no file in {place} ends in one of "
            f"{', '.join(sorted(MEDIA_SUFFIXES))}. List other files in a table's `path` column."
        )
    return recordings


def _is_blank(value: Any) -> bool:
    return pd.isna(value) is True or not str(value).strip()


def _seconds(row: dict[str, Any], column: str, default: float) -> float:
    value = row.get(column)
    if _is_blank(value):
        return default
    if isinstance(value, pd.Timedelta):
        value = value.total_seconds()
    try:
        parts = [float(part) for part in str(value).split(":")]
    except ValueError:
        parts = []
    if not 1 <= len(parts) <= 3 or not all(0 <= part < 1e9 for part in parts):
        raise ClipError(f"{column} must be seconds from 0 up, or [h:]m:s; received {value!r}")
    return sum(part * 60**place for place, part in enumerate(reversed(parts)))
