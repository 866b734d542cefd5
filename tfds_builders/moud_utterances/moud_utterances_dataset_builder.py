"""MOUD, the Multimodal Opinion Utterances Dataset."""

from dataclasses import replace

from tfds_builders.common.builder import TableBuilder, TableConfig
from tfds_builders.common.recordings import raw_configs
from tfds_builders.common.sources import Source
from tfds_builders.common.utterances import IDENTITY, TIMES
from tfds_builders.moud_utterances.features import read_features
from tfds_builders.moud_utterances.transcriptions import list_clips, read_english, read_spanish

HOMEPAGE = "https://web.eecs.umich.edu/~mihalcea/downloads.html#MOUD"
ARCHIVE = Source("MOUD.tar.gz", origin=HOMEPAGE, also=("MOUD*.zip", "VideoReviews/"))
TRANSLATIONS = Source(
    "translations.csv", origin="your own translator (columns video_id, clip_id, english)"
)
SOURCES = {"archive": ARCHIVE, "translations": replace(TRANSLATIONS, optional=True)}
FIELDS = {"text": str, "label": int, **IDENTITY, **TIMES}


class Builder(TableBuilder):
    """Utterances from Spanish product reviews, labelled -1, 0 or 1."""

    HOMEPAGE = HOMEPAGE
    BUILDER_CONFIGS = [
        TableConfig(
            name="spanish",
            description="Transcripts, times and labels.",
            sources=SOURCES,
            read=read_spanish,
            fields={**FIELDS, "english": str},
        ),
        TableConfig(
            name="features",
            description="Adds the archive's own acoustic and facial features.",
            sources=SOURCES,
            read=read_features,
            fields={**FIELDS, "english": str},
            vectors={"acoustic": None, "visual": None},
        ),
        *raw_configs(SOURCES, list_clips, {**FIELDS, "english": str}),
        TableConfig(
            name="english",
            description="Your translations as the text.",
            sources={"archive": ARCHIVE, "translations": TRANSLATIONS},
            read=read_english,
            fields={**FIELDS, "spanish": str},
        ),
    ]
