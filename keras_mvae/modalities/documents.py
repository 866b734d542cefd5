"""Users' lists and tables as checked documents."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from keras_mvae.modalities.geolocation import to_unit_sphere
from keras_mvae.networks.inputs import is_missing, take_rows
from keras_mvae.presets import MODALITIES
from keras_zoo_core.checks import as_texts, require_finite, require_same_length
from keras_zoo_core.words import clean

LOCATION_COLUMNS = ("latitude", "longitude")
_CHARACTERS_PER_BATCH = 1_000_000
_MIN_PRESENT = 5
_RESERVED_NAMES = {
    *MODALITIES,
    "liwc",
    "length",
    "latent",
    "familiarity",
    "baseline",
    "words",
    "nearest_example",
}


@dataclass
class Documents:
    """Cleaned texts, and the modalities that came as columns (NaN where a row has none)."""

    texts: list[str]
    columns: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Documents":
        return Documents([self.texts[row] for row in rows], take_rows(self.columns, rows))

    def batches(self, max_rows: int) -> Iterator["Documents"]:
        start = size = 0
        for stop, text in enumerate(self.texts, 1):
            size += len(text)
            if size >= _CHARACTERS_PER_BATCH or stop - start == max_rows or stop == len(self):
                yield self.take(np.arange(start, stop))
                start, size = stop, 0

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

    def distinct_rows(self, minimum: int, argument: str, besides: Any = ()) -> np.ndarray:
        """The first row of each non-blank document whose key is not in `besides`, sorted by key.

        That order keeps a model from depending on the order of its input.
        """
        keys, rows = np.unique(self.keys, return_index=True)
        rows = rows[~self.is_blank[rows] & ~np.isin(keys, besides)]
        if len(rows) < minimum:
            rule = " that are not examples" if len(besides) else ""
            raise ValueError(
                f"`{argument}` must hold at least {minimum} different, non-blank texts{rule}. "
                f"Received: {len(rows)}, in {len(self)} rows. Add more texts."
            )
        return rows

    def without_rare_columns(self) -> "Documents":
        """Leave out modalities that too few rows have to learn from."""
        columns = self.columns.items()
        return Documents(
            self.texts, {n: v for n, v in columns if (~is_missing(v)).sum() >= _MIN_PRESENT}
        )

    def texts_alone(self, texts: list[str]) -> "Documents":
        """Other texts, with this set's columns all missing."""
        widths = {name: values.shape[1] for name, values in self.columns.items()}
        return Documents(texts, {n: np.full((len(texts), w), np.nan) for n, w in widths.items()})


def interest_rows(documents: Documents, y: Any, minimum: int) -> np.ndarray:
    """The distinct documents, of those marked 1 if there are marks."""
    marked = np.arange(len(documents))
    if y is not None:
        y = np.ravel(y)
        if y.dtype.kind not in "biuf":
            raise ValueError(
                f"`y` must be 1 for the interest rows. Received: values of type {y.dtype}. "
                "Pass a pile by name: fit(interest, unlabeled=pile)."
            )
        require_same_length(interest=documents, y=y)
        marked = marked[y == 1]
    return marked[documents.take(marked).distinct_rows(minimum, "interest")]


def _by_name(table: pd.DataFrame, column: str) -> list[Any]:
    exact = [name for name in table if name == column]
    return exact or [name for name in table if str(name).strip().lower() == str(column).lower()]


def choose_columns(data: Any, modalities: Sequence[str], numeric: Any) -> dict[str, list[str]]:
    """The input columns of each modality that is not computed from the text."""
    if not isinstance(numeric, Mapping):
        numeric = {"numeric": numeric} if numeric is not None and len(numeric) else {}
    if taken := set(numeric) & _RESERVED_NAMES:
        raise ValueError(
            f"`numeric_columns` may not name a modality {min(taken)!r}, a name that is in use. "
            "Choose another."
        )
    columns = {
        n: [names] if isinstance(names, str) else list(names) for n, names in numeric.items()
    }
    is_table = isinstance(data, pd.DataFrame)
    if (
        "geolocation" in modalities
        and is_table
        and any(_by_name(data, c) for c in LOCATION_COLUMNS)
    ):
        columns["geolocation"] = list(LOCATION_COLUMNS)
    return columns


def _column(data: Any, column: str, argument: str) -> pd.Series:
    is_table = isinstance(data, pd.DataFrame)
    names = _by_name(data, column) if is_table else []
    if len(names) != 1:
        received = f"columns {list(data.columns)}" if is_table else type(data).__name__
        remedy = "" if column == "text" else ", with NaN in the rows that lack a value"
        raise ValueError(
            f"`{argument}` must be a DataFrame with one column {column!r}. Received: {received}. "
            f"Add or rename that column{remedy}."
        )
    return data[names[0]]


def _numbers(data: Any, column: str, argument: str) -> np.ndarray:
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


def read_documents(data: Any, argument: str, columns: Mapping[str, Sequence[str]]) -> Documents:
    """Read texts, or a table with `text` and the `columns` of each modality."""
    values = _column(data, "text", argument) if isinstance(data, pd.DataFrame) else data
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    texts = [clean(text) for text in as_texts(values, argument)]
    if not texts:
        raise ValueError(f"`{argument}` is empty. Received: 0 rows. Pass at least one text.")
    numbers = {
        modality: np.column_stack([_numbers(data, name, argument) for name in names])
        for modality, names in columns.items()
    }
    if "geolocation" in numbers:
        numbers["geolocation"] = to_unit_sphere(numbers["geolocation"], argument)
    return Documents(texts, numbers)
