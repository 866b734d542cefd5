"""A table of headlines that are already matched to topic words."""

from pathlib import Path

import pandas as pd

from tfds_builders.common.tables import read_csv
from tfds_builders.gdelt_events.events import iso_dates, placed, with_topic


def read_headlines(headlines: Path) -> pd.DataFrame:
    columns = ["first_seen_utc", "title", "lat", "lon", "keywords", "url"]
    table = read_csv(headlines, columns, delimiter="\t")
    events = table.assign(text=table["title"], date=iso_dates(table["first_seen_utc"], headlines))
    return with_topic(placed(events, table[["lat", "lon"]]))
