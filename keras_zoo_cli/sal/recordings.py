"""Recordings, and tables that list them, through the media extractor."""

import logging
from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from keras_zoo_cli.arguments import READING_OPTIONS, refuse_options
from keras_zoo_cli.inputs import text_columns
from keras_zoo_cli.running import verbosity
from keras_zoo_core.media import (
    MEDIA_SUFFIXES,
    ExtractorSettings,
    durations,
    extract_features,
    split_at_pauses,
)
from keras_zoo_core.media.clips import clip_table
from keras_zoo_core.media.timeline import MAX_UTTERANCE_SECONDS
from keras_zoo_core.tables import NumberReader, Table, find_column, read_speakers, read_texts
from keras_zoo_core.tables.cells import cell_text, plain_values
from keras_zoo_core.tables.columns import require_column

log = logging.getLogger(__name__)


def holds_recordings(path: Path) -> bool:
    files = path.rglob("*") if path.is_dir() else [path]
    return any(file.suffix.lower() in MEDIA_SUFFIXES for file in files)


@dataclass(frozen=True)
class Clips:
    """The user's `rows` beside the extractor's reading of them, `clips`."""

    rows: pd.DataFrame
    clips: pd.DataFrame
    names: dict[str, str]  # the user's name for each column of `clips`
    root: Path

    def split(self) -> "Clips":
        """A row for each utterance, with its times."""
        clips = split_at_pauses(self.clips.assign(row=range(len(self.clips))), self.root)
        rows = self.rows.iloc[clips.pop("row")].reset_index(drop=True)
        names = {"start": "start", "end": "end"} | self.names
        changed = {names[name]: clips[name] for name in ("start", "end", "text") if name in clips}
        return replace(self, rows=rows.assign(**changed), clips=clips, names=names)


def read_clips(table: Table | None, arguments: Namespace) -> Clips:
    """From a table that lists them or, without one, from a recording or a folder."""
    if table is None:
        options = [*READING_OPTIONS, "text_column", "path_column", "speaker_column"]
        refuse_options(arguments, options, f"is for tables, and {arguments.table} is not one.")
        clips, root = clip_table(arguments.table, None)
        return Clips(clips, clips, {"path": "path"}, root)
    names = {"path": require_column(table, "path", arguments.path_column)}
    texts = text_columns(table, arguments, required=False)
    if len(texts) > 1:
        raise ValueError("A clip has one transcript. Name a single --text-column.")
    rows = table.read()
    columns: dict[str, object] = {
        "path": [cell_text(cell).strip() for cell in plain_values(rows[names["path"]])]
    }
    if texts:
        names["text"], columns["text"] = texts[0], read_texts(table, rows[texts[0]])
    if speaker := find_column(table, "speaker", arguments.speaker_column):
        names["speaker"], columns["speaker"] = speaker, read_speakers(table, rows[speaker])
    times = {name: column for name in ("start", "end") if (column := find_column(table, name))}
    reader = NumberReader(table, list(times.values()), arguments.decimal)
    reader.observe(rows)
    seconds, _ = reader.parse(rows)
    for name, column in times.items():
        # What is not a number, such as 1:05,5, is left to the extractor.
        written = [cell_text(cell).replace(",", ".") for cell in plain_values(rows[column])]
        columns[name] = seconds[column].astype(object).where(seconds[column].notna(), written)
    return Clips(rows, pd.DataFrame(columns, rows.index), names | times, arguments.table.parent)


def extracted(source: Clips, settings: ExtractorSettings, arguments: Namespace) -> pd.DataFrame:
    """The input's columns as they were, with blank texts filled in, the features and `problem`."""
    if arguments.timeline:
        source = source.split()
    else:
        _mention_timeline(source)
    added = extract_features(
        source.clips,
        settings,
        root=source.root,
        workers=arguments.workers,
        resume=not arguments.no_resume,
        verbose=bool(verbosity(arguments)),
    )
    rows = source.rows
    if text := source.names.get("text"):
        given = source.clips["text"].fillna("") != ""
        rows = rows.assign(**{text: rows[text].astype(object).where(given, added["text"])})
    added = added.drop(columns=source.clips.columns)
    if taken := added.columns.intersection(rows.columns).tolist():
        raise ValueError(f"{arguments.table} has the column {taken[0]!r} already. Remove it.")
    problems = added["problem"][added["problem"] != ""]
    for problem, count in problems.str.partition(":").get(0, problems).value_counts()[:5].items():
        log.warning("%s of %s clips: %s.", count, len(added), problem)
    return pd.concat([rows, added], axis=1)


def _mention_timeline(source: Clips) -> None:
    seconds = pd.Series(durations(source.clips, source.root), source.clips["path"])
    if len(long := seconds[seconds > MAX_UTTERANCE_SECONDS]):
        others = f", like {len(long) - 1} other long clip(s)" if len(long) > 1 else ""
        log.warning(
            "%s lasts %.0f s and gets one row for all of it%s. --timeline gives a row for each "
            "utterance.",
            *(long.index[0], long.iloc[0], others),
        )
