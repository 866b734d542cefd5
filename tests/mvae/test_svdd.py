import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import OneClassSVM
from sklearn.utils.estimator_checks import check_estimator

from keras_mvae import SVDD

ROWS = np.random.default_rng(0).normal(1.0, 1.0, (40, 3))


def solved(kernel):
    model = SVDD(kernel, nu=0.2, gamma=0.3, coef0=0.5, tol=1e-9).fit(ROWS)
    alpha = np.zeros(len(ROWS))
    alpha[model.support_] = model.dual_coef_
    gram = pairwise_kernels(ROWS, metric=kernel, filter_params=True, gamma=0.3, coef0=0.5)
    return model, alpha, gram


def test_hand_worked_sphere():
    model = SVDD("linear", nu=0.01).fit([[1.0, 0.0], [5.0, 0.0], [3.0, 1.0]])
    # The centre is (3, 0) and the radius 2.
    scores = model.decision_function([[3.0, 0.0], [3.0, 3.0]])
    np.testing.assert_allclose(scores, [4, -5], atol=1e-4)
    assert model.predict([[3.0, 0.0], [3.0, 3.0], [5.0, 0.0]]).tolist() == [1, -1, 1]


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_matches_a_general_optimiser(kernel):
    _, alpha, gram = solved(kernel)

    def objective(a):
        return a @ gram @ a - a @ gram.diagonal()

    general = minimize(
        objective,
        np.full(40, 1 / 40),
        jac=lambda a: 2 * gram @ a - gram.diagonal(),
        bounds=[(0, 1 / 8)] * 40,
        constraints={"type": "eq", "fun": lambda a: a.sum() - 1},
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    assert objective(alpha) == pytest.approx(general.fun, rel=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
def test_optimality_conditions(kernel):
    model, alpha, gram = solved(kernel)
    distances = gram.diagonal() - 2 * gram @ alpha + alpha @ gram @ alpha
    assert alpha.sum() == pytest.approx(1) and alpha.min() >= 0 and alpha.max() <= 1 / 8
    assert distances[alpha < 1 / 8].max() <= distances[alpha > 0].min() + 1e-6
    np.testing.assert_allclose(model.score_samples(ROWS), -distances, atol=1e-9)


def test_equals_one_class_svm_with_rbf_only():
    new = np.random.default_rng(1).normal(1.0, 1.5, (300, 3))
    theirs = OneClassSVM(nu=0.2, tol=1e-9).fit(ROWS).decision_function(new) * 2 / 8
    np.testing.assert_allclose(SVDD(nu=0.2).fit(ROWS).decision_function(new), theirs, atol=1e-4)
    linear = OneClassSVM(kernel="linear", nu=0.2).fit(ROWS).predict(new)
    assert (SVDD("linear", nu=0.2).fit(ROWS).predict(new) == linear).mean() < 0.8


@given(st.floats(0.01, 1), st.integers(2, 60), st.sampled_from(["linear", "rbf", "poly"]))
def test_at_most_a_share_nu_is_outside(nu, count, kernel):
    rows = np.random.default_rng(count).normal(size=(count, 2)).round(1)
    assert (SVDD(kernel, nu=nu).fit(rows).predict(rows) < 0).sum() <= nu * count + 1e-9


def test_large_sets_are_sampled():
    rows = np.random.default_rng(0).normal(size=(2000, 2))
    model = SVDD(nu=0.1, max_samples=300).fit(rows)
    np.testing.assert_array_equal(rows[model.support_], model.support_vectors_)
    assert len(model.support_) < 60
    assert (model.predict(rows) < 0).mean() == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize("bad", [{"nu": 0}, {"gamma": -1}, {"gamma": "x"}, {"kernel": "cosine"}])
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=f"`{next(iter(bad))}` must.*Received"):
        SVDD(**bad).fit(ROWS)


def test_scikit_learn_contract():
    check_estimator(SVDD(), on_skip=None)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
def test_a_path_equals_separate_fits(kernel):
    model, new, nus = SVDD(kernel, max_samples=30), ROWS[:7] + 0.5, (0.05, 0.3, 0.9)
    expected = [SVDD(kernel, nu=nu, max_samples=30).fit(ROWS).decision_function(new) for nu in nus]
    np.testing.assert_allclose(model.decision_path(ROWS, new, nus), expected, atol=1e-9)
    assert model.nu == 0.05 and not hasattr(model, "support_")
