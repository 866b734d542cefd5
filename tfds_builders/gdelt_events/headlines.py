"""A table of headlines that are already matched to topic words."""

from pathlib import Path

import pandas as pd

from tfds_builders.common.tables import numbers, read_csv
from tfds_builders.gdelt_events.events import placed, with_topic


def read_headlines(headlines: Path) -> pd.DataFrame:
    columns = ["first_seen_utc", "title", "lat", "lon", "keywords", "url"]
    table = read_csv(headlines, columns, sep="\t")
    events = table.rename(columns={"first_seen_utc": "date", "title": "text"})
    return with_topic(placed(events, numbers(table[["lat", "lon"]], f"lat and lon in {headlines}")))
