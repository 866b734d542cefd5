"""From held-out scores to probabilities, counts and thresholds, without a network."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from scipy.stats import binom, norm
from sklearn.linear_model import LogisticRegression

from keras_mvae.decision.calibration import _FLOORS, Calibration, Evidence, Labelled
from keras_mvae.decision.quirks import shared_quirks, without_words
from keras_mvae.decision.thresholds import expected_loss, pile_threshold, recall_threshold
from tests.mvae.corpus import others, texts

NO_EXAMPLES = np.zeros(0)


def fewest_of(runs):
    """A 90% interval holds less often than this in only one of a hundred such tests."""
    return binom.ppf(0.01, runs, 0.9)


def scores(share, gap, examples=200, seed=0):
    rng, is_match = np.random.default_rng(seed), np.arange(2000) < share * 2000
    pile = rng.normal(size=2000) + gap * is_match
    return [(x - pile.mean()) / pile.std() for x in (pile, rng.normal(gap, 1, examples))]


def decided(pile, examples):
    calibration = Calibration.fit(Evidence(pile, examples))
    threshold = pile_threshold(pile, calibration.probabilities(pile), None)
    return calibration.count_interval(pile, np.ones(len(pile))) / len(pile), pile > threshold


@pytest.mark.parametrize("share", [0.01, 0.3, 0.7])
def test_share_and_threshold(share):
    (low, high), accepted = decided(*scores(share, gap=5))
    assert 0 < low < share <= high < share + _FLOORS.max()
    assert accepted.mean() == pytest.approx(share, rel=0.1)


def test_many_examples_do_not_weaken_what_the_pile_shows():
    pile, examples = scores(0.8, gap=5, examples=2_000)
    forty = np.quantile(examples, (np.arange(40) + 0.5) / 40)
    few, many = (
        Calibration.fit(Evidence(pile, some)).probabilities(pile).mean()
        for some in (forty, examples)
    )
    assert many == pytest.approx(few, abs=0.03)


def test_the_interval_holds_the_share_nine_times_in_ten():
    intervals = [decided(*scores(0.1, 3, 40, seed))[0] for seed in range(100)]
    assert sum(low <= 0.1 <= high for low, high in intervals) >= fewest_of(100)
    assert sum(low <= 0.2 <= high for low, high in intervals) < 50


def test_a_pile_without_matches_may_have_none():
    (low, high), accepted = decided(*scores(0, gap=5))
    # No score can rule out a floor of matches that the model does not see.
    assert low == 0 and high < _FLOORS.max() and accepted.sum() <= 2


@pytest.mark.parametrize(("share", "gap", "count"), [(1, 5, 200), (0.1, 0.2, 20), (0.1, 5, 0)])
def test_what_cannot_be_told_gets_a_wide_interval(share, gap, count):
    low, high = decided(*scores(share, gap, count))[0]
    assert high - low > 0.5


@given(*[st.lists(st.floats(-30, 30, width=32), min_size=n, max_size=30) for n in (10, 0)])
def test_any_scores_give_an_interval(pile, examples):
    low, high = decided(np.array(pile), np.array(examples))[0]
    assert 0 <= low <= high <= 1


def world(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=3_000)
    chances = special.expit(rng.uniform(1.5, 4) * (scores - rng.uniform(0.5, 2)))
    return scores, chances, rng.random(3_000) < chances


def calibrate(scores, truth, rows, picked=False, examples=NO_EXAMPLES):
    marks = Labelled(scores[rows[truth[rows]]], scores[rows[~truth[rows]]])
    evidence = Evidence(scores, examples, **{"picked" if picked else "offered": marks})
    calibration = Calibration.fit(evidence)
    unread = np.delete(scores, rows)
    return calibration, truth[rows].sum() + calibration.count_interval(unread, np.ones(len(unread)))


def test_the_interval_allows_for_marks_that_are_no_random_sample():
    held, naive, errors = [], [], []
    for scores, chances, truth in map(world, range(40)):
        rows = np.append(np.argsort(np.abs(chances - 0.5))[:180:2], np.argsort(scores)[1500::150])
        calibration, (low, high) = calibrate(scores, truth, np.unique(rows))
        held.append(low <= truth.sum() <= high and high < 4 * low)
        naive.append(abs(truth[rows].mean() - truth.mean()) < 0.08)
        fitted = LogisticRegression().fit(scores[rows, None], truth[rows])
        guesses = calibration.probabilities(scores), fitted.predict_proba(scores[:, None])[:, 1]
        errors.append([np.abs(guess - chances).mean() for guess in guesses])
    assert sum(held) >= fewest_of(40)
    assert np.mean(naive) < 0.3
    ours, of_logistic_regression = np.mean(errors, axis=0)
    assert ours < of_logistic_regression


def test_matches_that_the_reader_hunted_for_do_not_inflate_the_count():
    scores, _, truth = world(1)
    hunted = np.flatnonzero(truth)[:40]
    low, high = calibrate(scores, truth, hunted, picked=True)[1]
    assert low <= truth.sum() <= high
    assert calibrate(scores, truth, hunted)[1][0] > truth.sum()


def test_marks_outweigh_examples_that_are_easier_than_the_matches():
    held = {0: 0, 60: 0}
    for scores, chances, truth in map(world, range(20)):
        for marks in held:
            rows = np.argsort(np.abs(chances - 0.5))[:marks]
            low, high = calibrate(scores, truth, rows, examples=np.sort(scores)[-40:])[1]
            held[marks] += low <= truth.sum() <= high
    assert held[60] >= fewest_of(20) > held[0]


def test_the_interval_holds_from_the_first_mark():
    truth, held = np.arange(2000) < 120, np.zeros(3)
    for seed in range(30):
        pile, examples = scores(0.06, gap=2, examples=40, seed=seed)
        for step, marks in enumerate([1, 5, 25]):
            offered = np.argsort(-pile)[40 : 40 + marks]
            low, high = calibrate(pile, truth, offered, examples=examples)[1]
            held[step] += low <= 120 <= high
    assert held.min() >= fewest_of(30)


def test_thresholds_worked_by_hand():
    scores, chances = np.array([1.0, 3, 2, 0]), np.array([0.3, 0.9, 0.5, 0.1])
    # Accepting 1, 2 or 3 gives an F1 of 1.8 / 2.8, 2.8 / 3.8 or 3.4 / 4.8.
    assert pile_threshold(scores, chances, recall=None) == 1.5
    assert pile_threshold(scores, chances, recall=0.9) == 0.5
    assert pile_threshold(scores, chances, recall=0.9, found=20) > 3
    # The best F1 is 2.8 / 3.8, so a text is accepted from a chance of 7 / 19.
    assert expected_loss(chances, 0) * 19 == pytest.approx([0.3 * 12, 0.1 * 7, 0.5 * 7, 0.1 * 12])
    assert pile_threshold(scores, chances / 100, recall=None) > 3


def test_hand_worked_recall_threshold():
    # Of 19 scores, a new one falls below the second lowest 2 times in 20.
    assert recall_threshold(np.arange(1.0, 20), 0.9) == pytest.approx(2, abs=1e-5)


@pytest.mark.parametrize("count", [5, 40])
def test_recall_holds_on_average_even_with_few_examples(count):
    rng = np.random.default_rng(0)
    thresholds = np.array([recall_threshold(rng.normal(size=count), 0.9) for _ in range(400)])
    assert norm.sf(thresholds).mean() == pytest.approx(0.9, abs=0.02)


def test_what_all_examples_share_is_named():
    examples, pile = texts(0, 20), others(50)
    assert shared_quirks(examples, pile) == ""
    tracked = [f"{text} track{'ing' * (row % 2)}" for row, text in enumerate(examples)]
    assert shared_quirks(tracked, pile).startswith('Every example contains "track". If')
    assert "is in capitals" in shared_quirks([text.upper() for text in examples], pile)
    assert shared_quirks(tracked, [f"{text} track" for text in pile]) == ""
    half = [text + " track" * (row % 2) for row, text in enumerate(pile)]
    caveat = shared_quirks(tracked, half, accepted=0.04)
    assert 'About 50% of the pile contains "track", but only 4% is accepted' in caveat
    assert "narrower" not in shared_quirks(tracked, half, accepted=0.45)
    assert "track" not in without_words(caveat)
