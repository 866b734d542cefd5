"""The table of utterances and votes, in its older and its revised form."""

import io

import pandas as pd

from tfds_builders.common.errors import SourceError
from tfds_builders.common.tables import csv_rows, numbers, recode, whole_numbers, with_header
from tfds_builders.common.utterances import IDENTITY, TIMES, utterances

VOTES = ["annotator_1", "annotator_2", "annotator_3"]
FIELDS = {"label": int, **IDENTITY, **TIMES, **dict.fromkeys(VOTES, int)}


def parse_annotations(contents: bytes, name: str) -> pd.DataFrame:
    """Both forms start with video, start and end, and end with three votes and their majority.

    `file_row` is each utterance's position in the file.
    """
    if name.endswith(".xlsx"):
        table = pd.read_excel(io.BytesIO(contents), dtype=str, na_filter=False, engine="openpyxl")
    else:
        table = with_header(csv_rows(contents, name), name)
    if table.shape[1] < 7 or str(table.columns[-1]).strip().lower() != "majority vote":
        raise SourceError(
            f"{name} must start with video, start and end, and end with three annotators and "
            f"'majority vote', but has the columns {list(table.columns)}."
        )
    videos = pd.Series(whole_numbers(table.iloc[:, 0], name))
    times = numbers(table.iloc[:, 1:3], name).clip(min=0)  # A start of -1 means the beginning.
    votes = pd.DataFrame(whole_numbers(table.iloc[:, -4:], name), columns=[*VOTES, "label"])
    return utterances(
        votes.assign(
            label=recode(votes["label"], {-1: -1, 0: 0, 1: 1}, name),
            video_id=videos.map(video_id),
            clip_id=videos.groupby(videos).cumcount() + 1,
            start=times[:, 0],
            end=times[:, 1],
            file_row=range(len(table)),
        )
    )


def video_id(number: int | str) -> str:
    return f"video{int(number):02d}"
