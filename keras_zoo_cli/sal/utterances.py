"""Reading the tables of keras-sal."""

import argparse
import json
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from keras_zoo_cli.inputs import ModelInput, open_input
from keras_zoo_core.tables import (
    Table,
    TableError,
    column_key,
    find_column,
    read_labels,
    read_speakers,
    read_texts,
)
from keras_zoo_core.tables.cells import is_blank, plain_values
from keras_zoo_core.tables.columns import (
    FEATURE_PREFIXES,
    matching_columns,
    missing_column,
    named_columns,
    require_column,
)

log = logging.getLogger(__name__)

EXTRACTOR_COLUMN = "extractor"

Columns = Mapping[str, Sequence[str]]  # each modality's columns, as a model names them


def feature_columns(table: Table, prefixes: str | tuple[str, ...] = FEATURE_PREFIXES) -> list[str]:
    return [column for column in table.columns if column_key(column).startswith(prefixes)]


def input_for_model(table: Table, columns: Columns, arguments: argparse.Namespace) -> ModelInput:
    text = require_column(table, "text", arguments.text_column) if "text" in columns else None
    numeric = {}
    for modality in columns.keys() - {"text"}:
        wanted, present = columns[modality], feature_columns(table, f"{modality}_")
        try:
            numeric[modality] = named_columns(table, wanted)
        except TableError as error:
            raise TableError(
                f"The model was trained on {len(wanted)} {modality} column(s), and the table has "
                f"{len(present)}. {error}"
            ) from None
    return ModelInput(table, text, numeric, decimal=arguments.decimal, needs_text=False)


def _input_for_training(table: Table, rows: pd.DataFrame, arguments: Any) -> ModelInput:
    text = find_column(table, "text", arguments.text_column)
    numeric: dict[str, dict[str, str]] = {}
    for prefix in FEATURE_PREFIXES:
        group = numeric[prefix.removesuffix("_")] = {}
        # Sorted, so that the order of the columns does not change the model.
        for column in sorted(feature_columns(table, prefix), key=column_key):
            name = column.strip() if column.startswith(prefix) else column_key(column)
            if name in group:
                raise TableError(f"{table.path} has two columns named like {name!r}. Rename one.")
            if _has_values(rows[column].iloc[:1]) or _has_values(rows[column]):
                group[name] = column
    if text is None and not any(numeric.values()):
        remedy = "Name it with --text-column, or begin features' names with acoustic_ or visual_."
        raise missing_column(table, "text", remedy)
    counts = ", ".join(f"{len(names)} {modality}_*" for modality, names in numeric.items())
    log.info("%s: using %s, %s columns.", table.path, "the text" if text else "no text", counts)
    return ModelInput(table, text, numeric, decimal=arguments.decimal, needs_text=False)


def _has_values(column: pd.Series) -> bool:
    return any(cell != [] and not is_blank(cell) for cell in plain_values(column))


@dataclass(frozen=True)
class Labelled:
    """Utterances that have a label, a speaker and something to learn from."""

    features: pd.DataFrame
    labels: np.ndarray
    speakers: np.ndarray

    @property
    def is_intensity(self) -> bool:
        return self.labels.dtype.kind == "f"


def read_labelled(
    arguments: argparse.Namespace, columns: Columns | None = None, classes: Sequence[Any] = ()
) -> Labelled:
    """For training or, given a model's `columns` and `classes` (none: a regressor), for testing."""
    table = open_input(arguments.table, arguments)
    label = require_column(table, "label", arguments.label_column)
    speaker = require_column(table, "speaker", arguments.speaker_column)
    rows = table.read()
    if columns is None:
        source, as_numbers = _input_for_training(table, rows, arguments), arguments.intensity
    else:
        source, as_numbers = input_for_model(table, columns, arguments), not classes
    labels = read_labels(
        table, rows[label], decimal=arguments.decimal, classes=classes, as_numbers=as_numbers
    )
    speakers = read_speakers(table, rows[speaker])
    frame, keep = source.training_rows(rows, {"label": labels, "speaker": speakers})
    features = frame[keep]
    features.attrs["extractor"] = recorded_extractor(table, rows)
    kept = [np.array(np.array(values, object)[keep].tolist()) for values in (labels, speakers)]
    labelled = Labelled(features, *kept)
    if columns is None and not labelled.is_intensity:
        _check_classes(table, label, labelled)
    return labelled


def _check_classes(table: Table, column: str, labelled: Labelled) -> None:
    counts = Counter(labelled.labels.tolist())
    rarest = min(counts, key=counts.__getitem__)
    if len(counts) > 2 and counts[rarest] == 1 and isinstance(rarest, str):
        position = labelled.features.index[labelled.labels == rarest][0]
        raise TableError(
            f"{table.where(position, column)}: no other row has the label {rarest[:40]!r}. "
            "Correct it, or name another column with --label-column."
        )
    listed = ", ".join(f"{label} {count:,}" for label, count in sorted(counts.items())[:10])
    log.info("%s: %s speakers; labels: %s.", table.path, len(set(labelled.speakers)), listed)


def recorded_extractor(table: Table, rows: pd.DataFrame) -> dict[str, Any] | None:
    """The settings that `extract` wrote into each row."""
    found = matching_columns(table.columns, [EXTRACTOR_COLUMN])
    cells = set(read_texts(table, rows[found[0]])) if found else set()
    try:
        settings = [json.loads(cell) for cell in sorted(cells) if cell.startswith("{")]
    except ValueError as error:
        raise TableError(f"{table.path}: column {found[0]!r} is damaged. Extract again.") from error
    # How a transcript was made does not change what the features mean.
    meanings = {repr(one | {"language": "", "speech_model": ""}) for one in settings}
    if len(meanings) > 1:
        raise TableError(
            f"{table.path} mixes rows extracted with different settings (column {found[0]!r}). "
            "Extract them all in the same way."
        )
    if len({one.get("language") for one in settings}) > 1:
        return settings[0] | {"language": None}
    return settings[0] if settings else None
