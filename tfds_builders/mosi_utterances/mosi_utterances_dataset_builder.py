"""CMU-MOSI, from each of the forms in which it circulates."""

from tfds_builders.common.builder import TableBuilder, TableConfig
from tfds_builders.common.downloads import github_file
from tfds_builders.common.sources import Source
from tfds_builders.common.utterances import SCORED
from tfds_builders.mosi_utterances.poria import read_covarep, read_poria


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
    ]
