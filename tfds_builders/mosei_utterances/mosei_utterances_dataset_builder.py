"""CMU-MOSEI transcripts and scores."""

from tfds_builders.common.builder import TableBuilder, TableConfig
from tfds_builders.common.downloads import github_file
from tfds_builders.common.sources import Source
from tfds_builders.common.utterances import SCORED, read_mmsa_labels

LABELS = github_file(
    "Novaryn-lab/CLCFI", "e8f641b1d83ae2e964c510b97b4e2c9fcee23d39", "CMU-MOSEI/label.csv"
)


class Builder(TableBuilder):
    """22,856 English utterances scored from -3 to 3, on the standard split."""

    HOMEPAGE = "http://multicomp.cs.cmu.edu/resources/cmu-mosei-dataset/"
    BUILDER_CONFIGS = [
        TableConfig(
            name="text",
            description="Transcripts and scores.",
            sources={"labels": Source("label.csv", LABELS)},
            read=read_mmsa_labels,
            fields=SCORED,
        )
    ]
