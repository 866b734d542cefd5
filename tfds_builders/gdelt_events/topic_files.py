"""The authors' archives: a pickled table for each topic, with outliers from the other topics."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tfds_builders.common.archives import read_members
from tfds_builders.common.errors import SourceError
from tfds_builders.common.paper_files import read_paper_frame, stored_vectors
from tfds_builders.common.tables import recode, side_by_side
from tfds_builders.gdelt_events.events import coordinates, iso_dates, placed, topic_words

# The authors put an event here, in Serbia, when they could not parse its place.
PLACEHOLDER = (44.2108, 20.9224)


def read_collections(
    archive: Path, topics: Sequence[str] | None, located: bool, embedded: bool
) -> pd.DataFrame:
    """Keep each file's row order: the paper splits by position."""
    wanted = None if topics is None else topic_words(topics)
    tables, names = {}, []
    for match, contents in read_members(archive, r"([^/]+)\.plk"):
        names.append(name := match[1].casefold())
        if wanted is None or name in wanted:
            where = f"{match[0]} in {archive}"
            tables[name] = _read_one(contents, where, located, embedded).assign(collection=name)
    if not tables or set(wanted or ()) - set(tables):
        raise SourceError(
            f"{archive} must hold a <Topic>.plk for {wanted or 'each topic'}, but holds "
            f"{sorted(names)}. Choose among those (--topics)."
        )
    table = pd.concat([tables[name] for name in sorted(tables)], ignore_index=True)
    return placed(table, table[["lat", "lon"]]) if located else table


def _read_one(contents: bytes, where: str, located: bool, embedded: bool) -> pd.DataFrame:
    frame = read_paper_frame(contents, where, ["date", "class", *["lat_long"] * located])
    table = frame[["text"]].assign(
        label=recode(frame["class"], {"interest": 1, "outlier": 0}, where),
        date=iso_dates(frame["date"], where),
    )
    if located:
        pairs = [pair if np.shape(pair) == (2,) else (None, None) for pair in frame["lat_long"]]
        points = coordinates(pd.DataFrame([tuple(pair) for pair in pairs]))
        points[np.isclose(points, PLACEHOLDER, rtol=0, atol=1e-5).all(axis=1)] = np.nan
        table = table.assign(lat=points[:, 0], lon=points[:, 1])
    vectors = {"embedding": "dbertml"} if embedded else {}
    return side_by_side(table, stored_vectors(frame, vectors, where))
