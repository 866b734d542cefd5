"""The acoustic and facial features that come with the archive."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from tfds_builders.common.archives import read_member, read_members
from tfds_builders.common.errors import SourceError
from tfds_builders.common.tables import (
    csv_rows,
    numbers,
    recode,
    side_by_side,
    vector_columns,
    with_header,
)
from tfds_builders.common.utterances import KEY, join_labels, split_ids
from tfds_builders.common.vectors import sequence_columns
from tfds_builders.moud_utterances.transcriptions import read_spanish

CLASSES = {"negative": -1, "neutral": 0, "positive": 1}
CERT_FILE = r"visualFeaturesCERT/([^/]+)_au\.txt"
CERT_FRAME_RATE = 30
CERT_HEADER_LINES = 3
# Published code that reads these files keeps the columns from this one on.
CERT_FIRST_COLUMN = 38


def read_features(archive: Path, translations: Path | None) -> pd.DataFrame:
    table = read_spanish(archive, translations)
    acoustic = join_labels(_acoustic(archive), table[[*KEY, "label"]], f"cats.txt in {archive}")
    merged = table.merge(acoustic.drop(columns="label"), on=KEY, how="left", validate="1:1")
    merged = side_by_side(merged, _visual(archive, table))
    merged.attrs = table.attrs
    return merged


def _acoustic(archive: Path) -> pd.DataFrame:
    """cats.txt names the utterances of the feature file, row by row."""
    index_name, feature_name = "cats.txt", "spanish.AudioFeatures.csv"
    listed = with_header([["id", "class"], *_words(read_member(archive, index_name))], index_name)
    rows = with_header(csv_rows(read_member(archive, feature_name), feature_name), feature_name)
    if rows.iloc[:, -1].str.strip().tolist() != listed["class"].tolist():
        raise SourceError(
            f"The classes in {feature_name} must repeat those in {index_name}, but its "
            f"{len(rows)} rows and their {len(listed)} differ. Use the config spanish or raw."
        )
    values = rows.iloc[:, 1:-1]
    return side_by_side(
        split_ids(listed["id"], index_name).assign(
            label=recode(listed["class"], CLASSES, index_name)
        ),
        vector_columns("acoustic", numbers(values, feature_name), values.columns),
    )


def _words(contents: bytes, skipped_lines: int = 0) -> list[list[str]]:
    lines = contents.decode("latin-1").splitlines()[skipped_lines:]
    return [words for line in lines if (words := line.split())]


def _visual(archive: Path, table: pd.DataFrame) -> pd.DataFrame:
    videos = {}
    for match, contents in read_members(archive, CERT_FILE):
        rows = pd.DataFrame(_words(contents, CERT_HEADER_LINES))
        videos[match[1]] = numbers(rows.iloc[:, CERT_FIRST_COLUMN:], match[0])
    if not videos:
        return pd.DataFrame()
    nothing = next(iter(videos.values()))[:0]
    return sequence_columns(
        "visual",
        [
            videos.get(video, nothing)[
                math.floor(start * CERT_FRAME_RATE) : math.ceil(end * CERT_FRAME_RATE)
            ]
            for video, (start, end) in zip(
                table["video_id"], np.nan_to_num(table[["start", "end"]]), strict=True
            )
        ],
    )
