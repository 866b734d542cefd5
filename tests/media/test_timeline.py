import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_zoo_core.media import ExtractorSettings, durations, extract_features, split_at_pauses
from keras_zoo_core.media.speech import segmentation
from tests.helpers import run_python
from tests.media.recordings import (
    RATE,
    placed,
    ringing,
    speak,
    tune,
    write_recording,
    write_tracks,
    write_wav,
)
from tests.media.test_speech import DOOR, TEXT_ONLY, THANKS

pytestmark = pytest.mark.media

MEASURES = ExtractorSettings(acoustic="builtin", visual=None, speech_model=None)


def voices():
    """One speaks at 1 s and at 9 s, across the seam of two windows, and the other at 5 s."""
    one = placed(13, (1, speak(THANKS)), (8.5, speak(THANKS)))
    return one, placed(13, (5, speak(DOOR, voice="Female2")))


def assert_holds_the_three_utterances(table):
    """A row keeps a margin of 0.25 s, and the model may take as much of a pause for speech."""
    lengths = np.array([len(speak(THANKS)), len(speak(DOOR, voice="Female2"))])[[0, 1, 0]] / RATE
    starts = np.array([1, 5, 8.5])
    margins = [starts - table["start"].astype(float), table["end"].astype(float) - starts - lengths]
    assert np.min(margins) > 0 and np.max(margins) < 0.5


@pytest.mark.parametrize(("level", "noise"), [(1, 0), (1, 0.01), (0.02, 0)])
def test_utterances_end_at_pauses(tmp_path, level, noise):
    sound = level * sum(voices()) + np.random.default_rng(0).normal(0, noise, 13 * RATE)
    table = split_at_pauses(write_wav(tmp_path / "a.wav", sound))
    assert_holds_the_three_utterances(table)
    assert set(table["speaker"]) == {""}


def test_music_and_ringing_are_no_utterances(tmp_path):
    table = split_at_pauses(
        write_wav(tmp_path / "a.wav", np.concatenate([ringing(6), tune(8), speak(THANKS)]))
    )
    assert table["start"].tolist() == [pytest.approx(13.75, abs=0.25)]


