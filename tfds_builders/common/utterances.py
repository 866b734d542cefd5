"""The columns that every sentiment dataset has, and the label file that MOSI and MOSEI share."""

from pathlib import Path

import numpy as np
import pandas as pd

from tfds_builders.common.errors import SourceError
from tfds_builders.common.tables import numbers, read_csv, recode, whole_numbers

KEY = ["video_id", "clip_id"]
IDENTITY = {"speaker": str, "video_id": str, "clip_id": int}
SCORED = {"text": str, "label": float, **IDENTITY}
TIMES = {"start": float, "end": float}
SPLIT_NAMES = {"train": "train", "valid": "validation", "test": "test"}


def utterances(table: pd.DataFrame) -> pd.DataFrame:
    """Order by video and clip, and add the video as the proxy for the speaker."""
    for video, clip in table.loc[table.duplicated(KEY), KEY].to_numpy():
        raise SourceError(f"Each utterance must occur once, but {video} has clip {clip} twice.")
    for video, clip in table.loc[~np.isfinite(table["label"]), KEY].to_numpy():
        raise SourceError(f"Each utterance needs a label, but clip {clip} of {video} has none.")
    ordered = table.sort_values(KEY, ignore_index=True)
    return pd.concat([ordered, ordered["video_id"].rename("speaker")], axis=1)


def read_mmsa_labels(labels: Path) -> pd.DataFrame:
    table = read_csv(labels, [*KEY, "text", "label", "mode"])
    return utterances(
        table[["video_id", "text"]].assign(
            clip_id=whole_numbers(table["clip_id"], f"clip_id in {labels}"),
            label=numbers(table["label"], f"label in {labels}"),
            split=recode(table["mode"], SPLIT_NAMES, labels),
        )
    )


def join_utterances(table: pd.DataFrame, other: pd.DataFrame, what: object) -> pd.DataFrame:
    """Add the columns of `other`, which must hold each utterance of `table` exactly once."""
    counts = other.groupby(KEY).size().reindex(pd.MultiIndex.from_frame(table[KEY]), fill_value=0)
    for (video, clip), count in counts[counts != 1].items():
        raise SourceError(
            f"{what} must hold each utterance once, but has clip {clip} of {video} {count} times. "
            "Use files of the same release."
        )
    return table.merge(other, on=KEY, how="left")


def join_labels(table: pd.DataFrame, labelled: pd.DataFrame, what: object) -> pd.DataFrame:
    """Add the columns of `labelled`, after checking that both give each utterance one label."""
    joined = table.merge(labelled, on=KEY, how="left", suffixes=("_given", ""))
    differ = ~np.isclose(joined["label_given"], joined["label"], atol=0.01)
    for video, clip, given, known in joined.loc[differ, [*KEY, "label_given", "label"]].to_numpy():
        raise SourceError(
            f"{what} must agree with the labels, but gives clip {clip} of {video} {given:g} "
            f"instead of {known:g}. Use files of the same release."
        )
    return joined.drop(columns="label_given")


def split_ids(ids: pd.Series, where: object) -> pd.DataFrame:
    """Cut "<video>_<clip>" at the last underscore, since video ids contain some too."""
    parts = ids.str.rpartition("_")
    return pd.DataFrame(
        {"video_id": parts[0], "clip_id": whole_numbers(parts[2], f"The clip numbers in {where}")}
    )
