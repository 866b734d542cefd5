"""The columns that the event configs share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from keras_zoo_core.tables.cells import strings_of
from keras_zoo_core.tables.numbers import parse_numbers
from tfds_builders.common.errors import SourceError


def coordinates(pairs: pd.DataFrame) -> np.ndarray:
    """Return latitude and longitude; both are NaN where they are not a point on the globe."""
    points = np.column_stack([parse_numbers(strings_of(cells))[0] for _, cells in pairs.items()])
    return np.where((np.abs(points) <= (90, 180)).all(axis=1, keepdims=True), points, np.nan)


def placed(table: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    latitude, longitude = coordinates(pairs).T
    table = table.assign(latitude=latitude, longitude=longitude)
    table.attrs["rows_without_location"] = int(np.isnan(latitude).sum())
    return table


def iso_dates(dates: pd.Series, where: object) -> pd.Series:
    """Write dates as ISO 8601 in UTC, so that their order as text is their order in time."""
    try:
        parsed = pd.to_datetime(dates.astype(str), format="mixed", utc=True)
    except (OverflowError, ValueError) as error:
        raise SourceError(f"Each row of {where} needs a date, but: {error}") from error
    return parsed.dt.strftime("%Y-%m-%dT%H:%M:%SZ").fillna("")


def with_topic(table: pd.DataFrame) -> pd.DataFrame:
    """Order by date, and name a row's keyword as its `topic` when it has exactly one."""
    topic = table["keywords"].mask(table["keywords"].str.contains(";"), "")
    return table.assign(topic=topic).sort_values("date", kind="stable")


def topic_words(topics: Sequence[str]) -> list[str]:
    words = [] if isinstance(topics, str) else [str(word).strip().casefold() for word in topics]
    if not words or any(not word or ";" in word or "," in word for word in words):
        raise ValueError(
            f"`topics` must be a list of words or phrases without ',' or ';', but received "
            f"{topics!r}. On the command line, separate them with spaces."
        )
    return sorted(set(words))
