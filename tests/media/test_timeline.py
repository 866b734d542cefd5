import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_zoo_core.media import ExtractorSettings, durations, extract_features, split_at_pauses
from keras_zoo_core.media.timeline import find_utterances
from tests.media.recordings import RATE, vowel, write_recording, write_wav
from tests.media.test_speech import TEXT_ONLY, THANKS, speak

pytestmark = pytest.mark.media

SPOKEN = [(1, 3), (4, 5), (5.2, 6), (9, 10)]  # The pause at 5 s is too short to end an utterance.
UTTERANCES = [(0.75, 3.25), (3.75, 6.25), (8.75, 10.25)]


def talk(noise=0.0, levels=(1, 1, 1, 1)):
    sound = np.random.default_rng(0).normal(0, noise, 12 * RATE).astype(np.float32)
    for (start, end), level in zip(SPOKEN, levels, strict=True):
        sound[round(start * RATE) : round(end * RATE)] += level * vowel(seconds=end - start)
    return sound


def times(table):
    return table[["start", "end"]].to_numpy(float)


@pytest.mark.parametrize(
    "sound",
    [
        talk(),
        talk(noise=0.02),
        talk(noise=0.0002, levels=(1, 1, 1, 0.02)),
        talk() + 0.2 * np.sin(2 * np.pi * 50 * np.arange(12 * RATE) / RATE),
    ],
    ids=["clean", "noisy", "loud and then quiet", "mains hum"],
)
def test_utterances_end_at_pauses(tmp_path, sound):
    table = split_at_pauses(write_wav(tmp_path / "a.wav", sound))
    np.testing.assert_allclose(times(table), UTTERANCES, atol=0.06)


def test_rows_keep_their_columns_and_times_and_none_is_lost(tmp_path):
    write_wav(tmp_path / "a.wav", talk())
    write_wav(tmp_path / "silent.wav", np.zeros(RATE))
    rows = [
        ("a.wav", None, "0:07", "Two of them", "ana"),
        ("absent.wav", None, None, "Kept", "bo"),
        ("a.wav", 8, None, "Only one", "cy"),
        ("silent.wav", None, None, None, "di"),
        ("a.wav", "soon", None, None, "ed"),
    ]
    clips = pd.DataFrame(rows, columns=["path", "start", "end", "text", "speaker"])
    table = split_at_pauses(clips, tmp_path)
    assert table["speaker"].tolist() == ["ana", "ana", "bo", "cy", "di", "ed"]
    assert table["text"].fillna("").tolist() == ["", "", "Kept", "Only one", "", ""]
    np.testing.assert_allclose(times(table.iloc[[0, 1, 3]]), UTTERANCES, atol=0.06)
    settings = ExtractorSettings(acoustic="builtin", visual=None, speech_model=None)
    problems = extract_features(table, settings, root=tmp_path)["problem"].str[:12].tolist()
    assert problems == ["", "", "file not fou", "", "the sound is", "start must b"]
    np.testing.assert_allclose(durations(clips, tmp_path), [7, np.nan, 4, 1, np.nan])


def test_each_utterance_gets_its_own_words(tmp_path):
    sound = np.concatenate([speak(THANKS), np.zeros(RATE, np.float32), speak("Close the door.")])
    utterances = split_at_pauses(write_recording(tmp_path / "a.mp4", sound=sound))
    first, second = extract_features(utterances, TEXT_ONLY)["text"]
    assert first.startswith(THANKS[:-1]) and "door" not in first and "the door" in second


@given(st.lists(st.tuples(st.sampled_from([0, 1e-8, 1e-5, 0.1]), st.integers(1, 2500)), max_size=8))
def test_utterances_are_in_order_and_at_most_fifteen_seconds(stretches):
    power = np.repeat([level for level, _ in stretches], np.array([n for _, n in stretches], int))
    spans = np.reshape(find_utterances(power), (-1, 2))
    assert (np.diff([0, *spans.ravel(), len(power)]) >= 0).all()
    assert ((np.diff(spans) >= 15) & (np.diff(spans) <= 1500)).all()


def test_a_long_recording_is_never_in_memory(tmp_path):
    sound = np.tile(talk(noise=0.001), 50)
    path = write_wav(tmp_path / "a.wav", sound)
    tracemalloc.start()
    table = split_at_pauses(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(table) == 150 and peak < sound.nbytes / 10


def test_a_file_whose_timestamps_start_again_stays_whole_and_says_why(tmp_path):
    path = write_recording(tmp_path / "a.ts", sound=talk())
    assert len(split_at_pauses(path)) == 3
    path.write_bytes(path.read_bytes() * 2)
    settings = ExtractorSettings(acoustic="builtin", visual=None, speech_model=None)
    (problem,) = extract_features(split_at_pauses(path), settings)["problem"]
    assert problem.startswith("the timestamps start again")
