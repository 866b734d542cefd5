"""Fact Checked News: Portuguese articles from five fact-checking and news sites."""

import hashlib
from pathlib import Path

import pandas as pd

from tfds_builders.common.archives import read_file
from tfds_builders.common.builder import TableBuilder, TableConfig
from tfds_builders.common.downloads import github_file
from tfds_builders.common.paper_files import fake_news_config
from tfds_builders.common.sources import Source
from tfds_builders.common.tables import distinct_documents, read_csv, recode


def git_blob_id(path: Path) -> str:
    contents = read_file(path)
    return hashlib.sha1(b"blob %d\0%s" % (len(contents), contents)).hexdigest()


TSV = Source(
    "Fact_checked_news.tsv",
    github_file(
        "Maylon-hub/CCO-02.2.02_PLN",
        "10a4241e77fef5a83f174ee98de1ffdf1ae07b0c",
        "dataset/Fact_checked_news.tsv",
    ),
    checksum="1a259dc6b378b7afa2078a286bd0756faec6c77f",
    digest=git_blob_id,
    unpinned=("*.tsv",),
    many=True,
)


def read_tsv(files: list[Path]) -> pd.DataFrame:
    parts = []
    for path in files:
        table = read_csv(path, ["news", "label"], delimiter="\t")
        # In copies that have both, `news` is a language model's rewrite.
        texts = table.get("original_input", table["news"]).str.strip()
        labels = recode(table["label"], {"1": 1, "-1": 0}, path)
        parts.append(pd.DataFrame({"text": texts, "label": labels}))
    return distinct_documents(pd.concat(parts, ignore_index=True))


class Builder(TableBuilder):
    """Articles on fake (label 1) and real political news."""

    HOMEPAGE = "https://github.com/GoloMarcos/FKTC"
    BUILDER_CONFIGS = [
        TableConfig(
            name="tsv",
            description="Texts and labels, without empty and repeated texts.",
            sources={"files": TSV},
            read=read_tsv,
            fields={"text": str, "label": int},
        ),
        fake_news_config("fcn.plk"),
    ]
