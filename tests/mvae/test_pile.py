import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_mvae.modalities.ngrams import word_counts
from keras_mvae.modalities.vocabulary import keywords
from keras_mvae.scoring import positive_unlabeled
from keras_mvae.scoring.detector import recall_threshold
from keras_mvae.scoring.mixture import estimate_mixture
from keras_zoo_core.words import Characters


def scores(share, gap, shift=0.0):
    rng = np.random.default_rng(0)
    is_interest = np.arange(4000) < share * 4000
    return rng.normal(gap + shift, 1, 400), rng.normal(size=4000) + gap * is_interest, is_interest


@pytest.mark.parametrize("has_keyword", [False, True])
@pytest.mark.parametrize("share", [0, 0.01, 0.3, 0.9, 1])
def test_share_and_threshold(share, has_keyword):
    examples, pile, _ = scores(share, gap=4)
    mixture = estimate_mixture(examples, pile, has_keyword)
    tolerance = 0.005 + 0.05 * share
    assert mixture.share == pytest.approx(share, abs=tolerance)
    assert (pile > mixture.best_f1_threshold(pile)).mean() == pytest.approx(share, abs=tolerance)


@pytest.mark.parametrize(("has_keyword", "shift"), [(False, 0.6), (True, 1.2)])
def test_examples_that_outscore_the_piles_own_do_not_hide_them(has_keyword, shift):
    examples, pile, is_interest = scores(0.5, gap=5, shift=shift)
    mixture = estimate_mixture(examples, pile, has_keyword)
    assert ((pile > mixture.best_f1_threshold(pile)) == is_interest).mean() > 0.98


def test_a_group_well_below_the_examples_is_not_taken_for_them():
    examples, pile, _ = scores(0.5, gap=5, shift=5)
    assert estimate_mixture(examples, pile, has_keyword=True).share < 0.01


def test_junk_in_a_pile_does_not_make_the_rest_a_match():
    examples, pile, _ = scores(0.8, gap=5, shift=1.3)  # the upper group is the others
    assert (pile > estimate_mixture(examples, pile, False).best_f1_threshold(pile)).mean() < 0.1
    assert estimate_mixture(examples, pile, has_keyword=True).share > 0.7


def test_a_third_of_quirky_examples_does_not_hide_a_full_pile():
    examples, pile, _ = scores(1, gap=0)
    examples[:130] += 4
    assert (pile > estimate_mixture(examples, pile, False).best_f1_threshold(pile)).mean() > 0.8


def test_a_keyword_is_told_from_a_function_word():
    texts = [f"the w{row} the storm the x{row} the y{row}" for row in range(40)]
    found = keywords(word_counts(Characters(texts)))
    assert found.tolist() == word_counts(Characters(["storm"])).indices.tolist()
    assert not keywords(word_counts(Characters(["!", "?"]))).size


@given(st.integers(0, 1000))
def test_held_out_scores_equal_refitting(seed):
    rng = np.random.default_rng(seed)
    rows, weights = rng.normal(size=(9, 4)), rng.uniform(0.05, 0.2, 9)
    targets = np.hstack([np.ones((3, 3)), rng.uniform(size=(3, 6))])
    inverse = positive_unlabeled._inverse(rows @ rows.T, weights, 0.1)
    own, pile = positive_unlabeled._without_each_example(inverse, targets)

    def refitted(gone, row):
        x, w = np.column_stack([rows, np.ones(9)]), weights.copy()
        w[gone] = 0
        return x[row] @ np.linalg.solve(x.T * w @ x + 0.1 * np.eye(5), x.T @ (w * targets[1]))

    assert own[1] == pytest.approx(refitted([1], 1))
    assert pile[1, 2] == pytest.approx(refitted([1, 5], 5))


def test_hand_worked_recall_threshold():
    # Of 19 scores, a new one falls below the second lowest 2 times in 20.
    assert recall_threshold(np.arange(1.0, 20), 0.9) == pytest.approx(2, abs=1e-5)
