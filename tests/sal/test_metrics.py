import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn import metrics

from keras_sal.analysis import cluster_ratio, permutation_test, speaker_dependence
from keras_sal.metrics import classification_metrics, intensity_metrics, speaker_intervals


@given(st.integers(0, 1000))
def test_classification_matches_scikit_learn_on_unbalanced_classes(seed):
    rng = np.random.default_rng(seed)
    y, classes = np.repeat(["a", "b", "c"], [30, 8, 2]), np.array(["a", "b", "c"])
    probabilities = rng.multinomial(7, [1 / 3] * 3, 40) / 7
    predicted = classes[probabilities.argmax(1)]
    assert classification_metrics(y[:, None], probabilities, classes) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, predicted),
            "f1": metrics.f1_score(y, predicted, average="weighted"),
            "auroc": metrics.roc_auc_score(y, probabilities, multi_class="ovr"),
            "brier": metrics.brier_score_loss(y, probabilities, scale_by_half=True),
        }
    )


def test_both_rules_for_zeros_by_hand_in_either_shape():
    truth, predicted = np.array([-2, 0, 0, 1, 3.0]), np.array([0.4, -0.2, 0.6, 1.2, 4])
    expected = {
        "acc2_without_zeros": 2 / 3,
        "f1_without_zeros": 2 / 3 * 0.8,
        "n_without_zeros": 3,
        "acc2_with_zeros": 3 / 5,
        "f1_with_zeros": 4 / 5 * 0.75,
        "n_with_zeros": 5,
        "acc5": 3 / 5,
        "acc7": 3 / 5,
        "mae": 4.4 / 5,
        "correlation": np.corrcoef(truth, predicted)[0, 1],
    }
    assert intensity_metrics(truth, predicted) == pytest.approx(expected)
    assert intensity_metrics(truth, predicted[:, None]) == pytest.approx(expected)
    extremes = intensity_metrics([3, -2, 1], [2.2, -2.8, 2])
    assert (extremes["acc5"], extremes["acc7"]) == (2 / 3, 0)


def test_intervals_widen_when_a_speakers_rows_are_alike():
    correct = np.repeat([0, 1] * 5, 40)

    def width(groups):
        found = speaker_intervals(lambda rows: {"a": correct[rows].mean()}, groups, 300).loc["a"]
        assert found.value == 0.5
        return found.high - found.low

    assert width(np.arange(400)) == pytest.approx(2 * 1.96 * 0.5 / 20, abs=0.02)
    assert width(np.arange(400) // 40) > 0.45
    assert np.isnan(width(np.zeros(400)))


def test_dependence_by_hand():
    groups = np.repeat(["a", "b"], 10)
    chi_square, p_value, strength = speaker_dependence(groups == "a", groups)
    assert (chi_square, strength) == pytest.approx((20, 1)) and p_value < 1e-5
    assert speaker_dependence([0, 1] * 10, groups) == (0, 1, 0)


def test_permutations_swap_whole_speakers():
    before, after = np.zeros(60), np.ones(60)
    assert permutation_test(before, after, np.arange(60) % 3) == pytest.approx(1 / 8, abs=0.01)
    assert permutation_test(before, after, np.arange(60), 999) == 0.001
    assert permutation_test(after, after, np.arange(60), 99) == 1


@given(st.integers(0, 1000))
def test_cluster_ratio_equals_that_of_all_pairs(seed):
    rng = np.random.default_rng(seed)
    clusters = rng.permutation([0, 0, 0, 0, 1, 1, 2])
    points = rng.normal(size=(7, 3)) + clusters[:, None]
    squares, same = pdist(points) ** 2, pdist(clusters[:, None]) == 0
    expected = np.sqrt(squares[~same].mean() / squares[same].mean())
    assert cluster_ratio(points, clusters) == pytest.approx(expected)
