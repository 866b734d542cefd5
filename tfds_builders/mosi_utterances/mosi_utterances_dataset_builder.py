"""CMU-MOSI, from each of the forms in which it circulates."""

from tfds_builders.common.builder import TableBuilder, TableConfig
from tfds_builders.common.downloads import drive_file, github_file
from tfds_builders.common.recordings import raw_configs
from tfds_builders.common.sources import Source
from tfds_builders.common.utterances import SCORED, TIMES
from tfds_builders.mosi_utterances.pickled import read_mmsa, read_multibench
from tfds_builders.mosi_utterances.poria import read_covarep, read_poria
from tfds_builders.mosi_utterances.raw import list_clips
from tfds_builders.mosi_utterances.sdk import read_sdk


def _poria_file(path: str) -> Source:
    repository = "soujanyaporia/contextual-utterance-level-multimodal-sentiment-analysis"
    url = github_file(repository, "f1199e608b42f13878f724d82b6b2adaed8f42fe", f"data/{path}")
    return Source(path.rpartition("/")[2], url)


LABELS = Source(
    "label.csv",
    github_file(
        "Novaryn-lab/CLCFI", "e8f641b1d83ae2e964c510b97b4e2c9fcee23d39", "CMU-MOSI/label.csv"
    ),
)
COVAREP_SOURCES = {
    "labels": LABELS,
    "transcripts": _poria_file("transcripts.csv"),
    "text_train": _poria_file("text_train.csv"),
    "text_test": _poria_file("text_test.csv"),
    "audio_train": _poria_file("audio/audio_train0.csv"),
    "audio_test": _poria_file("audio/audio_test0.csv"),
}
MMSA_FOLDER = "https://drive.google.com/drive/folders/1A2S4pqCHryGmiqnNSPLv7rEg63WvjCSk"
MMSA_ALIGNED = Source("aligned_50.pkl", drive_file("1VqjkYqcgUlggZVN7B3NpXwQ-BIWIXxkj"))
MMSA_UNALIGNED = Source(
    "unaligned_50.pkl",
    origin=MMSA_FOLDER,
    checksum="78e0f8b5ef8ff71558e7307848fc1fa929ecb078203f565ab22b9daab2e02524",
)
MULTIBENCH = Source("mosi_raw.pkl", drive_file("1szKIqO0t3Be_W91xvf6aYmsVVUa7wDHU"))
MULTIBENCH_SMALL = Source("mosi_data.pkl", drive_file("1_XdzdW8UNG1TTS6QcX10uhoS6N11OBit"))
SDK = "a copy of the CMU Multimodal SDK's files (its own host is reported dead)"
SDK_SOURCES = {
    "labels": LABELS,
    "scores": Source("CMU_MOSI_Opinion_Labels.csd", origin=SDK),
    "words": Source("CMU_MOSI_TimestampedWords.csd", origin=SDK, also=("*TimestampedWords.csd",)),
    "acoustic": Source("CMU_MOSI_COVAREP.csd", origin=SDK, optional=True),
    "visual": Source(
        "CMU_MOSI_Visual_Facet_42.csd",
        origin=SDK,
        also=("*Facet_41.csd", "*OpenFace_2.csd", "*OpenFace_1.csd"),
        optional=True,
    ),
    "times": Source("OpinionLevelSentiment.csv", origin="MOSI's first release", optional=True),
}
RECORDINGS = Source(
    "CMU_MOSI.zip",
    origin=f"a copy of CMU's archive (its host is reported dead), or Raw.zip at {MMSA_FOLDER}",
    also=("Raw.zip", "[Rr]aw*/"),
)


def _mmsa_config(name: str, description: str, pickled: Source) -> TableConfig:
    return TableConfig(
        name=name,
        description=description,
        sources={"pickled": pickled},
        read=read_mmsa,
        fields=SCORED,
        vectors={"acoustic": 5, "visual": 20},
        sequences=True,
    )


def _multibench_config(name: str, pickled: Source, acoustic: int, visual: int) -> TableConfig:
    return TableConfig(
        name=name,
        description=f"MultiBench's word steps: {acoustic} acoustic and {visual} visual columns.",
        sources={"pickled": pickled, "labels": LABELS},
        read=read_multibench,
        fields=SCORED,
        vectors={"acoustic": acoustic, "visual": visual, "verbal": 300},
        sequences=True,
    )


class Builder(TableBuilder):
    """2,199 utterances from 93 English film reviews, scored from -3 to 3."""

    HOMEPAGE = "http://multicomp.cs.cmu.edu/resources/cmu-mosi-dataset/"
    BUILDER_CONFIGS = [
        TableConfig(
            name="covarep",
            description="Text and COVAREP means, on the standard split.",
            sources=COVAREP_SOURCES,
            read=read_covarep,
            fields=SCORED,
            vectors={"acoustic": 73},
        ),
        TableConfig(
            name="poria",
            description="Adds features learned with the labels; valid only on its own split.",
            sources={
                **COVAREP_SOURCES,
                "video_train": _poria_file("video/video_train0.csv"),
                "video_test": _poria_file("video/video_test0.csv"),
            },
            read=read_poria,
            fields=SCORED,
            vectors={"acoustic": 73, "visual": 100, "verbal": 100},
        ),
        _mmsa_config("mmsa", "MMSA's word steps: 5 acoustic and 20 visual columns.", MMSA_ALIGNED),
        _mmsa_config("mmsa_unaligned", "The same columns, frame by frame.", MMSA_UNALIGNED),
        _multibench_config("multibench", MULTIBENCH, acoustic=74, visual=35),
        _multibench_config("multibench_small", MULTIBENCH_SMALL, acoustic=5, visual=20),
        TableConfig(
            name="sdk",
            description="Segment times, and frames cut from the SDK's .csd files.",
            sources=SDK_SOURCES,
            read=read_sdk,
            fields={**SCORED, **TIMES},
            vectors={"acoustic": None, "visual": None},
            sequences=True,
        ),
        *raw_configs({"labels": LABELS, "recordings": RECORDINGS}, list_clips, SCORED),
    ]
