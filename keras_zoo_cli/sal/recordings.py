"""Recordings, and tables that list them, through the media extractor."""

import argparse
import logging
from pathlib import Path
from typing import Any

import pandas as pd

from keras_zoo_cli.inputs import open_input
from keras_zoo_core.media import MEDIA_SUFFIXES, ExtractorSettings, extract_features
from keras_zoo_core.tables import NumberReader, Table, find_column, read_texts
from keras_zoo_core.tables.cells import cell_text, plain_values
from keras_zoo_core.tables.columns import require_column

log = logging.getLogger(__name__)


def holds_recordings(path: Path) -> bool:
    files = path.rglob("*") if path.is_dir() else [path]
    return any(file.suffix.lower() in MEDIA_SUFFIXES for file in files)


def extracted(arguments: argparse.Namespace, settings: ExtractorSettings) -> pd.DataFrame:
    """The input's columns as they were, with blank texts filled in, the features and `problem`."""
    options: dict[str, Any] = {
        "workers": getattr(arguments, "workers", None),
        "resume": not getattr(arguments, "no_resume", False),
        "verbose": not arguments.quiet,
    }
    if arguments.table.is_dir() or holds_recordings(arguments.table):
        result = extract_features(arguments.table, settings, **options)
    else:
        table = open_input(arguments.table, arguments)
        text = find_column(table, "text", arguments.text_column)
        rows = table.read()
        clips = _clips(table, rows, text, arguments)
        added = extract_features(clips, settings, root=arguments.table.parent, **options)
        if text is not None:
            rows[text] = rows[text].astype(object).where(clips["text"] != "", added["text"])
        added = added.drop(columns=clips.columns)
        if taken := added.columns.intersection(rows.columns).tolist():
            raise ValueError(f"{table.path} has the column {taken[0]!r} already. Remove it.")
        result = pd.concat([rows, added], axis=1)
    problems = result["problem"][result["problem"] != ""]
    for problem, count in problems.str.partition(":").get(0, problems).value_counts()[:5].items():
        log.warning("%s of %s clips: %s.", count, len(result), problem)
    return result


def _clips(
    table: Table, rows: pd.DataFrame, text: str | None, arguments: argparse.Namespace
) -> pd.DataFrame:
    path = require_column(table, "path", arguments.path_column)
    clips = {"path": [cell_text(cell).strip() for cell in plain_values(rows[path])]}
    if text is not None:
        clips["text"] = read_texts(table, rows[text])
    times = {name: column for name in ("start", "end") if (column := find_column(table, name))}
    reader = NumberReader(table, list(times.values()), arguments.decimal)
    reader.observe(rows)
    seconds, _ = reader.parse(rows)
    for name, column in times.items():
        # What is not a number, such as 1:05,5, is left to the extractor.
        written = [cell_text(cell).replace(",", ".") for cell in plain_values(rows[column])]
        clips[name] = seconds[column].astype(object).where(seconds[column].notna(), written)
    return pd.DataFrame(clips, rows.index)
