import errno
import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from keras_zoo_core.media import ExtractorSettings, VoiceChange, clip_extractor, extract_features
from tests.media.recordings import RATE, blank, face, vowel, write_recording, write_wav

pytestmark = pytest.mark.media

SOUND_AND_FACE = ExtractorSettings(acoustic="builtin", speech_model=None)
SOUND_ONLY = replace(SOUND_AND_FACE, visual=None)
PROBLEMS = {
    "talk.mp4": "",
    "no face.mp4": "no face found",
    "mute.mp4": "no sound track",
    "voz ñ:1.wav": "no video track",
    "silent.wav": "the sound is silent; no video track",
    "corrupt.mp4": "not a readable recording",
    "empty.mp4": "not a readable recording",
    "absent.mp4": "file not found",
    None: "no path given",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    talk = [face()] * 15 + [face(mouth=1)] * 15
    write_recording(folder / "talk.mp4", talk, np.append(vowel(110, 0.5), vowel(220, 0.5)))
    write_recording(folder / "no face.mp4", [blank()] * 15, vowel(seconds=0.5))
    write_recording(folder / "mute.mp4", talk[10:20])
    write_wav(folder / "voz ñ:1.wav", vowel())
    write_wav(folder / "silent.wav", np.zeros(RATE))
    (folder / "corrupt.mp4").write_bytes((folder / "talk.mp4").read_bytes()[:2000])
    (folder / "empty.mp4").touch()
    return folder


@pytest.fixture
def decoded(monkeypatch, tmp_path):
    """The names of the files whose sound was decoded, starting from an empty cache."""
    names, read_sound = [], clip_extractor.read_sound

    def recording(clip, notes):
        names.append(clip.path.name)
        return read_sound(clip, notes)

    monkeypatch.setenv("KERAS_ZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(clip_extractor, "read_sound", recording)
    return names


def visual_row(tmp_path, pictures, frame_rate=30):
    path = write_recording(tmp_path / "a.mp4", pictures, frame_rate=frame_rate)
    return extract_features(path, replace(SOUND_AND_FACE, acoustic=None)).iloc[0]


def test_a_bad_file_affects_its_own_row_alone(folder):
    clips = pd.DataFrame({"path": list(PROBLEMS), "speaker": "007"}, index=[5] * len(PROBLEMS))
    before = clips.copy()
    table = extract_features(clips, SOUND_AND_FACE, root=folder, workers=3, resume=False)

    pd.testing.assert_frame_equal(clips, before)
    pd.testing.assert_frame_equal(table[["path", "speaker"]], before)
    assert ExtractorSettings.from_dict(table.attrs["extractor"]) == SOUND_AND_FACE
    for problem, expected in zip(table["problem"], PROBLEMS.values(), strict=True):
        assert problem.startswith(expected) if expected else not problem
    for prefix, present in (("acoustic_", [1, 1, 0, 1]), ("visual_", [1, 0, 1, 0])):
        assert np.isfinite(table.filter(like=prefix)).mean(axis=1).tolist() == present + [0] * 5


def test_a_row_does_not_depend_on_the_rest_of_the_job(folder):
    def extract(names, workers):
        return extract_features(names, SOUND_AND_FACE, root=folder, workers=workers, resume=False)

    alone = extract(["talk.mp4"], 1).iloc[0]
    for workers in (1, 4):
        among = extract(["mute.mp4", "talk.mp4", "no face.mp4", "talk.mp4"], workers)
        assert among.iloc[1].tolist() == among.iloc[3].tolist() == alone.tolist()


def test_start_and_end_choose_the_sound_and_the_pictures(folder):
    clips = pd.DataFrame({"path": "talk.mp4", "start": [None, 0.5, 0], "end": [0.5, None, 9]})
    table = extract_features(clips, SOUND_AND_FACE, root=folder)
    np.testing.assert_allclose(table["acoustic_pitch_p50"][:2], [24, 36], atol=0.1)
    closed, opened, _ = table["visual_mouth_opening_mean"]
    assert closed < 0.08 < 0.2 < opened
    motion = table["visual_mouth_opening_motion"]
    assert motion[2] > 4 * motion[:2].max()
    assert "before 9.00 s" in table["problem"][2]


def test_moving_the_face_matters_less_than_opening_its_mouth(tmp_path):
    def shape(**how):
        return visual_row(tmp_path, [face(**how)] * 4).filter(regex="_[xy]_mean").astype(float)

    plain = shape()
    moved = shape(size=0.7, roll=30, centre=(100, 140))
    assert (moved - plain).abs().max() < 0.05 < 0.15 < (shape(mouth=1) - plain).abs().max()


@pytest.mark.parametrize("frame_rate", [15, 30])
def test_head_motion_is_in_degrees_a_second_at_any_frame_rate(tmp_path, frame_rate):
    pictures = [face(roll=30 * number / frame_rate) for number in range(frame_rate)]
    row = visual_row(tmp_path, pictures, frame_rate)
    assert row["visual_head_roll_speed_mean"] == pytest.approx(30, rel=0.15)


def test_a_lost_face_is_found_again_and_its_jump_is_not_motion(tmp_path):
    row = visual_row(tmp_path, [face()] * 4 + [blank()] * 12 + [face(centre=(100, 120))] * 4)
    assert row["visual_face_share"] == pytest.approx(0.4)
    assert row["visual_head_speed_mean"] < 0.3
    assert row["problem"] == "a face was found in only 8 of 20 pictures"


def test_the_largest_of_two_faces_is_followed(tmp_path):
    row = visual_row(tmp_path, [np.hstack([face(size=0.8), face(mouth=1, size=1.2)])] * 3)
    assert row["visual_mouth_opening_mean"] > 0.2
    assert "several faces" in row["problem"]


def test_sequences_survive_parquet(folder, tmp_path):
    settings = replace(SOUND_AND_FACE, sequences=True)
    clips = pd.DataFrame({"path": ["talk.mp4", "corrupt.mp4"], "end": 1})
    extract_features(clips, settings, root=folder).to_parquet(tmp_path / "features.parquet")
    table = pd.read_parquet(tmp_path / "features.parquet")
    for prefix, frames in (("acoustic_", 100), ("visual_", 30)):
        lengths = table.filter(like=prefix).map(len)
        assert ([frames, 0] == lengths.to_numpy().T).all()
    assert (table["visual_mouth_opening"][0] > 0.15).tolist() == [False] * 15 + [True] * 15
    assert table.attrs["extractor"] == settings.to_dict()


@pytest.mark.parametrize("sequences", [False, True])
def test_no_rows_give_the_same_columns(folder, sequences):
    settings = replace(SOUND_AND_FACE, sequences=sequences)
    one = extract_features(folder / "talk.mp4", settings)
    assert extract_features([], settings).columns.equals(one.columns)


def test_paths_in_a_table_file_start_from_its_folder(folder):
    (folder / "clips.csv").write_text("path,start,end,speaker\ntalk.mp4,0.5,,007\n")
    row = extract_features(folder / "clips.csv", SOUND_ONLY).loc[0]
    assert (row["speaker"], row["problem"]) == ("007", "")
    assert row["acoustic_pitch_p50"] == pytest.approx(36, abs=0.1)


def test_input_columns_are_never_overwritten(folder):
    with pytest.raises(ValueError, match=r"\['problem'\]. Rename or drop"):
        extract_features(pd.DataFrame({"path": ["talk.mp4"], "problem": ["mine"]}), SOUND_ONLY)


def test_an_interrupted_job_resumes(tmp_path, decoded, monkeypatch, capsys):
    paths = [write_wav(tmp_path / f"{pitch}.wav", vowel(pitch)) for pitch in (100, 200, 300)]
    recording = clip_extractor.read_sound

    def interrupted(clip, notes):
        if len(decoded) == 2:
            raise KeyboardInterrupt
        return recording(clip, notes)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(clip_extractor, "read_sound", interrupted)
        extract_features(paths, SOUND_ONLY, workers=1)
    resumed = extract_features(paths, SOUND_ONLY, verbose=True)
    assert decoded == ["100.wav", "200.wav", "300.wav"]
    assert capsys.readouterr().err == ""  # no progress bar, since this is no terminal
    pd.testing.assert_frame_equal(resumed, extract_features(paths, SOUND_ONLY, resume=False))


def test_resuming_notices_changed_content_times_settings_and_damage(tmp_path, decoded):
    path = write_wav(tmp_path / "a.wav", vowel(110))
    extract_features(path, SOUND_ONLY)
    before = path.stat()
    os.utime(write_wav(path, vowel(220)), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert extract_features(path, SOUND_ONLY)["acoustic_pitch_p50"][0] == pytest.approx(36, abs=0.1)
    extract_features(pd.DataFrame({"path": [path], "end": 0.5}), SOUND_ONLY)
    extract_features(path, replace(SOUND_ONLY, sequences=True))
    for entry in (tmp_path / "cache" / "media").iterdir():
        entry.write_bytes(entry.read_bytes()[:50])
    assert extract_features(path, SOUND_ONLY)["problem"][0] == ""
    assert len(decoded) == 5


def test_a_changed_voice_is_stored_apart_from_the_original(tmp_path, decoded):
    path = write_wav(tmp_path / "a.wav", vowel(110))
    for voice, semitones in [(None, 24), (VoiceChange(pitch=2), 36), (None, 24)]:
        table = extract_features(path, SOUND_ONLY, voice=voice)
        assert table["acoustic_pitch_p50"][0] == pytest.approx(semitones, abs=0.2)
    assert len(decoded) == 2


def test_the_cache_is_private_even_if_it_was_not(folder, tmp_path, decoded):
    store = tmp_path / "cache" / "media"
    store.mkdir(parents=True)
    store.chmod(0o755)
    extract_features(folder / "talk.mp4", SOUND_ONLY)
    assert any(store.iterdir()) and store.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("fault", ["cannot be made", "full", "one changed byte"])
def test_a_faulty_cache_does_not_stop_a_job(folder, tmp_path, decoded, monkeypatch, fault):
    def no_space(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    expected = extract_features(folder / "talk.mp4", SOUND_ONLY, resume=fault == "one changed byte")
    if fault == "cannot be made":
        (tmp_path / "cache").touch()
    elif fault == "full":
        monkeypatch.setattr(np, "savez", no_space)
    else:
        (entry,) = (tmp_path / "cache" / "media").iterdir()
        content = bytearray(entry.read_bytes())
        content[300] ^= 0x40
        entry.write_bytes(content)
    pd.testing.assert_frame_equal(extract_features(folder / "talk.mp4", SOUND_ONLY), expected)
    assert len(decoded) == 2


@pytest.mark.parametrize(("resume", "megabytes"), [(False, "100"), (True, "0")])
def test_the_cache_can_be_switched_off(folder, tmp_path, decoded, monkeypatch, resume, megabytes):
    monkeypatch.setenv("KERAS_ZOO_CACHE_MB", megabytes)
    extract_features(folder / "talk.mp4", SOUND_ONLY, resume=resume)
    assert decoded and not (tmp_path / "cache").exists()


def test_a_full_cache_keeps_its_newest_rows(tmp_path, decoded, monkeypatch):
    old, new = (write_wav(tmp_path / f"{pitch}.wav", vowel(pitch)) for pitch in (100, 200))
    extract_features(old, SOUND_ONLY)
    (entry,) = (tmp_path / "cache" / "media").iterdir()
    os.utime(entry, (0, 0))
    monkeypatch.setenv("KERAS_ZOO_CACHE_MB", str(1.5 * entry.stat().st_size / 1e6))
    for path in (new, new, old):
        extract_features(path, SOUND_ONLY)
    assert decoded == ["100.wav", "200.wav", "100.wav"]


def test_opensmile_gives_what_its_own_interface_gives(folder):
    import opensmile

    settings, path = replace(SOUND_ONLY, acoustic="opensmile"), folder / "voz ñ:1.wav"
    table = extract_features([path] * 4, settings, workers=4, resume=False)
    expected = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02).process_file(str(path))
    for _, row in table[[f"acoustic_{name}" for name in expected]].iterrows():
        np.testing.assert_array_equal(row, expected.iloc[0])
    frames = extract_features(path, replace(settings, sequences=True)).filter(like="acoustic_")
    assert frames.shape == (1, 25)
    assert np.median(frames.filter(like="F0semitone").iloc[0, 0]) == pytest.approx(29.4, abs=0.2)
