import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import silhouette_samples
from sklearn.utils.estimator_checks import check_estimator

from keras_mvae import DensityFeatures


def test_hand_worked_silhouette_of_a_new_row():
    model = DensityFeatures(2).fit([[0.0], [2.0], [10.0], [12.0]])
    # From 3, the mean distances are 2 to its own cluster and 8 to the other.
    np.testing.assert_allclose(model.transform([[3.0]]), [[0.75]])


@given(st.integers(0, 1000))
def test_training_rows_get_their_usual_silhouette(seed):
    rows = np.random.default_rng(seed).normal(size=(15, 3))
    model = DensityFeatures((2, 6)).fit(rows)
    expected = [silhouette_samples(rows, labels) for labels in model.labels_.T]
    np.testing.assert_allclose(model.transform(rows), np.transpose(expected), atol=1e-7)


def test_other_new_rows_play_no_part():
    rng = np.random.default_rng(0)
    model = DensityFeatures().fit(rng.normal(size=(50, 4)))
    new = rng.normal(size=(20, 4))
    alone = np.vstack([model.transform(row[None]) for row in new])
    np.testing.assert_allclose(model.transform(np.vstack([new, new + 50]))[:20], alone)


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
def test_identical_rows_give_zero():
    assert not DensityFeatures(3).fit_transform(np.ones((8, 2))).any()


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="more rows than.*9. Received: 5 sample.*fewer clusters"):
        DensityFeatures().fit(np.eye(5))
    with pytest.raises(ValueError, match="`n_clusters` must be positive"):
        DensityFeatures((2, 0)).fit(np.eye(5))


def test_scikit_learn_contract():
    check_estimator(DensityFeatures((2, 3)), on_skip=None)
