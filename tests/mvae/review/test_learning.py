import threading

import numpy as np
import pytest
from scipy import sparse, special

from keras_mvae.review import head
from keras_mvae.review.calibration import Calibration, Evidence, Prior
from keras_mvae.review.head import Head, Penalties
from keras_mvae.review.learning import cut_off
from keras_mvae.review.refitting import Refitter

NONE = np.zeros(0), np.zeros(0)


@pytest.fixture
def features():
    rng = np.random.default_rng(0)
    words = sparse.random_array((80, 30), density=0.2, dtype=np.float32, format="csr", rng=rng)
    return {"dense": rng.normal(1, 1, (80, 6)).astype(np.float32), "sparse": words}


def test_the_head_is_weighted_ridge_regression_and_scores_marks_held_out(features):
    penalties, background = Penalties(), np.arange(40)
    rows, labels = np.arange(50, 62), np.arange(12) % 3 == 0
    solution = Head(features, background, penalties).fit(rows, labels)

    x = np.hstack([features["dense"], features["sparse"].toarray()]).astype(float)
    x -= x[background].mean(0)
    noise = penalties.background * (x[background] ** 2).sum()
    prior = np.eye(36) + x[background].T @ x[background] / noise
    variance = np.diag(x[background] @ np.linalg.solve(prior, x[background].T)).mean()
    weights = 1 / (variance * np.where(labels, penalties.match, penalties.other))

    def ridge(kept):
        own, weighted = x[rows[kept]], x[rows[kept]].T * weights[kept]
        return np.linalg.solve(prior + weighted @ own, weighted @ np.where(labels, 1, -0.5)[kept])

    scores, whole = solution.scores @ [1, -0.5], ridge(np.arange(12))
    assert np.vstack(list(solution.weights.values())) @ [1, -0.5] == pytest.approx(whole, abs=1e-4)
    assert scores[62:] == pytest.approx(x[62:] @ whole, abs=1e-4)
    held_out = [x[row] @ ridge(rows != row) for row in rows]
    assert scores[rows] == pytest.approx(held_out, abs=1e-4)
    assert scores[rows] != pytest.approx(x[rows] @ whole, abs=1e-2)


def test_a_fit_depends_on_its_latest_marks_alone(features, monkeypatch):
    used, new = (Head(features, np.arange(40), Penalties()) for _ in range(2))
    used.fit(np.arange(30, 60), np.arange(30) < 5)
    rows, labels = np.arange(45, 70), np.arange(25) % 2 == 0
    expected = new.fit(rows[-8:], labels[-8:]).scores
    monkeypatch.setattr(head, "_MOST_OF_A_KIND", 4)
    assert used.fit(rows, labels).scores == pytest.approx(expected, abs=1e-4)


def world(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=3_000)
    chances = special.expit(rng.uniform(1.5, 4) * (scores - rng.uniform(0.5, 2)))
    return scores, chances, rng.random(3_000) < chances


def calibrate(scores, truth, rows, picked=False):
    marks = scores[rows[truth[rows]]], scores[rows[~truth[rows]]]
    evidence = Evidence(scores, NONE[0], *((NONE, marks) if picked else (marks, NONE)))
    calibration = Calibration.fit(evidence, 0.1, Prior())
    unread = np.delete(scores, rows)
    return calibration, truth[rows].sum() + calibration.count_interval(unread, np.ones(len(unread)))


def test_the_interval_allows_for_marks_that_are_no_random_sample():
    held, naive, errors = [], [], []
    for scores, chances, truth in map(world, range(40)):
        rows = np.append(np.argsort(np.abs(chances - 0.5))[:180:2], np.argsort(scores)[1500::150])
        calibration, (low, high) = calibrate(scores, truth, np.unique(rows))
        held.append(low <= truth.sum() <= high and high < 4 * low)
        naive.append(abs(truth[rows].mean() - truth.mean()) < 0.08)
        errors.append(np.abs(calibration.probabilities(scores) - chances).mean())
    assert np.mean(held) >= 0.85
    assert np.mean(naive) < 0.3
    assert np.mean(errors) < 0.05


def test_matches_that_the_reader_hunted_for_do_not_inflate_the_count():
    scores, _, truth = world(1)
    hunted = np.flatnonzero(truth)[:40]
    low, high = calibrate(scores, truth, hunted, picked=True)[1]
    assert low <= truth.sum() <= high
    assert calibrate(scores, truth, hunted)[1][0] > truth.sum()


def test_marks_outweigh_examples_that_are_easier_than_the_matches():
    held = {0.75: 0, 1: 0}
    for scores, chances, truth in map(world, range(10)):
        order = np.argsort(-scores)
        rows = np.argsort(np.abs(chances - 0.5))[:20]
        marks = scores[rows[truth[rows]]], scores[rows[~truth[rows]]]
        evidence = Evidence(scores, scores[order[:10]], marks, NONE)
        for typical in held:
            calibration = Calibration.fit(evidence, 0.02, Prior(typical=typical))
            low, high = calibration.count_interval(scores, np.ones(len(scores)))
            held[typical] += low <= truth.sum() <= high
    assert held[0.75] >= 8 > held[1]


def test_thresholds_worked_by_hand():
    scores, chances, sizes = np.array([1.0, 3, 2, 0]), np.array([0.3, 0.9, 0.5, 0.1]), np.ones(4)
    # Accepting 1, 2 or 3 gives an F1 of 1.8 / 2.8, 2.8 / 3.8 or 3.4 / 4.8.
    assert cut_off(scores, chances, sizes, found=0, recall=None) == 1.5
    assert cut_off(scores, chances, sizes, found=0, recall=0.9) == 0.5
    assert cut_off(scores, chances, sizes, found=20, recall=0.9) > 3
    assert cut_off(scores, chances / 100, sizes, found=0, recall=None) > 3


def test_changes_during_a_background_run_share_one_more_run():
    entered, release, runs = threading.Event(), threading.Event(), []

    def compute():
        if runs:
            entered.set()
            assert release.wait(60)
        runs.append(None)
        return len(runs)

    refitter = Refitter(compute, background=True)
    refitter.outdate()
    assert entered.wait(60)
    refitter.outdate()
    refitter.outdate()
    assert (refitter.latest(), refitter.is_running) == (1, True)
    release.set()
    refitter.wait()
    assert (refitter.latest(), refitter.is_running) == (3, False)


def test_a_failed_background_run_is_not_taken_for_a_result(monkeypatch):
    divisor, failed = [1], threading.Event()
    monkeypatch.setattr(threading, "excepthook", lambda _: failed.set())
    refitter = Refitter(lambda: 6 / divisor[0], background=True)
    divisor[0] = 0
    refitter.outdate()
    assert failed.wait(60)
    with pytest.raises(ZeroDivisionError):
        refitter.latest()
    divisor[0] = 2
    refitter.wait()
    assert refitter.latest() == 3
