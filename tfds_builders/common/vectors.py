"""A modality's columns as one finite vector for each row, and back."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tfds_builders.common.errors import SourceError


@dataclass(frozen=True)
class Vectors:
    """The ``<name>_*`` columns of a table, cleaned.

    `values` holds 0 wherever the source was not finite. `present` is False for a row with no
    finite value at all, and `replaced` counts the values set to 0 in the other rows. `frames` is
    there when the cells were sequences; `values` is then their mean.
    """

    columns: list[str]
    values: np.ndarray
    present: np.ndarray
    replaced: int
    frames: list[np.ndarray] | None = None

    @classmethod
    def from_table(
        cls, table: pd.DataFrame, name: str, width: int | None, sequences: bool
    ) -> "Vectors":
        columns = [column for column in table if column.startswith(f"{name}_")]
        if width is not None and len(columns) != width:
            raise SourceError(
                f"The {name} features must have {width} columns, but the files hold "
                f"{len(columns)}. They may be another release's: choose its config."
            )
        if sequences or any(table[column].dtype == object for column in columns):
            return cls._from_frames(columns, table[columns].to_numpy())
        values, finite = _cleaned(table[columns].to_numpy())
        present = finite.sum(axis=1) > 0
        return cls(columns, values, present, int((~finite[present]).sum()))

    @classmethod
    def _from_frames(cls, columns: list[str], cells: np.ndarray) -> "Vectors":
        frames, means, present, replaced = [], [], [], 0
        for row in cells:
            clean, finite = _cleaned(np.column_stack(row) if columns else np.empty((0, 0)))
            frames.append(clean)
            # The mean skips the replaced values, or they would pull it towards 0.
            means.append(clean.sum(axis=0, dtype=float) / np.maximum(finite.sum(axis=0), 1))
            present.append(finite.any())
            replaced += int((~finite).sum())
        return cls(columns, np.array(means, np.float32), np.array(present), replaced, frames)


def sequence_columns(vector: str, sequences: list[np.ndarray]) -> pd.DataFrame:
    """Spread (frames, width) arrays over ``<vector>_<i>`` columns whose cells are 1-D."""
    widths = sorted({frames.shape[1] for frames in sequences})
    if len(widths) != 1:
        raise SourceError(f"All {vector} frames must have one width, but the files have {widths}.")
    return pd.DataFrame(
        {
            f"{vector}_{i}": pd.Series([frames[:, i] for frames in sequences], dtype=object)
            for i in range(widths[0])
        }
    )


def _cleaned(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    finite = np.isfinite(single)
    return np.where(finite, single, np.float32(0)), finite
