"""Input checks whose errors name the argument, what was received and the remedy."""

from collections.abc import Collection, Sized
from typing import Any

import numpy as np
import pandas as pd

MAX_DOCUMENT_CHARACTERS = 5_000_000


def as_texts(values: Any, name: str) -> list[str]:
    """Return `values` as a list of str. Missing values become ""; bytes are read as UTF-8."""
    if isinstance(values, str | bytes | dict | set) or not np.iterable(values):
        raise TypeError(
            f"`{name}` must be a list of texts. Received: {type(values).__name__}. "
            "Put a single text in a list."
        )
    texts = []
    for row, value in enumerate(values):
        if isinstance(value, bytes):
            value = value.decode()
        elif not isinstance(value, str):
            if not (pd.api.types.is_scalar(value) and pd.isna(value)):
                raise TypeError(
                    f"`{name}` must hold texts. Received: {type(value).__name__} in row {row}. "
                    "Convert each value to str."
                )
            value = ""
        if len(value) > MAX_DOCUMENT_CHARACTERS:
            raise ValueError(
                f"A text in `{name}` may have at most {MAX_DOCUMENT_CHARACTERS:,} characters. "
                f"Received: {len(value):,} in row {row}. Split it into shorter documents."
            )
        # Half of a surrogate pair (a cut-off emoji in JSON) cannot be hashed or tokenised.
        texts.append(str(value) if value.isascii() else value.encode(errors="replace").decode())
    return texts


def require_finite(array: Any, name: str) -> None:
    """Refuse NaN and infinities, naming the first row that holds one."""
    values = np.atleast_1d(array)
    if values.dtype.kind != "f":
        return
    bad = ~np.isfinite(values)
    if bad.any():
        first = tuple(np.argwhere(bad)[0])
        raise ValueError(
            f"`{name}` must be finite. Received: {values[first]} in row {first[0]} "
            f"({bad.sum()} non-finite in all). Replace those values or drop their rows."
        )


def require_same_length(**named: Sized | None) -> None:
    """Refuse arguments with different numbers of rows. `None` is skipped."""
    lengths = {name: len(value) for name, value in named.items() if value is not None}
    if len(set(lengths.values())) > 1:
        received = ", ".join(f"{length} in `{name}`" for name, length in lengths.items())
        raise ValueError(
            f"All inputs must have the same number of rows. Received: {received}. "
            "Pass one entry for each row."
        )


def require_choice(value: Any, choices: Collection[Any], name: str) -> None:
    """Refuse a value that is not one of `choices`."""
    if value not in list(choices):
        raise ValueError(
            f"`{name}` must be one of {', '.join(map(repr, choices))}. Received: {value!r}."
        )
