"""FakeNewsNet articles, as its crawler saves them."""

import json
from functools import partial
from pathlib import Path

import pandas as pd

from tfds_builders.common.archives import read_members
from tfds_builders.common.builder import TableBuilder, TableConfig
from tfds_builders.common.errors import SourceError
from tfds_builders.common.paper_files import fake_news_config
from tfds_builders.common.sources import Source
from tfds_builders.common.tables import distinct_documents, valid_text

HOMEPAGE = "https://github.com/KaiDMML/FakeNewsNet"


def read_crawl(crawl: Path, site: str) -> pd.DataFrame:
    rows = []
    for match, contents in read_members(crawl, rf"{site}/(fake|real)/([^/]+)/news content\.json"):
        try:
            article = json.loads(contents)
            parts = [valid_text(article.get(key)) for key in ("text", "title", "url")]
        except (AttributeError, ValueError) as error:
            raise SourceError(
                f"{match[0]} in {crawl} must be a JSON object with a text, but: {error}. "
                "Delete it or crawl it again."
            ) from error
        rows.append((match[2], int(match[1] == "fake"), *parts))
    table = pd.DataFrame(sorted(rows), columns=["id", "label", "text", "title", "url"])
    return distinct_documents(table)


def _crawl_config(name: str, title: str) -> TableConfig:
    source = Source(
        f"{name}/",
        origin=f"the crawler at {HOMEPAGE} (a folder, or a fakenewsnet* zip or tar of it)",
        also=("fakenewsnet*.tar*", "fakenewsnet*.zip"),
    )
    return TableConfig(
        name=name,
        description=f"Articles checked by {title}, without empty and repeated texts.",
        sources={"crawl": source},
        read=partial(read_crawl, site=name),
        fields={"text": str, "label": int, "id": str, "title": str, "url": str},
    )


class Builder(TableBuilder):
    """English articles that a fact-checking site found fake (label 1) or real."""

    HOMEPAGE = HOMEPAGE
    BUILDER_CONFIGS = [
        _crawl_config("gossipcop", "GossipCop"),
        _crawl_config("politifact", "PolitiFact"),
        fake_news_config("fnn.plk"),
    ]
