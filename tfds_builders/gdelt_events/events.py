"""The columns that the event configs share."""

import numpy as np
import pandas as pd

PLACED = {"text": str, "date": str, "latitude": float, "longitude": float}
KEYWORDED = {**PLACED, "keywords": str, "topic": str, "url": str}


def placed(table: pd.DataFrame, coordinates: np.ndarray) -> pd.DataFrame:
    """Add latitude and longitude; both are NaN where they are not a point on the globe."""
    on_globe = (np.abs(coordinates) <= (90, 180)).all(axis=1)
    latitude, longitude = np.where(on_globe[:, None], coordinates, np.nan).T
    table = table.assign(latitude=latitude, longitude=longitude)
    table.attrs["rows_without_location"] = int((~on_globe).sum())
    return table


def with_topic(table: pd.DataFrame) -> pd.DataFrame:
    """Order by date, and name a row's keyword as its `topic` when it has exactly one."""
    topic = table["keywords"].mask(table["keywords"].str.contains(";"), "")
    return table.assign(topic=topic).sort_values("date", kind="stable")
