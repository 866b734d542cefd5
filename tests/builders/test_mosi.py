import pickle
import re

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_zoo_core.media import ExtractorSettings
from tests.builders.made_up import mosi
from tests.builders.made_up.files import delimited, write_files, zipped
from tfds_builders import SourceError
from tfds_builders.mosi_utterances.pickled import parse_id
from tfds_builders.mosi_utterances.sdk import read_csd

MOSI = "mosi_utterances"


def assert_joined(table, prefix, width):
    features = table.filter(regex=f"^{prefix}_")
    marks = table["text"].map(mosi.MARKS).to_numpy()
    np.testing.assert_array_equal(features, np.repeat(marks[:, None], width, axis=1))


def edit(path, old, new):
    path.write_text(re.sub(old, new, path.read_text(), count=1, flags=re.MULTILINE))


@pytest.mark.parametrize(
    ("config", "widths"),
    [
        ("covarep", {"acoustic": 73, "visual": 0, "verbal": 0}),
        ("poria", {"acoustic": 73, "visual": 100, "verbal": 100}),
        ("mmsa", {"acoustic": 5, "visual": 20}),
        ("multibench_small", {"acoustic": 5, "visual": 20, "verbal": 300}),
        ("sdk", {"acoustic": 3, "visual": 0}),
    ],
)
def test_features_belong_to_their_utterance(build, config, widths):
    table = build(f"{MOSI}/{config}")
    for prefix, width in widths.items():
        assert_joined(table, prefix, width)
    described = table[["video_id", "clip_id", "text", "label"]].itertuples(index=False)
    assert set(described) == {row[:4] for row in mosi.UTTERANCES}
    assert table["speaker"].equals(table["video_id"])
    splits = {row[2]: row[5 if config == "poria" else 4] for row in mosi.UTTERANCES}
    assert table["split"].str[:5].tolist() == table["text"].map(splits).tolist()


def test_infinities_are_left_out_of_the_mean_and_counted(build):
    table = build(f"{MOSI}/multibench")
    teapot = table[table["text"] == "A FINE TEAPOT"].iloc[0]
    assert (teapot["acoustic_6"], teapot["acoustic_7"]) == (4, 4.5)
    assert teapot.filter(like="visual_").isna().all()
    assert table.attrs["non_finite"] == {"acoustic": 1, "visual": 0, "verbal": 0}
    assert table.attrs["missing_rows"] == {"acoustic": 0, "visual": 1, "verbal": 0}


def test_frames_come_without_padding_beside_their_utterance(build):
    table = build(f"{MOSI}/multibench", sequences=True).set_index("text")
    for text, mark in mosi.MARKS.items():
        assert table["acoustic_0"][text].tolist() == [mark - 0.5, mark + 0.5]
    assert table["acoustic_7"]["A FINE TEAPOT"].tolist() == [0, 4.5]
    assert table["visual_0"]["A FINE TEAPOT"].size == 0


def test_another_releases_width_is_reported(build, sources):
    folder = sources(MOSI)
    (folder / "mosi_data.pkl").replace(folder / "mosi_raw.pkl")
    with pytest.raises(SourceError, match="must have 74 columns, but the files hold 5"):
        build(f"{MOSI}/multibench")


@pytest.mark.parametrize(
    ("config", "file", "old", "new", "message"),
    [
        ("covarep", "label.csv", "-2.0,train", "-2.0,test", "No speaker may be in two splits"),
        ("covarep", "label.csv", ",10,", ",2,", "_a_b has clip 2 twice"),
        ("covarep", "label.csv", ",10,", ",11,", "has clip 11 of _a_b 0 times"),
        ("covarep", "label.csv", "-2.0", "", "clip 10 of _a_b has none"),
        ("covarep", "label.csv", "-2.0", "bad", "label in .*label.csv must hold numbers"),
        ("covarep", "label.csv", "valid", "dev", "mode in .* must be one of .* holds 'dev'"),
        ("covarep", "label.csv", "mode", "fold", r"must have the columns \['mode'\]"),
        ("covarep", "poria/audio/audio_test0.csv", "1$", "0", "must repeat the labels"),
        ("covarep", "poria/text_test.csv", "^2", "77", "names rows that .* does not have"),
        ("multibench", "label.csv", "2.25", "1", "gives clip 1 of 0012 2.25 instead of 1"),
        ("sdk", "label.csv", "2.25", "1", "gives clip 1 of 0012 2.25 instead of 1"),
    ],
)
def test_files_that_disagree_are_refused(build, sources, config, file, old, new, message):
    edit(sources(MOSI) / file, old, new)
    with pytest.raises(SourceError, match=message):
        build(f"{MOSI}/{config}")


