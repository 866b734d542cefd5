"""Per-utterance means and deviations of the package's frame-level descriptors."""

from pathlib import Path

import pandas as pd

from tfds_builders.common.archives import read_file
from tfds_builders.common.errors import SourceError
from tfds_builders.common.tables import (
    numbers,
    read_csv,
    side_by_side,
    vector_columns,
    whole_numbers,
)
from tfds_builders.youtube_opinions.annotations import parse_annotations, video_id

FEATURE_FILES = [
    *(f"{tool}_{pool}" for tool in ("acou", "clm", "okao", "gavam") for pool in ("mean", "std")),
    "shore_mean",
]
# acou_std.csv only numbers its columns.
ACOUSTIC_NAMES = ["voicing", "peak_slope", "naq", "pitch", "energy", "energy_slope", "stationarity"]
# The label, and the head tracker's clock and mode.
NOT_FEATURES = ["polarity", "time_process(milli)", "Gavam(1)/Clm(2)"]


def read_features(annotations: Path, **files: Path) -> pd.DataFrame:
    table = parse_annotations(read_file(annotations), str(annotations)).sort_values("file_row")
    parts = [_read_one(files[name], name, table) for name in FEATURE_FILES]
    return side_by_side(table, *parts)


def _read_one(path: Path, name: str, table: pd.DataFrame) -> pd.DataFrame:
    """The files have no key, so their row order is checked against the annotations'."""
    rows = read_csv(path)
    videos = [video_id(number) for number in whole_numbers(rows.iloc[:, 0], path)]
    labels = numbers(rows.get("polarity", table["label"]), path)
    if videos != table["video_id"].tolist() or (labels != table["label"].to_numpy()).any():
        raise SourceError(
            f"{path} must list the {len(table)} annotated utterances in the same order, but the "
            f"videos or labels of its {len(rows)} rows differ. Use the original files."
        )
    values = rows.iloc[:, 1:].drop(columns=NOT_FEATURES, errors="ignore")
    tool, _, pool = name.partition("_")
    if tool == "acou":
        names = [f"{each}_{pool}" for each in ACOUSTIC_NAMES]
        return vector_columns("acoustic", numbers(values, path), names)
    names = [f"{tool}_{each.lower()}_{pool}" for each in values]
    return vector_columns("visual", numbers(values, path), names)
