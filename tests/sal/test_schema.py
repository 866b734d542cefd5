import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_sal.data.schema import Schema, five_windows, is_present

FRAMES = pd.DataFrame(
    {
        "acoustic_pitch": [np.arange(10.0), np.array([]), [4.0]],
        "acoustic_rate": [7.0, np.nan, 8.0],
        "visual_points": [np.ones((3, 2)), [[0, 2], [4, 2]], None],
    }
)


def test_frames_and_numbers_are_pooled_side_by_side():
    schema = Schema.of(FRAMES)
    acoustic = schema.read(FRAMES, five_windows)["acoustic"]
    np.testing.assert_array_equal(acoustic[0].T, [[0.5, 2.5, 4.5, 6.5, 8.5], [7] * 5])
    np.testing.assert_array_equal(acoustic[2], [[4, 8]] * 5)
    visual = schema.read(FRAMES)["visual"]
    np.testing.assert_array_equal(visual[1], [[2, 2], [2, 0]])
    assert is_present(acoustic).tolist() == [True, False, True]
    assert is_present(visual).tolist() == [True, True, False]


def test_frames_must_be_finite_and_as_in_training():
    schema = Schema.of(FRAMES)
    with pytest.raises(ValueError, match="'acoustic_pitch' must hold frame sequences 1 wide"):
        schema.read(FRAMES.assign(acoustic_pitch=1.0))
    with pytest.raises(ValueError, match="'visual_points' must be finite.* row 1"):
        schema.read(FRAMES.assign(visual_points=[None, [[0, np.nan]], None]))


@given(st.lists(st.integers(-99, 99), min_size=1, max_size=40))
def test_five_windows_keep_the_order_and_range_of_any_number_of_frames(values):
    windows = five_windows(np.sort(values)[:, None])[:, 0]
    assert len(windows) == 5 and (np.diff(windows) >= 0).all()
    assert min(values) <= windows[0] and windows[-1] <= max(values)