def test_a_pickle_of_something_else_is_refused(build, sources):
    write_files(sources(MOSI), {"aligned_50.pkl": pickle.dumps({"train": {"id": ["a_1"]}})})
    with pytest.raises(SourceError, match="must map train, valid and test .* KeyError.'audio'"):
        build(f"{MOSI}/mmsa")


@given(st.text("ab_-09", min_size=1), st.integers(1, 99))
def test_every_spelling_of_an_id(video, clip):
    row = np.array([f"{video}_{clip}", "0.5", "2"], "S")
    for spelling in (f"{video}$_${clip}", f"{video}[{clip - 1}]", row):
        assert parse_id(spelling) == (video, clip)


def test_sdk_files_are_cut_by_the_times_that_fit_their_words(build, sources):
    folder = sources(MOSI)
    mosi.write_sdk(folder, shift=3)
    with pytest.raises(SourceError, match="rebuild only 0% .* Put OpinionLevelSentiment.csv"):
        build(f"{MOSI}/sdk")
    times = [(10 * clip, 10 * clip + 5, video, clip, 0) for video, clip, *_ in mosi.UTTERANCES]
    write_files(folder, {"OpinionLevelSentiment.csv": delimited(times)})
    table = build(f"{MOSI}/sdk")
    assert_joined(table, "acoustic", 3)
    assert (table["start"] == 10 * table["clip_id"]).all()


def test_a_csd_file_cannot_read_other_files(tmp_path):
    mosi.write_csd(tmp_path / "other.csd", {"v": ([[1.0]], [[0, 1]])})
    with h5py.File(tmp_path / "linked.csd", "w") as file:
        file["root/data"] = h5py.ExternalLink(tmp_path / "other.csd", "any root/data")
    assert read_csd(tmp_path / "other.csd")["v"].values == [[1.0]]
    with pytest.raises(SourceError, match="refers to other files"):
        read_csd(tmp_path / "linked.csd")


def test_a_small_csd_file_that_unpacks_to_a_huge_one_is_refused(tmp_path):
    with h5py.File(tmp_path / "huge.csd", "w") as file:
        for name in ("features", "intervals"):
            file.create_dataset(f"root/data/v/{name}", (10**10, 2), float, chunks=True)
    with pytest.raises(SourceError, match="at most 4,294,967,296 unpacked bytes"):
        read_csd(tmp_path / "huge.csd")


@pytest.mark.usefixtures("fake_extractor")
class TestRaw:
    def test_each_utterance_gets_its_video_else_its_sound_else_a_problem(self, build):
        table = build(f"{MOSI}/raw")
        assert_joined(table[:5], "acoustic", 1)
        assert table["problem"].tolist() == [""] * 5 + ["no recording"]
        assert np.isnan(table["acoustic_mark"][5])

    def test_mmsas_layout(self, build, sources):
        (sources(MOSI) / "CMU_MOSI.zip").unlink()
        files = {f"Raw/{row[0]}/{row[1]}.mp4": str(mosi.MARKS[row[2]]) for row in mosi.UTTERANCES}
        write_files(sources(MOSI), files)
        assert_joined(build(f"{MOSI}/raw"), "acoustic", 1)

    def test_an_archive_without_recordings_is_refused(self, build, sources):
        write_files(sources(MOSI), {"CMU_MOSI.zip": zipped({"README": ""})})
        with pytest.raises(SourceError, match="Found no recording of any utterance"):
            build(f"{MOSI}/raw")

    def test_the_table_records_the_settings_that_reproduce_its_cells(self, build):
        chosen = ExtractorSettings(visual=None, speech_model=None)
        assert build(f"{MOSI}/raw", extractor=chosen).attrs["extractor"] == chosen.to_dict()
        frames = build(f"{MOSI}/raw_frames")
        assert frames.attrs["extractor"]["sequences"]
        assert frames["acoustic_mark"][0].tolist() == [3]
        assert "extractor" not in build(f"{MOSI}/raw_frames", sequences=False).attrs
