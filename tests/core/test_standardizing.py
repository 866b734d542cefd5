import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_zoo_core.standardizing import scaling_of, standardize


def test_hand_worked_scores():
    scaling = scaling_of(np.array([[1.0, 7, np.nan], [3, 7, np.nan], [np.nan, 7, np.nan]]))
    np.testing.assert_array_equal(scaling, [[2, 7, 0], [1, 0, 0]])
    rows = np.array([[4, 8, 1], [10, 7, 1], [-9999, 7, 1], [np.nan, np.inf, 1]])
    np.testing.assert_array_equal(
        standardize(rows, scaling), [[2, 0, 0], [5, 0, 0], *[[0] * 3] * 2]
    )


@given(st.sampled_from([-9999, 999, 1e30, -np.inf]), st.integers(1, 150), st.integers(0, 9))
def test_a_code_for_missing_changes_nothing_even_if_it_is_common(code, count, seed):
    rng = np.random.default_rng(seed)
    clean = np.stack([rng.normal(3, 2, 200), rng.integers(0, 2, 200), rng.integers(1, 6, 200)], 1)
    spoiled = np.vstack([clean, np.full((count, 3), code)])
    np.testing.assert_allclose(scaling_of(spoiled), scaling_of(clean), rtol=1e-5)
    assert not standardize(spoiled, scaling_of(spoiled))[200:].any()


@pytest.mark.parametrize(
    "rare",
    [np.ones(2), np.linspace(180, 220, 30), np.linspace(0.5, 1, 50)],
    ids=["flag", "pitch", "chance"],
)
def test_the_rare_values_of_a_sparse_column_are_not_outliers(rare):
    common = np.linspace(0, 1e-6, 950) if len(rare) == 50 else np.zeros(950)
    column = np.concatenate([rare, common])[:, None]
    assert standardize(column, scaling_of(column))[: len(rare)].min() > 2
