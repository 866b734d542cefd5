import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.review.stopping import early_stops
from keras_mvae.documents.records import Records
from keras_mvae.review.marks import Marks, Ticket
from keras_mvae.review.stopping import decide, fewest_missed, smallest_p_value

PILE = "0123abcd"


def stopping(labels, unread, skipped=0, passed_over=0, recall=0.95):
    return decide(
        np.array(labels, bool),
        found=sum(labels),
        unread=unread,
        skipped=skipped,
        passed_over=passed_over,
        recall=recall,
        likeliest_first=True,
    )


@pytest.mark.parametrize(
    ("found", "recall", "missed"),
    [(0, 0.95, 1), (18, 0.95, 1), (19, 0.95, 2), (95, 0.95, 6), (7, 0.7, 4), (500, 1, 1)],
)
def test_the_fewest_misses_that_break_a_recall(found, recall, missed):
    assert fewest_missed(found, recall) == missed


def test_p_values_worked_by_hand():
    # Both missed matches lie among the last 10 of 40 texts.
    assert smallest_p_value(np.arange(33) < 3, 10, 2) == pytest.approx(10 / 40 * 9 / 39)
    # A late match does not undo the long stretch before it: at most one of 3 matches lies in it.
    late = np.arange(31) == 30
    expected = (math.comb(10, 3) + 31 * math.comb(10, 2)) / math.comb(41, 3)
    assert smallest_p_value(late, 10, 2) == pytest.approx(expected)


def test_looking_after_every_text_keeps_the_level_only_with_the_allowance():
    published, allowed = early_stops(matches=61, recall=0.8, runs=150)
    assert published > 0.1
    assert allowed <= 0.05


@given(st.integers(0, 150), st.integers(0, 300), st.integers(0, 400))
def test_more_to_read_is_the_first_count_that_allows_stopping(matches, others, unread):
    labels = [True] * matches + [False] * others
    more = stopping(labels, unread).more_to_read
    assert stopping(labels + [False] * more, unread - more).can_stop
    assert more == 0 or not stopping(labels + [False] * (more - 1), unread - more + 1).can_stop


def test_each_skipped_text_is_taken_for_a_missed_match():
    labels = [True] * 40 + [False] * 900
    assert stopping(labels, 100).can_stop
    assert stopping(labels, 100, skipped=1).can_stop
    assert not stopping(labels, 100, skipped=2).can_stop
    assert stopping(labels, 0, skipped=2).can_stop  # 40 of 42
    blocked = stopping(labels, 0, skipped=3)
    assert (blocked.can_stop, blocked.more_to_read) == (False, None)
    assert "skipped" in blocked.message
    assert stopping(labels, 100, passed_over=3).more_to_read == 2


@pytest.mark.parametrize("recall", [0, 95, float("nan")])
def test_a_recall_is_a_fraction(recall):
    with pytest.raises(ValueError, match="Write 95% as 0.95"):
        stopping([True], 5, recall=recall)


def no_marks(count):
    rows = np.arange(count)
    return Marks(Records(rows, rows, rows, np.ones(count), np.full(count, np.nan)))


@given(st.lists(st.sampled_from([True, False, None]), min_size=1, max_size=30), st.randoms())
def test_the_evidence_is_in_the_order_of_the_offers_however_it_is_marked(labels, random):
    rows = list(range(len(labels)))
    marks, restored = (no_marks(40) for _ in range(2))
    marks.offer(np.array(rows), "find_all", PILE)
    for row in random.sample(rows, len(rows)):
        marks.set(row, not labels[row])
        marks.set(row, labels[row])
    for row, label, ticket, _ in random.sample(marks.history(), len(rows)):
        restored.restore(row, label, Ticket.parse(ticket))
    for each in marks, restored:
        read, passed_over = each.search(PILE)
        assert (read.tolist(), passed_over) == ([x for x in labels if x is not None], 0)


@pytest.mark.parametrize(
    ("ticket", "counts"),
    [
        (f"find_all:{PILE}:1:0", True),
        (f"classify:{PILE}:1:0", False),
        ("find_all:ffffffff:1:0", False),
        ("1.2E+07", False),
        (None, False),
    ],
)
def test_only_the_likeliest_texts_of_this_pile_are_evidence(ticket, counts):
    marks = no_marks(5)
    marks.restore(3, False, Ticket.parse(ticket))
    assert len(marks.search(PILE)[0]) == counts


def test_offers_that_were_passed_over_count_until_they_are_made_up_for():
    marks = no_marks(20)
    marks.offer(np.arange(10), "find_all", PILE)
    marks.set(0, True)
    assert marks.search(PILE)[1] == 0  # the reader has not got any further
    marks.set(6, False)
    assert marks.search(PILE)[1] == 5
    marks.offer(np.arange(1, 6), "find_all", PILE)
    marks.set(1, False)
    marks.set(2, False)
    assert marks.search(PILE)[1] == 3
