"""The Fake.br corpus of Portuguese news."""

from functools import partial
from pathlib import Path

import pandas as pd

from tfds_builders.common.archives import digest_members, read_members
from tfds_builders.common.builder import TableBuilder, TableConfig
from tfds_builders.common.downloads import github_archive
from tfds_builders.common.errors import SourceError
from tfds_builders.common.paper_files import fake_news_config
from tfds_builders.common.sources import Source
from tfds_builders.common.tables import numbers, side_by_side, vector_columns

URL = github_archive("roneysco/Fake.br-Corpus", "780f5516c4ae070761632d98ac3368f3ded09d35")
NORMALIZED = r"size_normalized_texts/(fake|true)/(\d+)\.txt"
FULL = r"full_texts/(fake|true)/(\d+)\.txt"
META = r"full_texts/(fake|true)-meta-information/(\d+)-meta\.txt"
MEASURES = [
    *("tokens", "words", "types", "links", "upper_case_words", "verbs"),
    *("subjunctive_imperative_verbs", "nouns", "adjectives", "adverbs", "modal_verbs"),
    *("singular_personal_pronouns", "plural_personal_pronouns", "pronouns", "pausality"),
    *("characters", "sentence_length", "word_length", "spelling_errors", "emotiveness"),
    "diversity",
]
FIELDS = {"text": str, "label": int, "pair": int}


def read_texts(corpus: Path, pattern: str = NORMALIZED) -> pd.DataFrame:
    rows = [
        (int(match[2]), int(match[1] == "fake"), _text(contents, match[0]))
        for match, contents in read_members(corpus, pattern)
    ]
    return pd.DataFrame(sorted(rows), columns=["pair", "label", "text"])


def read_full(corpus: Path) -> pd.DataFrame:
    table = read_texts(corpus, FULL)
    meta = read_texts(corpus, META).set_index(["pair", "label"])["text"].to_dict()
    lines = []
    for pair, label in zip(table["pair"], table["label"], strict=True):
        # Author, link, category and date, then the measures. The author may be blank.
        lines.append(meta.get((pair, label), "").split("\n")[-23:])
        if len(lines[-1]) != 23:
            raise SourceError(
                f"Each text in {corpus} needs a meta file of 25 lines, but {pair}-meta.txt is "
                "missing or short. Use the whole corpus."
            )
    details = pd.DataFrame(lines, columns=["category", "date", *MEASURES])
    measures = numbers(details[MEASURES], f"The meta files in {corpus}")
    return side_by_side(
        table, details["category"].str.strip(), vector_columns("linguistic", measures, MEASURES)
    )


def _text(contents: bytes, name: str) -> str:
    try:
        return contents.decode("utf-8-sig").replace("\r\n", "\n").strip()
    except UnicodeDecodeError as error:
        raise SourceError(f"{name} must be UTF-8, but: {error}. Use the original.") from error


def _corpus(folder: str, pattern: str, checksum: str) -> dict[str, Source]:
    # GitHub does not promise the same zip twice, so the files inside it are checked.
    source = Source(
        "Fake.br-Corpus.zip",
        URL,
        also=("Fake.br-Corpus*.zip", folder),
        checksum=checksum,
        digest=partial(digest_members, pattern=pattern),
    )
    return {"corpus": source}


class Builder(TableBuilder):
    """3,600 fake news articles (label 1), each paired with a true one on the same subject."""

    HOMEPAGE = "https://github.com/roneysco/Fake.br-Corpus"
    BUILDER_CONFIGS = [
        TableConfig(
            name="size_normalized",
            description="The longer text of each pair is cut to the length of the shorter.",
            sources=_corpus(
                "size_normalized_texts/",
                NORMALIZED,
                "2ec5b1702c559092c97093cc9589b210ff4b1a3b5e65402eac2b5e5f0f5454ed",
            ),
            read=read_texts,
            fields=FIELDS,
        ),
        TableConfig(
            name="full",
            description="Whole texts and 21 linguistic measures; length gives the label away.",
            sources=_corpus(
                "full_texts/",
                f"{FULL}|{META}",
                "c3427724301c81b77a0117cf9e8c2f648fb1808a613a73c61331f9cd8e61cf56",
            ),
            read=read_full,
            fields={**FIELDS, "category": str},
            vectors={"linguistic": len(MEASURES)},
        ),
        fake_news_config("fakebr.plk"),
    ]
