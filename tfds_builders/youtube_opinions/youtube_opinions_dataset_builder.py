"""The YouTube opinion dataset of Morency, Mihalcea and Doshi."""

from tfds_builders.common.builder import TableBuilder, TableConfig
from tfds_builders.common.downloads import github_file
from tfds_builders.common.recordings import raw_configs
from tfds_builders.common.sources import Source
from tfds_builders.youtube_opinions.annotations import FIELDS
from tfds_builders.youtube_opinions.features import FEATURE_FILES, read_features
from tfds_builders.youtube_opinions.raw import list_clips

ANNOTATIONS = github_file(
    "smadha/GoMultiModal",
    "95efe42ab61aa410e8e8499032ef3ca5e1b1879e",
    "data/as1/annotations/sentiment/sentimentAnnotations_rev_v03.csv",
)
FEATURES = github_file(
    "ab93/Human-Behavior-Analysis", "faaebb09388ab9632d19b66a10aa12d88df3afa0", "results"
)
PACKAGE = Source(
    "*data_package*.zip",
    origin="the dataset's authors (it has no public address)",
    also=("*data_package*.tar*", "annotations/"),
)


class Builder(TableBuilder):
    """280 utterances from 47 English opinion videos, labelled -1, 0 or 1."""

    HOMEPAGE = "https://github.com/ab93/Human-Behavior-Analysis"
    BUILDER_CONFIGS = [
        TableConfig(
            name="features",
            description="Acoustic and visual descriptors for each utterance; no text.",
            sources={
                "annotations": Source("sentimentAnnotations_rev_v03.csv", ANNOTATIONS),
                **{name: Source(f"{name}.csv", f"{FEATURES}/{name}.csv") for name in FEATURE_FILES},
            },
            read=read_features,
            fields=FIELDS,
            vectors={"acoustic": 14, "visual": 551},
        ),
        *raw_configs({"package": PACKAGE}, list_clips, {"text": str, **FIELDS}),
    ]
