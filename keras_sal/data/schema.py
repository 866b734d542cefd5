"""Which columns of a table are modalities, and how their cells become arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from keras_zoo_core.checks import as_texts

NUMERIC_MODALITIES = ("acoustic", "visual")
_LARGEST = float(np.finfo(np.float32).max)


def as_table(table: Any) -> pd.DataFrame:
    """A DataFrame as it is; a dict as its columns; a list of texts as the `text` column."""
    if isinstance(table, dict):
        table = pd.DataFrame(table)
    if not isinstance(table, pd.DataFrame):
        if getattr(table, "ndim", 1) != 1:
            raise TypeError(
                f"`table` must be a DataFrame or a list of texts. Received: an array of shape "
                f"{table.shape}. Name its columns acoustic_* or visual_* in a DataFrame."
            )
        table = pd.DataFrame({"text": as_texts(table, "table")}, dtype=object)
    if not len(table):
        raise ValueError("`table` must have rows. Received: 0 rows.")
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise ValueError(f"`table` must name each column once. Received: {repeated!r} twice.")
    return table


def _frames(cell: Any, column: str, row: int) -> np.ndarray | None:
    """A cell as an array of 0 (a number), 1 or 2 dimensions, or None when it is empty."""
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return None
    try:
        values = np.array(cell if np.ndim(cell) == 0 else list(cell), float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {column!r} must hold numbers or frame sequences. Received: {cell!r:.40} in "
            f"row {row}. Correct it, or rename the column so that it is not used."
        ) from error
    return values if values.size else None


def _frame_width(frames: np.ndarray) -> int:
    return frames[0].size if frames.ndim else 0


def mean_and_spread(frames: np.ndarray) -> np.ndarray:
    return np.stack([frames.mean(0), frames.std(0)])


def five_windows(frames: np.ndarray) -> np.ndarray:
    """The mean of each fifth of an utterance. With fewer than five frames, windows share them."""
    edges = np.arange(6) * len(frames) // 5
    spans = zip(edges, edges[1:], strict=False)
    return np.stack([frames[start : max(stop, start + 1)].mean(0) for start, stop in spans])


Pooling = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Schema:
    """For each modality, its columns and the width of one frame in each (0: a plain number)."""

    widths: dict[str, dict[str, int]]

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Schema":
        """The modalities that at least one row of `table` has."""
        widths = {"text": {"text": 0}} if "text" in table and any(_texts(table)) else {}
        for modality in NUMERIC_MODALITIES:
            found = {}
            for column in (c for c in table if str(c).startswith(f"{modality}_")):
                cells = (_frames(cell, column, row) for row, cell in enumerate(table[column]))
                first = next((frames for frames in cells if frames is not None), None)
                if first is not None:
                    found[column] = _frame_width(first)
            if found:
                widths[modality] = found
        if not widths:
            raise ValueError(
                "`table` must have a column `text`, or columns acoustic_* or visual_*, with "
                f"values in them. Received: {list(table.columns[:10])}. Rename your columns."
            )
        return cls(widths)

    def read(self, table: pd.DataFrame, pool: Pooling = mean_and_spread) -> dict[str, Any]:
        """Lower-cased texts, and for the others an array (rows, steps, features).

        Frames are pooled into steps. A row that lacks a modality has "" or NaN.
        """
        for modality, widths in self.widths.items():
            if absent := [column for column in widths if column not in table.columns]:
                received = sum(str(column).startswith(modality) for column in table)
                raise ValueError(
                    f"`table` must have the {len(widths)} {modality} column(s) that the model was "
                    f"trained on. Received: {received}, without {absent[:3]}. Extract features "
                    "as for training, or add the columns empty to predict without this modality."
                )
        return {
            modality: _texts(table) if modality == "text" else _numbers(table, widths, pool)
            for modality, widths in self.widths.items()
        }


def is_present(values: Any) -> np.ndarray:
    """Which rows have this modality, from what `Schema.read` gave or from features of it."""
    if isinstance(values, list):
        return np.array([bool(text) for text in values])
    return ~np.isnan(values.reshape(len(values), -1)[:, 0])


def _texts(table: pd.DataFrame) -> list[str]:
    # Encoders read capitals as other words, and transcripts are often all capitals.
    return [" ".join(text.lower().split()) for text in as_texts(table["text"], "text")]


def _pooled(cells: pd.Series, width: int, pool: Pooling, steps: int) -> np.ndarray:
    column = str(cells.name)
    pooled = np.full((len(cells), steps, max(width, 1)), np.nan)
    for row, cell in enumerate(cells):
        if (frames := _frames(cell, column, row)) is None:
            continue
        if _frame_width(frames) != width:
            expected = f"frame sequences {width} wide" if width else "one number a row"
            raise ValueError(
                f"Column {column!r} must hold {expected}, as in training. Received: shape "
                f"{frames.shape} in row {row}. Extract all rows in the same way."
            )
        if width and not np.isfinite(frames).all():
            pooled[row] = np.inf  # refused with the other non-finite values
        else:
            pooled[row] = pool(frames.reshape(len(frames), -1)) if width else frames
    return pooled


def _numbers(table: pd.DataFrame, widths: dict[str, int], pool: Pooling) -> np.ndarray:
    block = table[list(widths)]
    steps = len(pool(np.zeros((1, 1)))) if any(widths.values()) else 1
    if steps == 1 and all(dtype.kind in "biuf" for dtype in block.dtypes):
        values = block.to_numpy(float, na_value=np.nan)[:, None, :]
    else:
        parts = [_pooled(block[column], width, pool, steps) for column, width in widths.items()]
        values = np.concatenate(parts, axis=2)
    lacks_modality = np.isnan(values).all((1, 2), keepdims=True)
    if (bad := ~(np.abs(values) <= _LARGEST) & ~lacks_modality).any():
        row, step, feature = np.argwhere(bad)[0]
        column = np.repeat(list(widths), np.maximum(list(widths.values()), 1))[feature]
        raise ValueError(
            f"Column {str(column)!r} must be finite. Received: {values[row, step, feature]} in "
            f"row {row}. Replace the value, or empty all of that modality's columns in the row "
            "to mark it as missing."
        )
    return values.astype(np.float32)
