"""News events from GDELT, by topic word."""

from functools import partial

from tfds_builders.common.builder import TableBuilder, TableConfig
from tfds_builders.common.downloads import drive_file
from tfds_builders.common.sources import Source
from tfds_builders.gdelt_events.gkg import read_gkg
from tfds_builders.gdelt_events.headlines import read_headlines
from tfds_builders.gdelt_events.topic_files import read_collections

PAPER_TOPICS = (
    *("agriculture", "corruption", "covid", "earthquake", "immigration"),
    *("inflation", "racism", "terrorism", "tsunami", "war"),
)
HEADLINES = Source(
    "*keyword_events.tsv.gz",
    origin="your own GDELT export (columns first_seen_utc, title, lat, lon, keywords, url)",
    also=("*keyword_events.tsv",),
)
GKG = Source("*.gkg.csv*", origin="http://data.gdeltproject.org/gdeltv2/", many=True)
EVENTS = Source("Events.zip", drive_file("1htCJ4b2rFiifPvEbo0GJpP1x8ZwCOS1v"), also=("Events/",))
OCTCMG = Source("News.zip", "https://zenodo.org/record/5048322/files/News.zip", also=("News/",))
PLACE = {"latitude": float, "longitude": float}
KEYWORDED = {"text": str, "date": str, **PLACE, "keywords": str, "topic": str, "url": str}
COLLECTED = {"text": str, "label": int, "date": str, "collection": str}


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
        TableConfig(
            name="gkg",
            description="Any GKG files, filtered by your --topics (the paper's ten by default).",
            sources={"files": GKG},
            read=read_gkg,
            fields=KEYWORDED,
            options={"topics": PAPER_TOPICS},
        ),
        TableConfig(
            name="paper",
            description="The MVAE authors' ten collections, with places and embeddings.",
            sources={"archive": EVENTS},
            read=partial(read_collections, located=True, embedded=True),
            fields={**COLLECTED, **PLACE},
            vectors={"embedding": None},
            options={"topics": None},
        ),
        TableConfig(
            name="octcmg",
            description="Their 183 collections without places: all, or your --topics.",
            sources={"archive": OCTCMG},
            read=partial(read_collections, located=False, embedded=False),
            fields=COLLECTED,
            options={"topics": None},
        ),
        TableConfig(
            name="octcmg_embedded",
            description="The same with embeddings, for your --topics (war by default).",
            sources={"archive": OCTCMG},
            read=partial(read_collections, located=False, embedded=True),
            fields=COLLECTED,
            vectors={"embedding": None},
            options={"topics": ("war",)},
        ),
    ]
