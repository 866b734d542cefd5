"""The builders on the real files. The expected counts come from the datasets' own descriptions."""

import numpy as np
import pytest

from tfds_builders import load_table, prepare
from tfds_builders.common.archives import read_members
from tfds_builders.gdelt_events.gkg import parse_gkg

FOLDERS = {
    "mosi_utterances": "mosi",
    "mosei_utterances": "mosei",
    "youtube_opinions": "youtube",
    "fake_br": "fakebr",
    "fact_checked_news": "fcn_sample",
    "fake_news_net": "fnn_gossipcop",
    "relevant_reviews": "app_reviews_arminer",
    "gdelt_events": "gdelt_standin",
    "ravdess": "ravdess",
}


@pytest.fixture
def real(real_data, data_dir):
    def load(name):
        prepare(name, real_data / FOLDERS[name.split("/")[0]], data_dir=data_dir)
        return load_table(name, data_dir=data_dir)

    return load


def counts(column):
    return column.value_counts().to_dict()


@pytest.fixture
def reference(real_data):
    """An independent join of MOSI's files, in the order of a given table."""
    joined = np.load(real_data / "mosi/derived/mosi_aligned.npz")
    places = {name: place for place, name in enumerate(joined["id"])}
    return lambda table, key: joined[key][
        [places[name] for name in table["video_id"] + "_" + table["clip_id"].astype(str)]
    ]


def test_mosi(real, reference):
    table = real("mosi_utterances")
    assert counts(table["split"]) == {"train": 1284, "validation": 229, "test": 686}
    assert table.groupby("split")["speaker"].nunique().sum() == table["speaker"].nunique() == 93
    assert table["text"].tolist() == reference(table, "text").tolist()
    np.testing.assert_allclose(table["label"], reference(table, "label"), 1e-6)
    acoustic = table.filter(like="acoustic_")
    np.testing.assert_allclose(acoustic, reference(table, "covarep_mean"), 1e-6, 1e-30)


def test_mosi_poria(real, reference):
    table = real("mosi_utterances/poria")
    assert table["split"].tolist() == reference(table, "poria_split").tolist()
    np.testing.assert_allclose(table.filter(like="visual_"), reference(table, "visual_leaky"), 1e-6)


def test_mosi_sdk(real, reference):
    table = real("mosi_utterances/sdk")
    assert table.attrs["transcripts_rebuilt"] == 1968 / 2199
    np.testing.assert_allclose(table["start"], reference(table, "start"), 1e-6)


@pytest.mark.media
def test_mosi_raw_on_the_two_real_clips(real):
    table = real("mosi_utterances/raw").set_index(["video_id", "clip_id"])
    heard = table.filter(like="acoustic_").dropna().index.tolist()
    seen = table.filter(like="visual_").dropna().index.tolist()
    assert (heard, seen) == ([("03bSnISJMiM", 1), ("Oz06ZWiO20M", 6)], [("Oz06ZWiO20M", 6)])
    assert counts(table["problem"])["no recording"] == 2197


def test_mosei(real):
    table = real("mosei_utterances")
    assert counts(table["split"]) == {"train": 16326, "validation": 1871, "test": 4659}
    assert counts(np.sign(table["label"])) == {1: 11264, 0: 4998, -1: 6594}
    assert table["speaker"].nunique() == 3225


def test_youtube(real):
    table = real("youtube_opinions")
    assert counts(table["label"]) == {-1: 104, 0: 88, 1: 88}
    assert table["speaker"].nunique() == 47
    features = table.filter(regex="^(acoustic|visual)_")
    varying = features.loc[:, features.std() > 0]
    assert varying.corrwith(table["label"]).abs().max() < 0.5


@pytest.mark.parametrize("config", ["size_normalized", "full"])
def test_fake_br(real, config):
    table = real(f"fake_br/{config}")
    assert counts(table["label"]) == {0: 3600, 1: 3600}
    assert not table["text"].str.contains("^\ufeff|\r\n").any()
    words = table["text"].str.split().str.len().groupby(table["label"]).mean()
    assert (words[0] > 5 * words[1]) == (config == "full")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("fact_checked_news", {1: 144, 0: 159}),
        ("fake_news_net", {1: 4320 - 70, 0: 5445 - 70}),
        ("relevant_reviews", {1: 4213, 0: 7787}),
    ],
)
def test_label_counts(real, name, expected):
    assert counts(real(name)["label"]) == expected


def test_gdelt_headlines(real):
    table = real("gdelt_events")
    assert len(table) == 93502
    assert table["date"].is_monotonic_increasing
    assert {"": 4610, "war": 18836, "students": 4076}.items() <= counts(table["topic"]).items()


def test_gdelt_gkg(real, real_data):
    (path,) = real_data.glob("gdelt_standin/*.gkg.csv.zip")
    ((_, contents),) = read_members(path, ".*")
    assert len(list(parse_gkg(contents, path))) == 747
    assert real("gdelt_events/gkg")[["latitude", "longitude"]].notna().all(axis=None)


@pytest.mark.media
def test_ravdess_videos(real):
    table = real("ravdess/video")
    assert table["speaker"].tolist() == ["actor01", "actor09"]
    assert set(table["label"]) == {"neutral"} and set(table["problem"]) == {""}
    assert table.filter(regex="^(acoustic|visual)_").count(axis=1).tolist() == [880 + 201] * 2
