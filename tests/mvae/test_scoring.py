"""The arithmetic between features and a verdict, without a network."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from keras_mvae.scoring.decision import decide, recall_threshold
from keras_mvae.scoring.familiarity import Closeness
from keras_mvae.scoring.quirks import shared_quirks
from keras_mvae.scoring.ridge import held_out_ridge
from keras_mvae.scoring.screening import score_promising
from keras_mvae.scoring.share import estimate_mixture
from tests.mvae.corpus import others, texts


def scores(share, gap, examples=200, seed=0):
    rng, is_match = np.random.default_rng(seed), np.arange(2000) < share * 2000
    return rng.normal(gap, 1, examples), rng.normal(size=2000) + gap * is_match


@pytest.mark.parametrize("share", [0.01, 0.3, 0.7])
def test_share_and_threshold(share):
    examples, pile = scores(share, gap=5)
    decision = decide(examples, pile, None)
    assert decision.interval[0] < share < decision.interval[1] < 3 * decision.interval[0]
    assert (pile > decision.threshold).mean() == pytest.approx(share, rel=0.1)
    assert decision.trust == "clear"


def test_the_interval_holds_the_share_nine_times_in_ten():
    intervals = [estimate_mixture(*scores(0.1, 3, 40, seed)).interval for seed in range(30)]
    assert np.mean([low < 0.1 < high for low, high in intervals]) >= 0.8
    assert np.median([high / low for low, high in intervals]) < 2.5


def test_a_pile_without_matches_may_have_none():
    examples, pile = scores(0, gap=5)
    decision = decide(examples, pile, None)
    assert decision.interval[0] == 0 < decision.interval[1] < 0.005
    assert (pile > decision.threshold).sum() <= 2
    assert "no new match" in decision.verdict


@pytest.mark.parametrize(("share", "gap", "count"), [(1, 5, 200), (0.1, 0.2, 20), (0.1, 5, 2)])
def test_what_cannot_be_told_is_not_announced(share, gap, count):
    examples, pile = scores(share, gap, count)
    decision = decide(examples, pile, None)
    assert (decision.trust, decision.interval) == ("cannot tell", (0, 1))
    assert (pile > decision.threshold).mean() <= 0.5


def test_overlapping_scores_are_not_called_clear():
    assert decide(*scores(0.3, gap=1.5), None).trust == "uncertain"


@given(*[st.lists(st.floats(-9, 9, width=32), min_size=n, max_size=30) for n in (3, 10)])
def test_any_scores_give_a_decision(examples, pile):
    decision = decide(np.array(examples), np.array(pile), None)
    assert 0 <= decision.interval[0] <= decision.share <= decision.interval[1] <= 1
    assert np.isfinite(decision.threshold)


def test_hand_worked_recall_threshold():
    # Of 19 scores, a new one falls below the second lowest 2 times in 20.
    assert recall_threshold(np.arange(1.0, 20), 0.9) == pytest.approx(2, abs=1e-5)


@pytest.mark.parametrize("count", [5, 40])
def test_recall_holds_on_average_even_with_few_examples(count):
    rng = np.random.default_rng(0)
    thresholds = np.array([recall_threshold(rng.normal(size=count), 0.9) for _ in range(400)])
    assert norm.sf(thresholds).mean() == pytest.approx(0.9, abs=0.02)


@given(st.integers(0, 1000))
def test_held_out_scores_equal_refitting(seed):
    rng, pile = np.random.default_rng(seed), 60
    rows, noise = rng.normal(size=(66, 40)) / 4 + 1, np.repeat([60.0, 1.0], [pile, 6])
    targets = np.arange(66) >= pile

    def refitted(gone):
        kept = np.arange(66) != gone
        x = rows - rows[kept & ~targets].mean(0)
        weighted = x[kept].T / noise[kept]
        return x[gone] @ np.linalg.solve(weighted @ x[kept] + np.eye(40), weighted @ targets[kept])

    solution = held_out_ridge(rows @ rows.T, targets, noise, pile)
    assert solution.held_out[63] == pytest.approx(refitted(63))
    assert solution.held_out[5] == pytest.approx(refitted(5), rel=0.03, abs=0.005)
    assert rows[:pile].mean(0) @ rows.T @ solution.coefficients == pytest.approx(
        -solution.intercept
    )


def test_closeness_leaves_each_example_out():
    rows = np.random.default_rng(0).normal(size=(60, 8))
    whole = Closeness(rows)
    without = [Closeness(np.delete(rows, row, 0))(rows[[row]])[0] for row in range(10)]
    np.testing.assert_allclose(whole.held_out[:10], without, rtol=0.05)
    assert (whole(rows)[:10] > 0.93 * np.array(without)).all()


def test_screening_reads_until_matches_run_out():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=10_000) + 6 * (np.arange(10_000) < 200)
    read = []

    def screened(guesses):
        read.clear()
        return score_promising(guesses, lambda rows: read.extend(rows) or truth[rows], 3, np.inf)

    assert (screened(truth + rng.normal(size=10_000))[:200] > 3).mean() > 0.99
    assert len(read) < 2000
    assert (screened(rng.normal(size=10_000))[:200] > 3).mean() > 0.99
    assert len(read) == 10_000


def test_what_all_examples_share_is_named():
    examples, pile = texts(0, 20), others(50)
    assert shared_quirks(examples, pile) == ""
    tracked = [f"{text} track{'ing' * (row % 2)}" for row, text in enumerate(examples)]
    assert shared_quirks(tracked, pile).startswith('Every example contains "track". If')
    assert "is in capitals" in shared_quirks([text.upper() for text in examples], pile)
    assert shared_quirks(tracked, [f"{text} track" for text in pile]) == ""
    half = [text + " track" * (row % 2) for row, text in enumerate(pile)]
    assert 'About 50% of the pile contains "track"' in shared_quirks(tracked, half, True)
