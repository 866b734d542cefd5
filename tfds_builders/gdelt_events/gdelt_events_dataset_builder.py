"""News events from GDELT, by topic word."""

from tfds_builders.common.builder import TableBuilder, TableConfig
from tfds_builders.common.sources import Source
from tfds_builders.gdelt_events.events import KEYWORDED
from tfds_builders.gdelt_events.headlines import read_headlines

HEADLINES = Source(
    "*keyword_events.tsv.gz",
    origin="your own GDELT export (columns first_seen_utc, title, lat, lon, keywords, url)",
    also=("*keyword_events.tsv",),
)


class Builder(TableBuilder):
    """Dated and located headlines. A topic is a word that occurs in the headline."""

    HOMEPAGE = "https://www.gdeltproject.org/"
    BUILDER_CONFIGS = [
        TableConfig(
            name="headlines",
            description="A table of headlines with dates, places and topic words.",
            sources={"headlines": HEADLINES},
            read=read_headlines,
            fields=KEYWORDED,
        ),
    ]
