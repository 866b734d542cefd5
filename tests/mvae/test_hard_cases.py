"""Real inputs that a release got wrong. A pile's `label` column is the truth."""

import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from keras_mvae import OneClassTextClassifier, Review


@pytest.fixture(scope="module")
def read(real_data):
    return lambda name: pd.read_csv(real_data / "hard_cases" / "finder" / f"{name}.csv")


def find(examples, pile, preset="default", recall=None, **more):
    model = OneClassTextClassifier(preset, recall=recall)
    return model.fit(examples["text"], unlabeled=pile["text"], **more)


def accepted_of(model, pile, label=1):
    return (model.pile_scores_[pile["label"] == label] > 0).mean()


@pytest.fixture(scope="module")
def bank(read):
    return find(read("bank_ex"), read("bank_pile"))


def test_near_copies_among_short_examples_change_nothing(read, bank):
    pile = read("bank_pile")
    assert accepted_of(bank, pile) > 0.75
    assert accepted_of(find(read("bank_ex_twins"), pile), pile) >= 0.95 * accepted_of(bank, pile)
    assert bank.pile_share_interval_[0] < pile["label"].mean() < bank.pile_share_interval_[1]


def test_near_copies_among_long_examples_change_nothing(read):
    pile = read("nudging_pile").head(1000)
    plain, twins = (find(read(name), pile, "fast") for name in ("nudging_ex", "nudging_ex_twins"))
    assert accepted_of(twins, pile) >= 0.95 * accepted_of(plain, pile) > 0.5


def test_near_copies_of_a_match_are_among_the_matches_that_a_high_recall_catches(read):
    """Their reference numbers dilute a short text, which puts them just under the best-F1 line."""
    pile = read("bank_pile_dups")
    model = find(read("bank_ex"), pile, recall=0.95)
    assert (model.pile_scores_[-10:] > 0).all() and accepted_of(model, pile, label=0) < 0.1


def test_examples_that_do_not_stand_out_give_no_verdict(read):
    pile = read("off_pile")
    model = find(read("off_ex20"), pile)
    assert model.trust_ == "cannot tell"
    assert model.pile_share_interval_[0] <= pile["label"].mean() <= model.pile_share_interval_[1]


def test_a_pile_without_matches_may_have_none(read):
    model = find(read("bank_ex"), read("bank_pile_none"))
    assert model.pile_share_interval_[0] == 0
    assert "no new match" in model.verdict_


def test_rows_labelled_0_teach_what_is_no_match(read, bank):
    marked, pile = read("bank_marked"), read("bank_pile")
    wrong = marked.query("label == 0")["text"]
    model = find(marked.query("label == 1"), pile, counter_examples=wrong)
    assert (model.predict(wrong) < 0).all()
    assert accepted_of(model, pile) > 0.75
    before, after = (average_precision_score(pile["label"], m.pile_scores_) for m in (bank, model))
    assert after > before


def test_a_word_that_gathered_the_examples_is_named(read, bank):
    model = find(read("bank_ex_track"), read("bank_pile"), recall=0.95)
    assert 'very example contains "track"' in model.verdict_
    assert "track" not in bank.verdict_


@pytest.mark.parametrize(
    ("name", "records"), [("companions", 46), ("conference", 42), ("duplicates", 40)]
)
def test_each_record_is_offered_once(real_data, name, records):
    folder = real_data / "hard_cases" / "review"
    review = Review(folder / "examples.csv", folder / f"{name}.csv", "find_all", "fast")
    assert len(review.next(100)) == review.counts.records == records
