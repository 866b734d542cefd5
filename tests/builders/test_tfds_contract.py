"""TFDS's own test case, for every config, on made-up files."""

from pathlib import Path

import pytest
import tensorflow_datasets as tfds

from tests.builders.made_up import WRITERS
from tfds_builders.catalog import BUILDERS

STANDARD = {"train": 3, "validation": 1, "test": 2}
CASES = [
    ("mosi_utterances", "covarep mmsa mmsa_unaligned multibench multibench_small", STANDARD),
    ("mosi_utterances", "sdk raw raw_frames", STANDARD),
    ("mosi_utterances", "poria", {"train": 3, "test": 3}),
    ("mosei_utterances", "text", STANDARD),
    ("youtube_opinions", "features raw raw_frames", {"train": 3}),
    ("moud_utterances", "spanish english features raw raw_frames", {"train": 3}),
    ("ravdess", "sound sound_frames video video_frames", {"train": 3}),
    ("fake_br", "size_normalized full", {"train": 4}),
    ("fake_br", "paper", {"train": 3}),
    ("fact_checked_news", "tsv paper", {"train": 3}),
    ("fake_news_net", "gossipcop politifact paper", {"train": 3}),
    ("relevant_reviews", "ar_miner", {"train": 2, "test": 1}),
    ("relevant_reviews", "are ten tit", {"train": 3}),
    ("gdelt_events", "headlines gkg paper octcmg_embedded", {"train": 3}),
    ("gdelt_events", "octcmg", {"train": 6}),
]


def contract_test(dataset, configs, splits):
    @pytest.mark.usefixtures("fake_extractor")
    class Case(tfds.testing.DatasetBuilderTestCase):
        DATASET_CLASS = BUILDERS[dataset]
        BUILDER_CONFIG_NAMES_TO_TEST = configs.split()
        SPLITS = splits
        EXAMPLE_DIR = Path(__file__).with_name("made_up")

        def setUp(self):
            super().setUp()
            WRITERS[dataset](Path(self.tmp_dir, "downloads", "manual", dataset))

        def _make_builder(self, config=None):
            return self.DATASET_CLASS(data_dir=self.tmp_dir, config=config, verify=False)

    return Case


for case in CASES:
    globals()[f"Test_{case[0]}_{case[1].split()[0]}"] = contract_test(*case)


def test_every_config_has_a_case():
    tested = {(dataset, config) for dataset, configs, _ in CASES for config in configs.split()}
    assert tested == {(n, c.name) for n, each in BUILDERS.items() for c in each.BUILDER_CONFIGS}
