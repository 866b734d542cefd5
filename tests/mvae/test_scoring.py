"""The arithmetic between features and scores, without a network."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import roc_auc_score

from keras_mvae.constants import CONSTANTS
from keras_mvae.scoring import learner
from keras_mvae.scoring.familiarity import GaussianProcess
from keras_mvae.scoring.learner import Learner

SAMPLE = 40


def features(seed=0):
    rng = np.random.default_rng(seed)
    words = sparse.random_array((80, 30), density=0.2, dtype=np.float32, format="csr", rng=rng)
    return {"dense": rng.normal(1, 1, (80, 6)).astype(np.float32), "sparse": words}


@given(st.integers(0, 1000), st.booleans())
def test_the_learner_is_weighted_ridge_regression_and_scores_its_rows_held_out(seed, damped):
    blocks, rows, labels = features(seed), np.arange(50, 62), np.arange(12) % 3 == 0
    weights = np.linspace(0.5, 2, 12)
    fit = Learner(blocks, SAMPLE).fit(rows, labels, weights, damped)

    x = np.hstack([blocks["dense"], blocks["sparse"].toarray()]).astype(float)
    x -= x[:SAMPLE].mean(0)
    x /= np.sqrt((x[:SAMPLE] ** 2).sum(1).mean())
    prior = np.eye(37)
    if damped:  # The sample's rows, along their four leading axes, are labelled 0.
        _, lengths, axes = np.linalg.svd(x[:SAMPLE])
        prior[:-1, :-1] += axes[:4].T * lengths[:4] ** 2 @ axes[:4] / CONSTANTS["ridge/pile"]
    design = np.column_stack([x, np.full(80, CONSTANTS["ridge/intercept"] ** 0.5)])[rows]
    precisions = weights / np.where(labels, CONSTANTS["ridge/match"], CONSTANTS["ridge/other"])

    def direction(kept):
        weighted = design[kept].T * precisions[kept]
        targets = np.where(labels, 1, -1)[kept]
        return np.linalg.solve(prior + weighted @ design[kept], weighted @ targets)[:-1]

    whole = x @ direction(np.arange(12))
    slope, offset = np.polyfit(whole[40:], fit.scores[40:], 1)
    assert slope > 0 and fit.scores[40:] == pytest.approx(slope * whole[40:] + offset, abs=1e-3)
    held_out = np.array([x[row] @ direction(rows != row) for row in rows])
    assert fit.held_out[rows] == pytest.approx(slope * held_out + offset, abs=1e-3)
    assert fit.held_out[rows] != pytest.approx(fit.scores[rows], abs=1e-2)
    linear = sum(block @ fit.weights[name] for name, block in blocks.items()) + fit.intercept
    assert linear + np.pad(fit.corrections, (0, 40)) == pytest.approx(fit.scores, abs=1e-3)


def test_a_row_of_the_sample_scores_as_if_it_were_not_in_the_mean():
    rows = {"x": np.random.default_rng(0).normal(size=(70, 2_000)).astype(np.float32)}
    labelled = np.arange(60, 70), np.ones(10, bool), np.ones(10)
    inside, outside = (Learner(rows, sampled).fit(*labelled) for sampled in (40, 39))
    assert inside.scores[39] == pytest.approx(outside.scores[39], abs=0.2)
    assert inside.corrections[39] > 1


def test_a_fit_depends_on_its_own_first_and_last_labels_alone(monkeypatch):
    used, new = (Learner(features(), SAMPLE) for _ in range(2))
    used.fit(np.arange(30, 60), np.arange(30) < 5, np.ones(30))
    rows, labels, ends = np.arange(45, 69), np.arange(24) % 2 == 0, np.r_[0:4, 20:24]
    expected = new.fit(rows[ends], labels[ends], np.ones(8)).held_out
    monkeypatch.setattr(learner, "_FIRST_AND_LAST", 2)
    assert used.fit(rows, labels, np.ones(24)).held_out == pytest.approx(expected, abs=1e-4)


def two_sorts(of_the_sort, matching):
    """A pile of 1,200 rows, then 40 examples. Matches differ less from their sort than sorts do."""
    rows, place = np.random.default_rng(0).normal(size=(1_240, 100)), np.arange(1_240)
    is_match = (place < matching) | (place >= 1_200)
    rows[:, 0] += 10 * (is_match | (place < of_the_sort))
    rows[:, 1] += 3 * is_match
    return Learner({"x": rows.astype(np.float32)}, 1_200), is_match, place[1_200:]


def test_damping_tells_matches_from_the_other_texts_of_their_sort():
    learner, is_match, examples = two_sorts(of_the_sort=200, matching=40)
    assert learner.gains_by_damping(examples)
    plain, damped = (
        roc_auc_score(
            is_match[:200],
            learner.fit(examples, is_match[examples], np.ones(40), on).held_out[:200],
        )
        for on in (False, True)
    )
    assert damped > 0.9 > 0.8 > plain


@pytest.mark.parametrize("matching", [40, 600])
def test_the_axis_of_matches_that_fill_their_sort_is_not_damped(matching):
    learner, _, examples = two_sorts(of_the_sort=matching, matching=matching)
    assert not learner.gains_by_damping(examples)


def test_the_gaussian_process_leaves_each_example_out():
    rows = np.random.default_rng(0).normal(size=(60, 8))
    whole = GaussianProcess(rows)
    without = [GaussianProcess(np.delete(rows, row, 0))(rows[[row]])[0] for row in range(10)]
    np.testing.assert_allclose(whole.held_out[:10], without, rtol=0.05)
    assert (whole(rows)[:10] > 0.93 * np.array(without)).all()
