import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from keras_sal.data.speakers import clear_gain, speaker_codes, speaker_folds
from keras_sal.networks.sal.closed_form import LinearMoments, SpeakerStatistics, noise_covariance


def test_effects_are_means_shrunk_by_lambda_over_n():
    features = np.array([[1, -4], [3, -2], [0.5, 9.0]])
    statistics = SpeakerStatistics.of(features, np.zeros((3, 1)), np.array([0, 0, 1]))
    np.testing.assert_allclose(statistics.effects(0, False), [[2, -3], [0.5, 9]])
    np.testing.assert_allclose(statistics.effects(1, False), [[1.5, -2.5], [0, 8]])


def test_adjusting_keeps_sentiment_out_of_the_effects():
    codes = np.repeat([0, 1], 500)
    labels = ((np.arange(1000) % 5 == 0) != codes).astype(float)[:, None]
    statistics = SpeakerStatistics.of(np.hstack([2 * labels, codes[:, None]]), labels, codes)
    np.testing.assert_allclose(statistics.effects(0, False), [[0.4, 0], [1.6, 1]])
    np.testing.assert_allclose(statistics.effects(0, True), [[0, -0.5], [0, 0.5]], atol=0.01)


def test_speakers_of_one_label_each_do_not_have_the_label_selected():
    codes = np.repeat(np.arange(4), 5)
    labels = (codes % 2).astype(float)[:, None]
    effects = SpeakerStatistics.of(3 * labels, labels, codes).effects(0, True)
    np.testing.assert_allclose(effects, 0, atol=1e-9)


@given(st.integers(0, 1000), st.integers(1, 29), st.booleans())
def test_weighted_batches_give_the_statistics_of_repeated_rows(seed, cut, adjust):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(30, 3)), rng.normal(size=(30, 2)), rng.permutation(30) % 4
    weights = rng.integers(1, 4, 30)
    streamed = SpeakerStatistics(4, 3, 2)
    for rows in slice(cut), slice(cut, None):
        streamed.update(*(part[rows] for part in data), weights[rows])
    whole = SpeakerStatistics.of(*(np.repeat(part, weights, 0) for part in data))
    np.testing.assert_allclose(streamed.effects(0.3, adjust), whole.effects(0.3, adjust), atol=1e-9)


def test_noise_covariances_by_hand():
    effects, counts = np.array([[1.0, 2], [-1, 0]]), np.array([1, 3])
    np.testing.assert_allclose(
        noise_covariance(effects, counts, "directions"), [[1, 0.5], [0.5, 1]]
    )
    np.testing.assert_allclose(
        noise_covariance(effects * [1, 3], counts, "dimensions"), np.diag([1, 9])
    )
    np.testing.assert_allclose(
        noise_covariance(effects * [1, 3], counts, "uniform"), np.diag([5, 5])
    )


def test_without_noise_the_head_is_ridge_regression():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 6)), rng.normal(size=(40, 2))
    expected = Ridge(alpha=0.5 * 40).fit(x, y).coef_.T
    np.testing.assert_allclose(LinearMoments(x, y).kernel(0, 0.5), expected)


@given(st.lists(st.integers(0, 8) | st.sampled_from(["a", "b"]), min_size=2), st.integers(0, 9))
def test_folds_share_no_speaker_and_hold_each_row_out_once(ids, seed):
    codes, speakers = speaker_codes([*ids, "x", "y"])
    assert speakers[codes].tolist() == [*map(str, ids), "x", "y"]
    folds = speaker_folds(codes, seed=seed)
    assert all(not set(codes[kept]) & set(codes[held_out]) for kept, held_out in folds)
    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(range(len(codes)))


def test_a_gain_from_one_speaker_is_not_clear():
    codes = np.repeat(np.arange(5), 10)
    assert clear_gain(np.full(50, 0.1), codes)
    assert not clear_gain(np.where(codes == 0, 1.0, -0.1), codes)
