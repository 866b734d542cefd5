"""GDELT's Global Knowledge Graph files, filtered as the MVAE paper filters them."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from tfds_builders.common.archives import read_file, read_members
from tfds_builders.common.errors import SourceError
from tfds_builders.gdelt_events.events import iso_dates, placed, topic_words, with_topic

FIELD_COUNT = 27
DATE, URL, LOCATIONS, EXTRAS = 1, 4, 9, 26


def read_gkg(files: list[Path], topics: Sequence[str]) -> pd.DataFrame:
    """Keep the first article of each title that has a place and holds a topic as a whole word."""
    patterns = {
        word: re.compile(rf"(?<!\w){re.escape(word)}(?!\w)") for word in topic_words(topics)
    }
    rows = []
    for path in files:
        for contents in _unpacked(path):
            for date, title, latitude, longitude, url in parse_gkg(contents, path):
                folded = title.casefold()
                if found := [word for word, pattern in patterns.items() if pattern.search(folded)]:
                    rows.append((date, title, latitude, longitude, ";".join(found), url))
    if not rows:
        raise SourceError(
            f"No located article in the {len(files)} GKG files has any of {list(patterns)} in its "
            "title. Choose other words (--topics), or files from September 2019 on."
        )
    table = pd.DataFrame(rows, columns=["date", "text", "lat", "lon", "keywords", "url"])
    table = with_topic(table.assign(date=iso_dates(table["date"], files[0])))
    table = table.drop_duplicates("text")
    return placed(table, table[["lat", "lon"]])


def parse_gkg(contents: bytes, where: object) -> Iterator[tuple[str, str, str, str, str]]:
    """Yield date, title, latitude, longitude and address; the place is the last one listed."""
    complete = False
    # GDELT passes on whatever bytes and line breaks a page had, so odd lines are skipped.
    for line in contents.decode(errors="replace").split("\n"):
        fields = line.split("\t")
        if len(fields) == FIELD_COUNT:
            complete = True
            marked = fields[EXTRAS].partition("<PAGE_TITLE>")[2].partition("</PAGE_TITLE>")[0]
            title = " ".join(html.unescape(marked).split())
            place = fields[LOCATIONS].rstrip(";").rpartition(";")[2].split("#")
            if title and len(place) >= 7:
                yield fields[DATE], title, place[-3], place[-2], fields[URL]
    if contents and not complete:
        raise SourceError(
            f"{where} must be a GKG 2 file with {FIELD_COUNT} tab-separated fields, but no line is."
        )


def _unpacked(path: Path) -> Iterable[bytes]:
    if path.suffix == ".zip":
        return (contents for _, contents in read_members(path, r"[^/]+\.csv"))
    return [read_file(path)]
