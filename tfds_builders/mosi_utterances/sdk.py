"""The CMU Multimodal SDK's .csd files: for each video, rows of values and their time intervals."""

import re
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd

from tfds_builders.common import archives
from tfds_builders.common.errors import SourceError
from tfds_builders.common.tables import numbers, read_csv, side_by_side, whole_numbers
from tfds_builders.common.utterances import KEY, join_labels, join_utterances, read_mmsa_labels
from tfds_builders.common.vectors import sequence_columns

# On the real files the right segment times rebuild about nine transcripts in ten, the wrong none.
LEAST_SHARE_REBUILT = 0.25


class Track(NamedTuple):
    values: np.ndarray
    intervals: np.ndarray


def read_sdk(
    labels: Path, scores: Path, words: Path, times: Path | None, **features: Path | None
) -> pd.DataFrame:
    table = read_mmsa_labels(labels)
    timings = [
        join_labels(_scored_segments(scores).merge(table[KEY]), table[[*KEY, "label"]], scores)
    ]
    if times:
        timings.append(_original_segments(times))
    timed = [join_utterances(table, each[[*KEY, "start", "end"]], scores) for each in timings]

    # Two sets of segment times circulate. The one that fits the words is these files' clock.
    spoken = read_csd(words)
    shares = [_share_rebuilt(each, spoken) for each in timed]
    if max(shares) < LEAST_SHARE_REBUILT:
        raise SourceError(
            f"The segment times must fit the words in {words}, but they rebuild only "
            f"{max(shares):.0%} of the transcripts. Put OpinionLevelSentiment.csv beside it, or "
            "use files of one release."
        )
    table = timed[int(np.argmax(shares))]
    frames = [
        sequence_columns(vector, _cut(table, read_csd(path)))
        for vector, path in features.items()
        if path
    ]
    table = side_by_side(table, *frames)
    table.attrs["transcripts_rebuilt"] = max(shares)
    return table


def read_csd(path: Path) -> dict[str, Track]:
    try:
        with h5py.File(path, "r") as file:
            (root,) = file.values()
            stored = {
                video: (group["features"], group["intervals"])
                for video, group in root["data"].items()
            }
            arrays = [array for pair in stored.values() for array in pair]
            if any(array.file != file or array.external or array.is_virtual for array in arrays):
                raise ValueError("it refers to other files")
            size = sum(array.nbytes for array in arrays)
            archives.require_within(size, archives.MAX_FILE_BYTES, "unpacked bytes")
            if not stored or any(a.ndim != 2 or b.shape != (len(a), 2) for a, b in stored.values()):
                raise ValueError("their shapes do not agree")
            return {video: Track(a[()], b[()]) for video, (a, b) in stored.items()}
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        raise SourceError(
            f"{path} must be an HDF5 file with <root>/data/<video>/features and intervals, but: "
            f"{error}"
        ) from error


def _scored_segments(path: Path) -> pd.DataFrame:
    rows = [
        (video, clip, score[0], start, end)
        for video, track in read_csd(path).items()
        for clip, (score, (start, end)) in enumerate(zip(*track, strict=True), start=1)
    ]
    return pd.DataFrame(rows, columns=[*KEY, "label", "start", "end"])


def _original_segments(path: Path) -> pd.DataFrame:
    table = read_csv(path, header=["start", "end", *KEY, "label"])
    return table.assign(
        clip_id=whole_numbers(table["clip_id"], path),
        start=numbers(table["start"], path),
        end=numbers(table["end"], path),
    )


def _cut(table: pd.DataFrame, tracks: dict[str, Track]) -> list[np.ndarray]:
    """Return, for each utterance, the rows whose middle falls inside it."""
    nothing = next(iter(tracks.values())).values[:0]
    middles = {video: track.intervals.mean(axis=1) for video, track in tracks.items()}
    return [
        tracks[video].values[(middles[video] >= start) & (middles[video] < end)]
        if video in tracks
        else nothing
        for video, start, end in table[["video_id", "start", "end"]].to_numpy()
    ]


def _share_rebuilt(table: pd.DataFrame, spoken: dict[str, Track]) -> float:
    def letters(text: bytes) -> bytes:
        return re.sub(rb"\W", b"", text.lower())

    rebuilt = [
        letters(b"".join(word for word in words[:, 0] if word != b"sp"))  # "sp" marks a pause.
        for words in _cut(table, spoken)
    ]
    given = [letters(text.encode()) for text in table["text"]]
    return float(np.mean([a == b for a, b in zip(rebuilt, given, strict=True)]))
