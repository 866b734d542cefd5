"""App reviews and tweets, marked by whether they tell the developer anything."""

import re
from functools import partial
from pathlib import Path

import pandas as pd

from tfds_builders.common.archives import digest_members, read_file, read_members
from tfds_builders.common.builder import TableBuilder, TableConfig
from tfds_builders.common.downloads import github_archive
from tfds_builders.common.errors import SourceError
from tfds_builders.common.paper_files import read_paper_frame, stored_folds, stored_vectors
from tfds_builders.common.sources import Source
from tfds_builders.common.tables import recode, side_by_side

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
OWNERS = "its owners, on request (https://mast.informatik.uni-hamburg.de/replication-packages/)"
PAPER_VECTORS = {"maalej": "maalej features", "embedding": "dbertml"}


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


def read_paper(pickled: Path) -> pd.DataFrame:
    frame = read_paper_frame(read_file(pickled), pickled, ["category", "fold", "is_test"])
    table = frame[["text", "category"]].assign(
        label=recode(frame["category"], {"pbr": 1, "inq": 1, "irr": 0}, pickled),
        fold=stored_folds(frame, pickled),
        is_test=recode(frame["is_test"], {True: True, False: False}, pickled),
    )
    return side_by_side(table, stored_vectors(frame, PAPER_VECTORS, pickled))


def _paper_config(name: str, what: str, *other_names: str) -> TableConfig:
    return TableConfig(
        name=name,
        description=f"The MVAE paper's {what}, with its folds, Maalej features and embeddings.",
        sources={"pickled": Source(f"{name.upper()}.plk", origin=OWNERS, also=other_names)},
        read=read_paper,
        fields={"text": str, "label": int, "category": str, "fold": int, "is_test": bool},
        vectors=dict.fromkeys(PAPER_VECTORS),
    )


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
        _paper_config("are", "English app reviews"),
        _paper_config("ten", "English tweets"),
        _paper_config("tit", "Italian tweets", "TIN.plk"),
    ]
