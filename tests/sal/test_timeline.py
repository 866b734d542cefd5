import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex, to_rgb

from keras_sal.moods import label_colours
from keras_sal.timeline import clock_time, plot_speakers, plot_timeline, speaker_summary

CALLS = pd.DataFrame(
    [
        ("b.wav", "caller", 20, 22, 0.0, 0.2, 0.8),
        ("b.wav", "caller", 0, 6, 0.5, 0.5, 0.0),
        ("b.wav", "agent", 5, 9, 0.1, 0.9, 0.0),
        ("b.wav", "caller", 10, 12, 1.0, 0.0, 0.0),
        ("b.wav", "caller", 30, 90, np.nan, np.nan, np.nan),
        ("music.wav", "", "", "", np.nan, np.nan, np.nan),
        ("a.wav", None, 0, 4, 0.0, 0.0, 1.0),
        ("a.wav", None, 3, 7, 1.0, 0.0, 0.0),
    ],
    columns=["path", "speaker", "start", "end", "Angry", "neutral", "happy"],
    index=[7] * 8,
)
CHANCES = CALLS[["Angry", "neutral", "happy"]]


def test_each_speaker_of_each_call_by_hand():
    expected = [
        ("b.wav", "caller", 3, 10, (-0.5 * 6 - 2 + 0.8 * 2) / 10, -1, 10, 0.8, "happy"),
        ("b.wav", "agent", 1, 4, -0.1, -0.1, 5, -0.1, "neutral"),
        ("music.wav", "", 0, 0, *[np.nan] * 5),
        ("a.wav", "everyone", 2, 7, 0, -1, 3, -1, "Angry"),
    ]
    found = speaker_summary(CALLS, CHANCES)
    for row, own in zip(found.itertuples(index=False), expected, strict=True):
        assert tuple(row) == pytest.approx(own, nan_ok=True)
    by_intensity = speaker_summary(CALLS, (CALLS.happy - CALLS.Angry).to_numpy())
    pd.testing.assert_frame_equal(by_intensity, found.drop(columns="ended"))
    assert speaker_summary(CALLS[5:6], CHANCES[5:6]).utterances.tolist() == [0]


def test_labels_of_unknown_meaning_get_no_sentiment():
    with pytest.warns(UserWarning, match="leaves out the labels 3, 5, 8"):
        found = speaker_summary(CALLS, CHANCES.set_axis([3, 5, 8], axis=1))
    assert found.filter(regex="sentiment|_at").isna().all(axis=None)
    assert (found.ended[0], found.talk_seconds[0]) == (8, 10)


def test_colours_follow_meaning_and_not_order():
    labels = ["angry", "happy", "neutral", "sad"]
    angry, happy, neutral, sad = np.array([to_rgb(one) for one in label_colours(labels)])
    assert [angry.argmax(), happy.argmax(), sad.argmax()] == [0, 1, 2] and np.ptp(neutral) < 0.1
    assert label_colours(["SAD", "a", "b"])[0] == to_hex(sad)


def test_each_speaker_has_a_line_in_the_order_of_time():
    caller, agent = plot_speakers(CALLS[:5], CHANCES[:5]).axes
    assert (caller.get_title("left"), agent.get_title("left")) == ("caller", "agent")
    np.testing.assert_allclose(caller.lines[0].get_xydata(), [[3, -0.5], [11, -1], [21, 0.8]])
    bands = [to_hex(colour) for colour in caller.collections[0].get_facecolors()]
    assert bands == label_colours(["angry", "angry", "happy"])
    with pytest.raises(ValueError, match="one recording"):
        plot_speakers(CALLS, CHANCES)


def test_the_timeline_stacks_each_utterances_probabilities():
    chances = pd.DataFrame({"negative": [0.9, 0.2], "positive": [0.1, 0.8]})
    positive = plot_timeline([0, 5], [3, 65], chances).axes[0].collections[1]
    corners = [path.get_extents().extents.tolist() for path in positive.get_paths()]
    np.testing.assert_allclose(corners, [[0, 0.9, 3, 1], [5, 0.2, 65, 1]])
    assert [clock_time(65), clock_time(3725)] == ["1:05", "1:02:05"]