def test_speakers_a_quarter_of_a_second_apart_get_rows_of_their_own(tmp_path):
    turns = [speak(THANKS), speak(DOOR, voice="Female2")] * 2
    ends = np.cumsum([len(turn) / RATE + 0.25 for turn in turns])
    path = write_wav(tmp_path / "a.wav", np.hstack([np.pad(t, (0, RATE // 4)) for t in turns]))
    np.testing.assert_allclose(split_at_pauses(path)["end"], ends - 0.125, atol=0.125)


def test_a_change_of_speaker_needs_no_pause_but_a_brief_sound_is_none():
    # Speaker 1, who is briefly overlapped; then 2 at once; then 1 after a pause.
    classes = np.repeat([1, 4, 1, 2, 1, 2, 0, 1], [50, 20, 30, 40, 5, 40, 10, 30])
    assert np.flatnonzero(segmentation.speaker_changes(classes)).tolist() == [100, 190]


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        (lambda a, b: [np.array([a, b])], ["channel 1", "channel 2"]),
        (lambda a, b: [np.array([a + b / 5, b + np.roll(a, 800) / 5])], ["channel 1", "channel 2"]),
        (lambda a, b: [a, np.array([b, b])], ["track 1", "track 2"]),
        (lambda a, b: [np.array([a + 0.7 * b, 0.7 * a + b])], ["", ""]),
        (lambda a, b: [np.array([a + b, -a - b]), np.roll(a + b, 400), 0 * a], ["", ""]),
    ],
    ids=["a channel each", "crosstalk", "a track each", "stereo", "copies"],
)
def test_channels_with_different_voices_are_speakers(tmp_path, layout, expected):
    table = split_at_pauses(write_tracks(tmp_path / "a.mka", *layout(*voices())))
    assert table["speaker"].tolist() == [*expected, expected[0]]
    assert_holds_the_three_utterances(table)


def test_each_speaker_gets_their_own_words_when_they_talk_at_once(tmp_path):
    thanks, door = placed(4, (0, speak(THANKS))), placed(4, (1.2, speak(DOOR, voice="Male3")))
    clips = pd.DataFrame({"path": [write_tracks(tmp_path / "a.mka", thanks, door)], "speaker": 7})
    split_at_pauses(clips).to_csv(tmp_path / "timeline.csv", index=False)
    table = extract_features(tmp_path / "timeline.csv", TEXT_ONLY)
    assert table["speaker"].tolist() == ["7, track 1", "7, track 2"]
    first, second = table["text"]
    assert first == THANKS and "the door" in second and "help" not in second


def test_rows_keep_their_columns_and_times_and_none_is_lost(tmp_path, caplog):
    write_wav(tmp_path / "a.wav", sum(voices()))
    write_wav(tmp_path / "silent.wav", np.zeros(RATE))
    rows = [
        ("a.wav", None, "0:07.5", "Two of them", "ana"),
        ("absent.wav", None, None, "Kept", "bo"),
        ("a.wav", 7.5, None, "Only one", "cy"),
        ("silent.wav", None, None, None, "di"),
        ("a.wav", "soon", None, None, "ed"),
    ]
    clips = pd.DataFrame(rows, columns=["path", "start", "end", "text", "speaker"])
    table = split_at_pauses(clips, tmp_path)
    assert table["speaker"].tolist() == ["ana", "ana", "bo", "cy", "di", "ed"]
    assert table["text"].fillna("").tolist() == ["", "", "Kept", "Only one", "", ""]
    assert "`text` given for several utterances" in caplog.text
    assert_holds_the_three_utterances(table.iloc[[0, 1, 3]])
    problems = extract_features(table, MEASURES, root=tmp_path)["problem"].str[:12].tolist()
    assert problems == ["", "", "file not fou", "", "the sound is", "start must b"]
    np.testing.assert_allclose(durations(clips, tmp_path), [7.5, np.nan, 5.5, 1, np.nan])
    assert split_at_pauses([]).columns.tolist()[:3] == ["path", "start", "end"]


def test_a_recording_is_cut_once(tmp_path, monkeypatch):
    path = write_wav(tmp_path / "a.wav", speak(DOOR))
    table = split_at_pauses(path)
    monkeypatch.delattr(segmentation, "_classes")
    pd.testing.assert_frame_equal(split_at_pauses(path), table)


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(1, 1500)), min_size=1), st.booleans())
def test_utterances_are_in_order_and_at_most_fifteen_seconds(stretches, at_breaks):
    classes = np.repeat(*np.transpose(stretches))
    speech, changes = classes > 0, segmentation.speaker_changes(classes)
    spans = np.reshape(
        segmentation.utterance_frames(speech, changes, 1.0 * speech, at_breaks), (-1, 2)
    )
    assert (np.diff([0, *spans.ravel(), len(classes)]) >= 0).all()
    seconds = np.diff(spans) * segmentation.FRAME / RATE
    assert ((seconds >= 0.15) & (seconds <= 15)).all()


@pytest.mark.parametrize(("heard_at", "cut_at"), [([215], 200), ([210, 225], 200), ([260], 260)])
def test_a_change_of_speaker_moves_to_a_silence_close_by(heard_at, cut_at):
    power, changes = np.ones(400), np.isin(np.arange(400), heard_at)
    power[192:208] = 0
    spans = segmentation.utterance_frames(np.ones(400, bool), changes, power, at_breaks=True)
    assert spans == [(0, cut_at), (cut_at, 400)]


def test_a_long_recording_is_never_in_memory(tmp_path, monkeypatch):
    def loud_frames(window):
        frames = window[360:][: (len(window) - 360) // 270 * 270].reshape(-1, 270)
        return (np.abs(frames).max(axis=1) > 0.01).astype(int)

    monkeypatch.setattr(segmentation, "_classes", loud_frames)
    sound = np.tile(placed(12, (1, speak(DOOR))), 50)
    path = write_wav(tmp_path / "a.wav", sound)
    tracemalloc.start()
    table = split_at_pauses(path, resume=False)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < sound.nbytes / 10
    np.testing.assert_allclose(table["start"], 0.75 + 12 * np.arange(50), atol=0.02)


def test_a_file_whose_timestamps_start_again_stays_whole_and_says_why(tmp_path):
    path = write_recording(tmp_path / "a.ts", sound=sum(voices()))
    assert len(split_at_pauses(path)) == 3
    path.write_bytes(path.read_bytes() * 2)
    (problem,) = extract_features(split_at_pauses(path), MEASURES)["problem"]
    assert problem.startswith("the timestamps start again")


def test_the_model_runner_is_told_to_report_nothing_before_it_loads():
    code = """
import os
from keras_zoo_core.media.speech import segmentation
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
segmentation.import_extra = lambda _: print(os.environ.get("ORT_DISABLE_TELEMETRY")) or exit()
segmentation._session()
"""
    assert run_python(code).strip() == "1"
