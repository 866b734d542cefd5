import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_mvae.documents.near_copies import near_copy_groups
from keras_mvae.documents.training_set import Question, TrainingSet
from tests.mvae.corpus import others, texts

ORIGINALS = [f"{text.capitalize()}." for text in texts(0, 20)]
PILE = [f"{text.capitalize()}." for text in others(40)]
DISGUISES = {
    "retweet": "RT @someone: {} https://example.org/a1".format,
    "reference": "{} Ref. 40721".format,
    "footer": "{} Sent from my phone, so please excuse any typing errors.".format,
    "bare": lambda text: text.lower().rstrip("."),
}


def training_set(interest, pile=None, wrong=None):
    return TrainingSet.read(Question(interest, wrong), pile, {}, 0)


@pytest.mark.parametrize("pile", [None, PILE])
@pytest.mark.parametrize("disguise", DISGUISES)
def test_only_the_originals_are_learned(disguise, pile):
    twins = list(map(DISGUISES[disguise], ORIGINALS))
    assert sorted(training_set(twins + ORIGINALS, pile).examples.texts) == sorted(ORIGINALS)


def test_the_twin_that_is_laid_out_like_the_pile_is_learned():
    twins, pile = (list(map(DISGUISES["bare"], rows)) for rows in (ORIGINALS, PILE))
    assert sorted(training_set(ORIGINALS + twins, pile).examples.texts) == sorted(twins)


def test_only_duplicates_of_known_texts_are_known():
    known = [ORIGINALS[0], PILE[0]]
    pile = [*map(str.upper, known), *map(DISGUISES["retweet"], known), *PILE[1:]]
    records = training_set(ORIGINALS, pile, PILE[:1]).records
    np.testing.assert_array_equal(records.known[records.of_rows[:4]], [1, 0, np.nan, np.nan])


def test_a_shared_template_makes_no_copies():
    form = "Dear customer service team, I am writing to you about {}. Kind regards and many thanks"
    assert len(set(near_copy_groups(list(map(form.format, texts(0, 50)))))) == 50


def test_chinese_copies():
    rows = [
        "送餐很快，菜也很好吃，下次还会再点",
        "今天的米饭太硬了，而且少送了一份",
        "送餐很快 菜也很好吃 下次还会再点！！",
    ]
    assert near_copy_groups(rows).tolist() == [0, 1, 0]


@given(st.lists(st.text("ab .1", max_size=14), min_size=1, max_size=12), st.randoms())
def test_groups_do_not_depend_on_the_order(rows, random):
    order = np.array(random.sample(range(len(rows)), len(rows)))
    groups, shuffled = near_copy_groups(rows)[order], near_copy_groups([rows[i] for i in order])
    assert ((groups[:, None] == groups) == (shuffled[:, None] == shuffled)).all()
