import pytest

from tests.builders.made_up.files import write_files, zipped
from tfds_builders import SourceError, load_table, prepare

pytestmark = pytest.mark.usefixtures("fake_extractor")


def test_the_file_names_give_the_columns(build):
    table = build("ravdess")
    columns = ["acoustic_mark", "label", "strong", "text", "repetition", "speaker"]
    assert table[columns].to_numpy().tolist() == [
        [2, "neutral", False, "Dogs are sitting by the door.", 2, "actor01"],
        [1, "angry", True, "Kids are talking by the door.", 1, "actor12"],
        [3, "surprised", False, "Kids are talking by the door.", 2, "actor12"],
    ]
    assert "visual_mark" not in table and table.attrs["extractor"]["visual"] is None


def test_only_the_videos_with_sound_are_read(build):
    assert build("ravdess/video")["visual_mark"].tolist() == [12, 11, 13]


def test_unpacked_files_count_once_and_songs_are_left_out(tmp_path, data_dir):
    speech, song = "03-01-03-01-01-01-07.ogg", "03-02-03-01-01-01-07.ogg"
    folder = write_files(tmp_path / "r", {speech: "1", f"copy/{speech}": "1", song: "2"})
    prepare("ravdess", folder, data_dir=data_dir)
    assert load_table("ravdess", data_dir=data_dir)["acoustic_mark"].tolist() == [1]


def test_another_archive_is_refused(tmp_path, data_dir):
    folder = write_files(tmp_path / "r", {"Audio_Speech_Actors_01-24.zip": zipped({"a.wav": "1"})})
    with pytest.raises(SourceError, match="differs from the published"):
        prepare("ravdess", folder, data_dir=data_dir)
    with pytest.raises(SourceError, match="must hold recordings with names such as"):
        prepare("ravdess", folder, data_dir=data_dir, verify=False)
