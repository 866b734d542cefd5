import re

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from keras_zoo_cli.mvae import wording


@pytest.mark.parametrize(
    ("interval", "shares", "counts"),
    [
        ((0.0342, 0.1181), "3% to 12%", "300 to 1,200"),
        ((0.0, 0.0062), "0% to 0.7%", "0 to 70"),
        ((0.0112, 0.0131), "1.12% to 1.31%", "112 to 131"),
        ((0.07, 0.29), "7% to 29%", "700 to 2,900"),
        ((0.023, 0.7), "2% to 70%", "200 to 7,000"),
        ((0.31, 1.0), "31% to 100%", "3,000 to 10,000"),
        ((0.2, 0.2), "20.0%", "2,000"),
        ((0.0, 0.0), "0%", "0"),
    ],
)
def test_an_interval_gets_only_the_digits_that_it_supports(interval, shares, counts):
    assert wording.share_range(interval) == shares
    assert wording.count_range(interval, 10_000) == counts


def test_a_share_is_as_coarse_as_its_interval_but_never_rounds_to_nothing():
    assert wording.share(0.0663, (0.03, 0.12)) == "7%"
    assert wording.share(0.0663, (0.06, 0.075)) == "6.6%"
    assert wording.share(0.003, (0.0, 0.2)) == "under 1%"


def test_a_share_that_is_known_is_one_figure():
    assert wording.share_range((1 / 6, 1 / 6)) == "16.7%"


def test_an_estimate_of_recall_is_rounded_outwards():
    assert "probably found 91% to 100% of" in wording.recall_estimate((0.919, 0.991))


def test_an_excerpt_ends_between_words_where_the_script_has_spaces():
    assert wording.excerpt("word " * 9, 22) == "word word word word…"
    assert wording.excerpt("字" * 40, 30) == "字" * 30 + "…"


@given(st.floats(0, 1), st.floats(0, 1))
def test_rounding_never_narrows_an_interval(a, b):
    assume(a != b)
    low, high = sorted((a, b))
    ends = [float(end) / 100 for end in re.findall(r"[\d.]+", wording.share_range((low, high)))]
    assert ends[0] <= low + 1e-7 and high - 1e-7 <= ends[-1] <= 1
