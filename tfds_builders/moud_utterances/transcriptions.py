"""One semicolon-separated file for each video, under headers that vary."""

from pathlib import Path

import pandas as pd

from tfds_builders.common.archives import read_members, unpack_members
from tfds_builders.common.errors import SourceError
from tfds_builders.common.tables import (
    csv_rows,
    numbers,
    read_csv,
    recode,
    whole_numbers,
    with_header,
)
from tfds_builders.common.utterances import KEY, join_utterances, utterances

TRANSCRIPTION = r"transcriptions/([^/]+)\.csv"
VIDEO = r"VideoReviews/([^/]+)\.mp4"


def read_spanish(archive: Path, translations: Path | None) -> pd.DataFrame:
    files = [
        parse_transcription(contents, match[0]).assign(video_id=match[1])
        for match, contents in read_members(archive, TRANSCRIPTION)
    ]
    if not files:
        raise SourceError(f"{archive} must hold VideoReviews/transcriptions/*.csv, but does not.")
    rows = pd.concat(files)
    table = utterances(rows.dropna(subset="label").astype({"label": int}))
    table = table.assign(english="") if translations is None else _translated(table, translations)
    table.attrs["rows_without_label"] = len(rows) - len(table)
    return table


def _translated(table: pd.DataFrame, translations: Path) -> pd.DataFrame:
    english = read_csv(translations, [*KEY, "english"])[[*KEY, "english"]]
    clips = whole_numbers(english["clip_id"], f"clip_id in {translations}")
    return join_utterances(table, english.assign(clip_id=clips), translations)


def read_english(archive: Path, translations: Path) -> pd.DataFrame:
    return read_spanish(archive, translations).rename(
        columns={"text": "spanish", "english": "text"}
    )


def list_clips(archive: Path, translations: Path | None, scratch: Path) -> pd.DataFrame:
    table = read_spanish(archive, translations)
    paths = {match[1]: str(path) for match, path in unpack_members(archive, VIDEO, scratch)}
    return table.assign(path=table["video_id"].map(paths))


def parse_transcription(contents: bytes, name: str) -> pd.DataFrame:
    """Start, end and text come first; the label's header starts with "sentimentAnnotation"."""
    table = with_header(csv_rows(contents, name, ";"), name)
    headers = [each for each in table.columns[3:] if "sentimentannotation" in each.lower()]
    if len(headers) != 1:
        raise SourceError(
            f"{name} must have start, end and text columns and then one sentimentAnnotation "
            f"column, but has {list(table.columns)}."
        )
    labels = pd.Series(numbers(table[headers[0]], f"{headers[0]} in {name}"), name="label")
    times = numbers(table.iloc[:, :2].replace(",", ".", regex=True), f"The times in {name}")
    return pd.DataFrame(
        {
            "clip_id": range(1, len(table) + 1),
            "start": times[:, 0],
            "end": times[:, 1],
            "text": table.iloc[:, 2].str.strip(),
            "label": recode(labels.dropna(), {-1: -1, 0: 0, 1: 1}, name),
        }
    )
