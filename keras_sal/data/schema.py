"""Which columns of a table are modalities, and how their cells become arrays."""

import warnings
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_zoo_core.checks import as_texts
from keras_zoo_core.modality_names import USUAL_MODALITIES, modality_columns

MAX_MODALITIES = 8
_MOST_RATINGS = 11
_LARGEST = float(np.finfo(np.float32).max)

Table: TypeAlias = pd.DataFrame | Mapping[str, ArrayLike] | Sequence[str]
Values = list[str] | np.ndarray  # one modality of all rows: texts, or (rows, steps, features)
Pooling = Callable[[np.ndarray], np.ndarray]


def as_table(table: Table) -> pd.DataFrame:
    """A DataFrame as it is; a dict as its columns; a list of texts as the `text` column."""
    if isinstance(table, dict):
        table = pd.DataFrame(table)
    if not isinstance(table, pd.DataFrame):
        if isinstance(table, np.ndarray) and table.ndim != 1:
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


def _frames(cell: np.ndarray, column: str, row: int) -> np.ndarray | None:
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


@dataclass(frozen=True)
class Schema:
    """For each modality, its columns and the width of one frame in each (0: a plain number).

    The `constant` columns teach nothing, so they are read as 0 whether a table has them or not.
    """

    widths: dict[str, dict[str, int]]
    constant: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        modalities: Sequence[str] | None = None,
        exclude: Collection[Hashable] = (),
    ) -> "Schema":
        """The named modalities or, by default, all that at least one row of `table` has."""
        names = [column for column in table if column not in exclude]
        numeric = modality_columns(names, modalities)
        wants_text = "text" in names and (modalities is None or "text" in modalities)
        widths = {"text": {"text": 0}} if wants_text and any(_texts(table)) else {}
        constant = []
        for modality, columns in numeric.items():
            if modalities is None and modality not in USUAL_MODALITIES:
                columns = _measurements(table, modality, columns)
            if found := _frame_widths(table, columns):
                widths[modality] = found
                flat = [name for name in found if _is_constant(table[name])]
                constant += flat if len(flat) < len(found) else []
        if empty := [modality for modality in modalities or () if modality not in widths]:
            raise ValueError(
                f"The modality {empty[0]!r} has no values in the table. Fill it in or leave it out."
            )
        if not widths:
            raise ValueError(
                "`table` must have a column `text`, or columns acoustic_* or visual_*, with "
                f"values in them. Received: {list(table.columns[:10])}. Rename your columns, or "
                "say how their names begin with `modalities`."
            )
        if len(widths) > MAX_MODALITIES:
            raise ValueError(
                f"A model takes at most {MAX_MODALITIES} modalities. Received: {list(widths)}. "
                "Choose some with `modalities`, or let several begin with the same name."
            )
        return cls(widths, constant)

    def only(self, modalities: Collection[str]) -> "Schema":
        kept = {name: widths for name, widths in self.widths.items() if name in modalities}
        return Schema(kept, self.constant)

    def needed_columns(self) -> dict[str, list[str]]:
        constant = set(self.constant)
        return {
            modality: [column for column in widths if column not in constant]
            for modality, widths in self.widths.items()
        }

    def read(
        self, table: pd.DataFrame, pool: Pooling = mean_and_spread, optional: Collection[str] = ()
    ) -> dict[str, Values]:
        """Lower-cased texts, and for the others an array (rows, steps, features).

        Frames are pooled into steps. A row that lacks a modality has "" or NaN, and so has every
        row for an `optional` modality none of whose columns is there.
        """
        values: dict[str, Values] = {}
        for modality, columns in self.needed_columns().items():
            absent = [column for column in columns if column not in table.columns]
            if absent and not (modality in optional and absent == columns):
                raise ValueError(
                    f"`table` must have the {len(columns)} {modality} column(s) that the model "
                    f"uses. Received: {len(columns) - len(absent)}, without {absent[:3]}. Extract "
                    "features as for training, or add the columns empty to predict without this "
                    "modality."
                )
            block = table.reindex(columns=columns)
            if modality == "text":
                values[modality] = _texts(block)
            else:
                values[modality] = _numbers(block, self.widths[modality], pool)
        return values


def _frame_widths(table: pd.DataFrame, columns: list[str]) -> dict[str, int]:
    """For each column that is not empty."""
    widths = {}
    for column in columns:
        cells = (_frames(cell, column, row) for row, cell in enumerate(table[column]))
        if (first := next((frames for frames in cells if frames is not None), None)) is not None:
            widths[column] = _frame_width(first)
    return widths


def _is_constant(column: pd.Series) -> bool:
    if column.dtype.kind not in "biuf":
        return False
    values = column.to_numpy(float, na_value=np.nan)
    return bool(-np.inf < np.nanmin(values) == np.nanmax(values) < np.inf)


def _measurements(table: pd.DataFrame, modality: str, columns: list[str]) -> list[str]:
    """The numeric ones of these columns, or none if they look like ratings, votes or flags.

    Nobody has named them as features, and a rating would give the label away.
    """
    numeric = [name for name in columns if table[name].dtype.kind in "biuf"]
    framed = [
        name
        for name in columns
        if table[name].dtype == object
        and any(np.ndim(cell) and np.asarray(cell).dtype.kind == "f" for cell in table[name])
    ]
    if len(usable := {*numeric, *framed}) < 2:
        return []
    fewest = min(_MOST_RATINGS, len(table) // 2)
    if framed or any(table[name].nunique() > fewest for name in numeric):
        return [name for name in columns if name in usable]
    warnings.warn(
        f"The columns {modality}_* are not used, as they look like ratings or flags. If they are "
        f"features, name {modality!r} among the modalities.",
        stacklevel=4,
    )
    return []


def is_present(values: Values) -> np.ndarray:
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


def _numbers(block: pd.DataFrame, widths: dict[str, int], pool: Pooling) -> np.ndarray:
    """The features of one modality. Those whose columns `block` leaves out are 0."""
    steps = len(pool(np.zeros((1, 1)))) if any(widths.values()) else 1
    if steps == 1 and all(dtype.kind in "biuf" for dtype in block.dtypes):
        values = block.to_numpy(float, na_value=np.nan)[:, None, :]
    else:
        parts = [_pooled(block[column], widths[column], pool, steps) for column in block]
        values = np.concatenate(parts, axis=2)
    columns = np.repeat(list(widths), np.maximum(list(widths.values()), 1))
    is_read = np.isin(columns, block.columns.tolist())
    lacks_modality = np.isnan(values).all((1, 2))
    if (bad := ~np.isfinite(values) & ~lacks_modality[:, None, None]).any():
        row, step, feature = np.argwhere(bad)[0]
        raise ValueError(
            f"Column {str(columns[is_read][feature])!r} must be finite. Received: "
            f"{values[row, step, feature]} in row {row}. Replace the value, or empty all of that "
            "modality's columns in the row to mark it as missing."
        )
    features = np.clip(values, -_LARGEST, _LARGEST, out=np.empty_like(values, np.float32))
    if not is_read.all():
        places = np.cumsum(is_read)[~is_read]
        blanks = np.where(lacks_modality, np.nan, 0)[:, None, None]
        features = np.insert(features, places, blanks, axis=2)
    return features
