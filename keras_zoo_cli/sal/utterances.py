"""Reading labelled utterances, for training or for testing."""

import json
import logging
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from keras_zoo_cli.sal.features import input_for_model, input_for_training
from keras_zoo_cli.sal.models import Model
from keras_zoo_cli.sal.options import SentimentOptions
from keras_zoo_core.media import ExtractorSettings
from keras_zoo_core.tables import Table, TableError, read_labels, read_speakers, read_texts
from keras_zoo_core.tables.columns import matching_columns, require_column

log = logging.getLogger(__name__)

EXTRACTOR_COLUMN = "extractor"


@dataclass(frozen=True)
class LabelledUtterances:
    """Utterances that have a label, a speaker and something to learn from."""

    features: pd.DataFrame
    labels: np.ndarray
    speakers: np.ndarray

    @property
    def is_intensity(self) -> bool:
        return self.labels.dtype.kind == "f"


def label_and_speaker(table: Table, options: SentimentOptions) -> tuple[str, str]:
    label = require_column(table, "label", options.label_column)
    return label, require_column(table, "speaker", options.speaker_column)


def read_labelled(
    table: Table, options: SentimentOptions, model: "Model | None" = None
) -> LabelledUtterances:
    """For training or, given a trained `model`, for testing it."""
    label, speaker = label_and_speaker(table, options)
    rows = table.read()
    classes = np.asarray(getattr(model, "classes_", [])).tolist()
    if model is None:
        reserved = [label, speaker, *matching_columns(table.columns, [EXTRACTOR_COLUMN, "problem"])]
        source = input_for_training(table, rows, reserved, options)
    else:
        source = input_for_model(table, model, options)
    as_numbers = options.intensity if model is None else not classes
    labels = read_labels(
        table, rows[label], decimal=options.decimal, classes=classes, as_numbers=as_numbers
    )
    speakers = read_speakers(table, rows[speaker])
    frame, keep = source.training_rows(rows, {"label": labels, "speaker": speakers})
    features = frame[keep]
    features.attrs["extractor"] = _recorded_extractor(table, rows)
    kept = [np.array(np.array(values, object)[keep].tolist()) for values in (labels, speakers)]
    labelled = LabelledUtterances(features, *kept)
    if model is None and not labelled.is_intensity:
        _check_classes(table, label, labelled, holds_out=options.command != "fit")
    return labelled


def _check_classes(
    table: Table, column: str, labelled: LabelledUtterances, *, holds_out: bool
) -> None:
    counts = Counter(labelled.labels.tolist())
    rarest = min(counts, key=counts.__getitem__)
    own = labelled.labels == rarest
    where = table.where(labelled.features.index[own][0], column)
    # A lone word is usually a slip, whereas a rating scale may well have a lone 1.
    if counts[rarest] == 1 and (len(counts) == 2 or isinstance(rarest, str)):
        raise TableError(
            f"{where}: the class {rarest!r:.40} has only this one row, too few to learn from. "
            "Correct the label, add rows of that class, or name another column with --label-column."
        )
    speakers = set(labelled.speakers)
    if holds_out and len(counts) == 2 and len(set(labelled.speakers[own])) == 1 < len(speakers):
        raise TableError(
            f"{where}: only this row's speaker has the class {rarest!r:.40}, so it cannot be "
            "tested on new speakers. Add rows of that class from other speakers."
        )
    listed = ", ".join(f"{label} {count:,}" for label, count in sorted(counts.items())[:10])
    log.info("%s: %s speakers; labels: %s.", table.path, len(speakers), listed)


def _recorded_extractor(table: Table, rows: pd.DataFrame) -> dict[str, object] | None:
    """The settings that `extract` wrote into each row."""
    found = matching_columns(table.columns, [EXTRACTOR_COLUMN])
    cells = set(read_texts(table, rows[found[0]])) if found else set()
    try:
        records = [json.loads(cell) for cell in sorted(cells) if cell.startswith("{")]
        return ExtractorSettings.common(records).to_dict() if records else None
    except json.JSONDecodeError as error:
        raise TableError(f"{table.path}: column {found[0]!r} is damaged. Extract again.") from error
    except ValueError as error:
        raise TableError(f"{table.path}, column {found[0]!r}: {error}") from error
