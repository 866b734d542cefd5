"""App reviews and tweets, marked by whether they tell the developer anything."""

import re
from functools import partial
from pathlib import Path

import pandas as pd

from tfds_builders.common.archives import digest_members, read_members
from tfds_builders.common.builder import TableBuilder, TableConfig
from tfds_builders.common.downloads import github_archive
from tfds_builders.common.errors import SourceError
from tfds_builders.common.sources import Source

AR_MINER_FILES = r"([^/]+)/(trainL|test)/(info|non-info)\.txt"
AR_MINER = Source(
    "AR_Miner.zip",
    github_archive("jinyyy666/AR_Miner", "a02c4b08e20b8524893a303ce250d14fd321dd9a"),
    also=("AR_Miner*.zip", "arminer*.zip", "datasets.zip", "facebook/"),
    checksum="c9ba0edefd8801a5fe1bff82457acbe28a87ea48f31cc509595200e8bad78883",
    digest=partial(digest_members, pattern=AR_MINER_FILES),
)
STARS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5}
# Each line starts with its length and its stars, spelt out: "lenten ratingtwo ...".
REVIEW = re.compile(rf"\s*len\S* rating({'|'.join(STARS)})\b(.*)", re.DOTALL)


def read_ar_miner(reviews: Path) -> pd.DataFrame:
    rows = []
    files = sorted(read_members(reviews, AR_MINER_FILES), key=lambda file: file[0][0])
    for name, contents in files:
        app, part, kind = name.groups()
        split = "test" if part == "test" else "train"
        for line in filter(bytes.strip, contents.splitlines()):
            review = REVIEW.fullmatch(line.decode("latin-1"))
            if review is None:
                raise SourceError(
                    f"Each line of {name[0]} in {reviews} must start like 'lenten ratingtwo', "
                    f"but one is {line[:60]!r}."
                )
            rows.append((review[2].strip(), int(kind == "info"), app, STARS[review[1]], split))
    return pd.DataFrame(rows, columns=["text", "label", "app", "rating", "split"])


class Builder(TableBuilder):
    """User feedback that is relevant to developers (label 1) or is not."""

    HOMEPAGE = "https://github.com/GoloMarcos/MVAE-RelevantReviews"
    BUILDER_CONFIGS = [
        TableConfig(
            name="ar_miner",
            description="12,000 review sentences on four apps; a public stand-in for ARE.",
            sources={"reviews": AR_MINER},
            read=read_ar_miner,
            fields={"text": str, "label": int, "app": str, "rating": int},
        ),
    ]
