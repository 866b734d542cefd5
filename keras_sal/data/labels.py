"""Checks on labels, as classes or as intensity scores."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_sal.data.speakers import as_column, require_speakers, speaker_codes
from keras_zoo_core.checks import require_finite, require_same_length

MAX_CLASSES = 100
MIN_ROWS = 10

Column = ArrayLike | str | None  # a value for each row, a column's name, or None for the usual one


def as_labels(y: ArrayLike) -> np.ndarray:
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


def as_classes(y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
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


def as_scores(y: ArrayLike) -> np.ndarray:
    labels = as_labels(y)
    if labels.dtype.kind not in "biuf":
        raise ValueError(
            f"`y` must hold numbers. Received: {labels[:3].tolist()}. Use SentimentClassifier."
        )
    return labels.astype(float)


def column_or_values(table: pd.DataFrame, given: Column, default: str, name: str) -> ArrayLike:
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
    table: pd.DataFrame, y: Column, groups: Column
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labels, each row's speaker number and the speakers' ids, checked against `table`."""
    labels = as_labels(column_or_values(table, y, "label", "y"))
    if labels.dtype.kind == "U" and "+" not in (bare := np.char.strip(labels)) and "-" in bare:
        raise ValueError(
            f"`y` must have no missing values. Received: '-' in row {(bare == '-').argmax()}, "
            "which means negative only beside '+'. Fill them in or drop those rows."
        )
    codes, speakers = speaker_codes(column_or_values(table, groups, "speaker", "groups"))
    require_same_length(table=table, y=labels, groups=codes)
    return labels, codes, speakers


def row_weights(table: pd.DataFrame, sample_weight: Column) -> np.ndarray:
    """Each row's weight, given as values or as a column's name. Those above 0 average 1."""
    if sample_weight is None:
        return np.ones(len(table))
    weights = as_column(
        column_or_values(table, sample_weight, "", "sample_weight"), "sample_weight"
    )
    require_same_length(table=table, sample_weight=weights)
    weights = pd.to_numeric(weights, errors="coerce").astype(float)
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any() or not weights.any():
        raise ValueError(
            "`sample_weight` must hold finite numbers of 0 or more, and not only zeros. Received: "
            f"{weights[bad.argmax()]} in row {bad.argmax()}."
        )
    return weights / weights[weights > 0].mean()


def known_speakers(groups: ArrayLike) -> np.ndarray:
    """Each row's speaker number, or -1 where its speaker is missing or blank."""
    ids = pd.Series(np.asarray(groups, object).ravel())
    known = (ids.notna() & ids.astype(str).str.strip().ne("")).to_numpy()
    codes = np.full(len(ids), -1)
    codes[known] = speaker_codes(ids[known])[0]
    return codes


def require_enough(codes: np.ndarray, speakers: np.ndarray, fewest_speakers: int = 2) -> None:
    if len(codes) < MIN_ROWS:
        raise ValueError(
            f"`table` must have at least {MIN_ROWS} rows to learn from. Received: {len(codes)}. "
            "Add labelled rows."
        )
    require_speakers(speakers, fewest_speakers)
