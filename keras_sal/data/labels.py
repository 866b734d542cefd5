"""Checks on labels, as classes or as intensity scores."""

from typing import Any

import numpy as np
import pandas as pd

from keras_sal.data.speakers import as_column, require_speakers, speaker_codes
from keras_zoo_core.checks import require_finite, require_same_length

MAX_CLASSES = 100
MIN_ROWS = 10


def as_labels(y: Any) -> np.ndarray:
    """Labels as an array of numbers, of booleans or of str."""
    labels = as_column(y, "y")
    if labels.dtype == object:
        kind = pd.api.types.infer_dtype(labels)
        if kind not in ("string", "boolean", "integer", "floating", "mixed-integer-float"):
            raise ValueError(
                f"`y` must hold only numbers or only strings. Received: {kind} values. "
                "Convert them to one type."
            )
        labels = np.array(labels.tolist())
    require_finite(labels, "y")
    return labels


def is_intensity(labels: np.ndarray) -> bool:
    return labels.dtype.kind == "f" and bool((labels % 1).any())


def as_classes(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them."""
    labels = as_labels(y)
    if is_intensity(labels):
        raise ValueError(
            "`y` must hold classes. Received: continuous scores such as "
            f"{labels[labels % 1 != 0][0]:g}. Pass `y > 0`, or use SentimentRegressor."
        )
    classes, codes = np.unique(labels, return_inverse=True)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise ValueError(
            f"`y` must hold from 2 to {MAX_CLASSES} classes. Received: {len(classes)} "
            f"({classes[:3].tolist()}). Check that it is the label column."
        )
    return classes, codes


def as_scores(y: Any) -> np.ndarray:
    labels = as_labels(y)
    if labels.dtype.kind not in "biuf":
        raise ValueError(
            f"`y` must hold numbers. Received: {labels[:3].tolist()}. Use SentimentClassifier."
        )
    return labels.astype(float)


def _column_or_values(table: pd.DataFrame, given: Any, default: str, name: str) -> Any:
    """An argument that may be the values themselves, a column's name, or left to `default`."""
    if given is not None and not isinstance(given, str):
        return given
    if (column := given or default) not in table:
        raise ValueError(
            f"`{name}` must be one value for each row, or a column's name. Received: {given!r}, "
            f"and the table has no column {column!r}."
        )
    return table[column]


def labelled_rows(
    table: pd.DataFrame, y: Any, groups: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labels, each row's speaker number and the speakers' ids, checked against `table`."""
    labels = as_labels(_column_or_values(table, y, "label", "y"))
    codes, speakers = speaker_codes(_column_or_values(table, groups, "speaker", "groups"))
    require_same_length(table=table, y=labels, groups=codes)
    return labels, codes, speakers


def require_enough(codes: np.ndarray, speakers: np.ndarray, fewest_speakers: int = 2) -> None:
    if len(codes) < MIN_ROWS:
        raise ValueError(
            f"`table` must have at least {MIN_ROWS} rows to learn from. Received: {len(codes)}. "
            "Add labelled rows."
        )
    require_speakers(speakers, fewest_speakers)
