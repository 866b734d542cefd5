"""Recordings, and tables that list them, through the media extractor."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd

from keras_zoo_cli.arguments import READING_OPTIONS
from keras_zoo_cli.inputs import text_columns
from keras_zoo_cli.sal.options import SentimentOptions
from keras_zoo_core.media import (
    MEDIA_SUFFIXES,
    ExtractorSettings,
    durations,
    extract_features,
    split_at_pauses,
)
from keras_zoo_core.media.clips import CHANNEL_COLUMN, clip_table
from keras_zoo_core.media.speech.segmentation import MAX_UTTERANCE_SECONDS
from keras_zoo_core.tables import NumberReader, Table, find_column, read_speakers, read_texts
from keras_zoo_core.tables.cells import cell_text, plain_values
from keras_zoo_core.tables.columns import matching_columns, require_column

log = logging.getLogger(__name__)


def holds_recordings(path: Path) -> bool:
    files = path.rglob("*") if path.is_dir() else [path]
    return any(file.suffix.lower() in MEDIA_SUFFIXES for file in files)


@dataclass(frozen=True)
class Recordings:
    """The user's `rows` beside the extractor's reading of them, `clips`."""

    rows: pd.DataFrame
    clips: pd.DataFrame
    names: dict[str, str]  # the user's name for each column of `clips`
    root: Path

    def part(self, number: int, count: int) -> Self:
        rows = slice(len(self.rows) * (number - 1) // count, len(self.rows) * number // count)
        return replace(self, rows=self.rows.iloc[rows], clips=self.clips.iloc[rows])

    def extracted(
        self, settings: ExtractorSettings, options: SentimentOptions, *, require_speech: bool
    ) -> tuple[Self, pd.DataFrame]:
        """The rows, cut if asked and with blank texts filled in; their features and `problem`."""
        if not settings.speech_model:
            options.refuse(["language"], "is for transcripts, and none are made here.")
        own = self._cut(options) if options.wants_timeline else self._whole()
        extracted = extract_features(
            own.clips,
            settings,
            root=self.root,
            workers=options.workers,
            resume=not options.no_resume,
            verbose=bool(options.verbose),
            require_speech=require_speech,
        )
        own = own._with_cells(extracted.filter(["text"]))
        features = extracted.drop(columns=own.clips.columns)
        if taken := features.columns.intersection(own.rows.columns).tolist():
            raise ValueError(f"{options.source} has the column {taken[0]!r} already. Remove it.")
        kinds = Counter(problem.partition(":")[0] for problem in features["problem"] if problem)
        for problem, count in kinds.most_common(5):
            log.warning("%s of %s clips: %s.", count, len(features), problem)
        return own, features

    def _cut(self, options: SentimentOptions) -> Self:
        utterances = split_at_pauses(
            self.clips.assign(row=range(len(self.clips))),
            self.root,
            turns=options.turns,
            workers=options.workers,
            resume=not options.no_resume,
            verbose=bool(options.verbose),
        )
        numbers = utterances.pop("row")
        rows, clips = (t.iloc[numbers].reset_index(drop=True) for t in (self.rows, self.clips))
        return replace(self, rows=rows, clips=clips)._with_cells(utterances.drop(columns="path"))

    def _whole(self) -> Self:
        seconds = pd.Series(durations(self.clips, self.root), self.clips["path"])
        if len(long := seconds[seconds > MAX_UTTERANCE_SECONDS]):
            others = f", like {len(long) - 1} other long clip(s)" if len(long) > 1 else ""
            log.warning(
                "%s lasts %.0f s and gets one row for all of it%s. --timeline gives a row for "
                "each utterance.",
                *(long.index[0], long.iloc[0], others),
            )
        return self

    def _with_cells(self, cells: pd.DataFrame) -> Self:
        """Write these columns of the clips. Words that stay the same keep the user's spelling."""
        names, rows = {str(name): str(name) for name in cells} | self.names, self.rows.copy()
        for name, new in cells.items():
            if name in {"text", "speaker"} & self.names.keys():
                is_same = new.fillna("") == self.clips[name].fillna("")
                new = rows[names[name]].astype(object).where(is_same, new)
            rows[names[name]] = new
        return replace(self, rows=rows, clips=self.clips.assign(**dict(cells.items())), names=names)


def read_recordings(table: Table | None, options: SentimentOptions) -> Recordings:
    """From a table that lists them or, without one, from a recording or a folder."""
    if table is None:
        for_tables = [*READING_OPTIONS, "text_column", "path_column", "speaker_column"]
        options.refuse(for_tables, f"is for tables, and {options.source} is not one.")
        clips, root = clip_table(options.source, None)
        return Recordings(clips, clips, {"path": "path"}, root)
    names = {"path": require_column(table, "path", options.path_column)}
    texts = text_columns(table, options, required=False)
    if len(texts) > 1:
        raise ValueError("A clip has one transcript. Name a single --text-column.")
    rows = table.read()
    columns: dict[str, object] = {
        "path": [cell_text(cell).strip() for cell in plain_values(rows[names["path"]])]
    }
    if texts:
        names["text"], columns["text"] = texts[0], read_texts(table, rows[texts[0]])
    if speaker := find_column(table, "speaker", options.speaker_column):
        names["speaker"], columns["speaker"] = speaker, read_speakers(table, rows[speaker])
    for channel in matching_columns(table.columns, [CHANNEL_COLUMN]):
        names[CHANNEL_COLUMN], columns[CHANNEL_COLUMN] = channel, rows[channel]
    times = {name: column for name in ("start", "end") if (column := find_column(table, name))}
    reader = NumberReader(table, list(times.values()), options.decimal)
    reader.observe(rows)
    seconds, _ = reader.parse(rows)
    for name, column in times.items():
        # What is not a number, such as 1:05,5, is left to the extractor.
        written = [cell_text(cell).replace(",", ".") for cell in plain_values(rows[column])]
        columns[name] = seconds[column].astype(object).where(seconds[column].notna(), written)
    return Recordings(rows, pd.DataFrame(columns, rows.index), names | times, options.source.parent)
