"""Users' lists and tables as checked documents."""

import hashlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from keras_mvae.modalities.geolocation import to_unit_sphere
from keras_zoo_core.checks import as_texts, require_finite
from keras_zoo_core.words import Characters, clean, text_batches

LOCATION_COLUMNS = ("latitude", "longitude")
# Documents as users give them.
Texts: TypeAlias = Sequence[str] | np.ndarray | pd.Series | pd.DataFrame
NumericColumns = Sequence[str] | Mapping[str, Sequence[str]] | None


@dataclass
class Documents:
    """Cleaned texts, and the modalities that came as columns (NaN where a row has none).

    `table` holds the rows as they were given, if they were a DataFrame.
    """

    texts: list[str]
    columns: dict[str, np.ndarray]
    table: pd.DataFrame | None = None
    # What one modality has worked out for the others.
    computed: dict[object, tuple[np.ndarray, ...]] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Documents":
        return Documents(
            [self.texts[row] for row in np.asarray(rows).tolist()],
            {name: values[rows] for name, values in self.columns.items()},
            None if self.table is None else self.table.iloc[rows],
        )

    def batches(self) -> Iterator["Documents"]:
        for rows in text_batches(self.texts):
            yield self.take(np.arange(rows.start, rows.stop))

    @cached_property
    def characters(self) -> Characters:
        return Characters(self.texts)

    @cached_property
    def is_blank(self) -> np.ndarray:
        return np.array([not text for text in self.texts], bool)

    @cached_property
    def keys(self) -> np.ndarray:
        """A 64-bit hash of each whole row."""
        numbers = np.hstack([np.zeros((len(self), 0)), *self.columns.values()])
        numbers = np.nan_to_num(numbers.astype("<f4"), nan=np.inf)
        digests = (
            hashlib.blake2b(text.encode() + row.tobytes(), digest_size=8).digest()
            for text, row in zip(self.texts, numbers, strict=True)
        )
        return np.frombuffer(b"".join(digests), "<u8")

    def texts_alone(self, texts: list[str]) -> "Documents":
        """Other texts, with this set's columns all missing."""
        widths = {name: values.shape[1] for name, values in self.columns.items()}
        columns = {name: np.full((len(texts), width), np.nan) for name, width in widths.items()}
        if self.table is None:
            return Documents(texts, columns)
        # A modality of the user's own may need its columns, so it sees those of the first row.
        return Documents(texts, columns, self.table.iloc[np.zeros(len(texts), int)])


def _by_name(table: Texts | None, column: str) -> list[Hashable]:
    if not isinstance(table, pd.DataFrame):
        return []
    exact = [name for name in table if name == column]
    return exact or [name for name in table if str(name).strip().lower() == str(column).lower()]


def choose_columns(
    data: Texts | None, modalities: Sequence[object], numeric: NumericColumns
) -> dict[str, list[str]]:
    """The input columns of each modality that is not computed from the text."""
    if not isinstance(numeric, Mapping):
        numeric = {"numeric": numeric} if numeric is not None and len(numeric) else {}
    if "geolocation" in numeric:
        raise ValueError("`numeric_columns` may not name a modality 'geolocation'. Choose another.")
    columns = {
        n: [names] if isinstance(names, str) else list(names) for n, names in numeric.items()
    }
    if "geolocation" in modalities and any(_by_name(data, c) for c in LOCATION_COLUMNS):
        columns["geolocation"] = list(LOCATION_COLUMNS)
    return columns


def _column(data: Texts, column: str, argument: str) -> pd.Series:
    names = _by_name(data, column)
    if len(names) != 1 or not isinstance(data, pd.DataFrame):
        received = (
            f"columns {list(data)}" if isinstance(data, pd.DataFrame) else type(data).__name__
        )
        remedy = "" if column == "text" else ", with NaN in the rows that lack a value"
        raise ValueError(
            f"`{argument}` must be a DataFrame with one column {column!r}. Received: {received}. "
            f"Add or rename that column{remedy}."
        )
    return data[names[0]]


def _numbers(data: Texts, column: str, argument: str) -> np.ndarray:
    label = f"{argument}[{column!r}]"
    cells = _column(data, column, argument)
    try:
        values = pd.to_numeric(cells).to_numpy(np.float64, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"`{label}` must hold numbers. Received: {error}. Use NaN for a missing value."
        ) from error
    require_finite(np.where(np.isnan(values), 0, values), label)
    return values


def optional_cells(documents: Documents, column: str) -> list[str]:
    """A column that the user's table may lack, as texts."""
    names = _by_name(documents.table, column)
    if documents.table is None or len(names) != 1:
        return [""] * len(documents)
    return [clean(cell) for cell in documents.table[names[0]].astype("string").fillna("").tolist()]


def _texts(data: Texts, argument: str) -> list[str]:
    if not isinstance(data, pd.DataFrame):
        is_column = isinstance(data, np.ndarray) and data.shape[1:] == (1,)
        return as_texts(np.ravel(data) if is_column else data, argument)
    parts = [name for name in ("title", "abstract") if _by_name(data, name)]
    names = parts if parts and not _by_name(data, "text") else ["text"]
    columns = (as_texts(_column(data, name, argument).tolist(), argument) for name in names)
    return list(map(" ".join, zip(*columns, strict=True)))


def read_documents(data: Texts, argument: str, columns: Mapping[str, Sequence[str]]) -> Documents:
    """Read texts, or a table with `text` (or `title` and `abstract`) and any other `columns`."""
    texts = list(map(clean, _texts(data, argument)))
    if not texts:
        raise ValueError(f"`{argument}` is empty. Received: 0 rows. Pass at least one text.")
    numbers = {
        modality: np.column_stack([_numbers(data, name, argument) for name in names])
        for modality, names in columns.items()
    }
    if "geolocation" in numbers:
        numbers["geolocation"] = to_unit_sphere(numbers["geolocation"], argument)
    return Documents(texts, numbers, data if isinstance(data, pd.DataFrame) else None)
