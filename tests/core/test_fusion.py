import keras
import numpy as np
import pytest

from keras_zoo_core.layers.fusion import MergeFusion

INPUTS = [np.array([[6.0, 1.0]]), np.array([[2.0, 5.0]]), np.array([[1.0, -3.0]])]


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        ("concatenate", [6, 1, 2, 5, 1, -3]),
        ("add", [9, 3]),
        ("subtract", [3, -1]),
        ("multiply", [12, -15]),
        ("average", [3, 1]),
        ("maximum", [6, 5]),
        ("minimum", [1, -3]),
    ],
)
def test_hand_worked_values(operator, expected):
    np.testing.assert_allclose(MergeFusion(operator)(INPUTS), [expected])
    np.testing.assert_allclose(MergeFusion(operator)(INPUTS[:1]), INPUTS[0])
    assert MergeFusion(operator)([keras.Input((2,)) for _ in INPUTS]).shape == (None, len(expected))


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="`operator` must be one of.*Received: 'mean'"):
        MergeFusion("mean")
    with pytest.raises(ValueError, match="must be a list of tensors"):
        MergeFusion()(INPUTS[0])
    with pytest.raises(ValueError, match=r"matching shapes.*\(1, 1\).*same width"):
        MergeFusion("add")([INPUTS[0], np.ones((1, 1))])
