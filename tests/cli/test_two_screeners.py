from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from keras_zoo_cli import examples
from keras_zoo_cli.mvae.marks import ScreeningSettings
from keras_zoo_cli.mvae.pile_marks import Agreement
from keras_zoo_cli.mvae.screening import Screening
from keras_zoo_cli.mvae.search import read_search
from keras_zoo_cli.mvae.sheets import sheet_to_read
from tests.cli.conftest import finder_options, give, pile_marks

REVIEW = "review bugs.csv pile.csv"
ANA = {0: "yes", 1: "yes", 2: "no", 3: "no", 4: "no", 5: "yes", 6: "yes"}
BEN = {0: "yes", 1: "no", 2: "no", 3: "no", 4: "no", 5: "skip"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, short_training):
    monkeypatch.chdir(tmp_path)
    bugs, pile = examples.app_reviews()
    bugs[:12].to_csv("bugs.csv", index=False)
    pile[:120].to_csv("pile.csv", index=False)


def answers(marks):
    return {row: mark.mark for row, mark in marks.decisions.items()}


def screening(words=""):
    options = finder_options(
        *f"find bugs.csv pile.csv --preset fast --to-read a.csv {words}".split()
    )
    return Screening(read_search(options), options)


def test_each_sees_their_own_marks_and_together_they_see_the_conflicts():
    give(pile_marks(f"{REVIEW} --reviewer Ana"), ANA)
    ben = screening("--reviewer ben")
    assert ben.review.counts.screened == 0 and not ben.decisions and not ben.votes
    assert set(ANA) <= set(ben.next(120))
    give(ben, BEN)
    assert answers(ben) == BEN and answers(pile_marks(f"{REVIEW} --reviewer ana")) == ANA

    both = screening()
    assert both.conflicts == [1] == both.next(1).tolist() and np.isnan(both.review.labels[1])
    assert answers(both) == {row: answer for row, answer in ANA.items() if row != 1}
    with both.changing() as save:
        save(1, "no", "Agreed by phone")
    assert not both.conflicts and both.review.labels[1] == 0
    # 4 of 5 agree, where chance gives 0.4 * 0.2 + 0.6 * 0.8 = 0.56. Settling changes nothing.
    assert both.agreements() == [Agreement("ana", "ben", 5, 4, pytest.approx(0.24 / 0.44))]
    assert answers(pile_marks(f"{REVIEW} --reviewer ana")) == ANA
    with both.changing() as save:
        save(1, None)
    assert both.conflicts == [1]


def test_marks_without_a_name_settle_nothing():
    give(pile_marks(REVIEW), ANA)
    give(pile_marks(f"{REVIEW} --reviewer ben"), BEN)
    assert pile_marks(REVIEW).conflicts == [1]


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=30))
def test_kappa_is_that_of_scikit_learn(pairs):
    kappa = Agreement.of("a", "b", np.array(pairs)).kappa
    if len(np.unique(pairs)) == 1:
        assert kappa is None
    else:
        assert kappa == pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True)))


def test_two_machines_merge_and_a_sheet_settles_the_conflicts(keras_mvae):
    give(pile_marks(f"{REVIEW} --reviewer ana"), ANA)
    ben = pile_marks(f"{REVIEW} --reviewer ben --marks ben.jsonl")
    give(ben, BEN, note="Only a wish")
    settings = ScreeningSettings("0.3.0", "fast", None, 7, "find_all")
    with ben.adding() as added:
        added.append(settings)
    words = "conflicts bugs.csv pile.csv --marked ben.jsonl -o conflicts.csv"
    printed = keras_mvae(*words.split()).out
    assert "ana and ben agree on 4 of the 5 records" in printed and "kappa is 0.55" in printed
    assert "pile.csv, line 3" in printed and "ana: yes\n  ben: no (Only a wish)" in printed

    lines = Path("bugs.marks.jsonl").read_bytes()
    pile_marks(f"{REVIEW} --marked ben.jsonl")
    assert Path("bugs.marks.jsonl").read_bytes() == lines
    give(ben, {0: "no", 2: None})
    merged = pile_marks(f"{REVIEW} --marked ben.jsonl --reviewer ben")
    assert answers(merged) == answers(ben) and merged.file.settings == [settings]

    sheet = pd.read_csv("conflicts.csv")
    assert sheet[["mark_of_ana", "mark_of_ben"]].to_numpy().tolist() == [["yes", "no"]]
    sheet.assign(mark="y").to_csv("conflicts.csv", index=False)
    both = pile_marks(f"{REVIEW} --marked conflicts.csv")
    assert both.conflicts == [0] and both.answer(1) == "yes"


def test_files_without_names_merge_only_where_they_agree_or_are_given_a_name():
    give(pile_marks(REVIEW), ANA)
    give(pile_marks(f"{REVIEW} --marks other.jsonl"), BEN)
    with pytest.raises(ValueError, match="disagree on 1 text"):
        pile_marks(f"{REVIEW} --marked other.jsonl")
    pile_marks(f"{REVIEW} --marked other.jsonl --reviewer ben")
    assert pile_marks(REVIEW).conflicts == [1]


def test_a_sheet_remembers_whose_it_is():
    give(pile_marks(f"{REVIEW} --reviewer ana"), ANA)
    sheet = sheet_to_read(pile_marks(f"{REVIEW} --reviewer 'Bén O/K'"), [1], [""])
    assert "ana" not in "".join(sheet)
    sheet.assign(mark="n").to_csv("a.csv")
    with pytest.raises(ValueError, match="is for bén o/k, not ana"):
        pile_marks(f"{REVIEW} --marked a.csv --reviewer ana")
    both = pile_marks(f"{REVIEW} --marked a.csv")
    assert both.conflicts == [1] and both.reviewers == ["ana", "bén o/k"]


def test_shared_work_is_read_once_and_nobody_stops_for_the_other():
    pile = pd.read_csv("pile.csv", dtype=str)
    pile = pd.concat([pile, pile[:20].assign(text=pile.text.str.upper())], ignore_index=True)
    pile.to_csv("pile.csv", index=False)
    ana = screening("--goal find_all --recall 0.8 --reviewer ana --part 1/2")
    pile[::-1].to_csv("reversed.csv", index=False)
    elsewhere = pile_marks("review bugs.csv reversed.csv --part 2/2")
    assert (ana.is_in_part != elsewhere.is_in_part[::-1]).all()

    def read_all(reader):
        rows = reader.next(len(pile))
        with reader.changing() as save:
            for row in rows:
                save(row, "yes" if pile.kind[row] == "bug report" else "no")
        return pile.id[rows].tolist()

    first, both = read_all(ana), screening("--recall 0.8")
    assert ana.stopping().can_stop and "In part 1 of 2" in ana.stopping().message
    assert not both.stopping().can_stop and "In part 2 of 2" in both.stopping().message
    ben = screening("--reviewer ben --part 2/2")
    assert ben.review.counts.screened == len(first) and not ben.decisions
    assert sorted(first + read_all(ben)) == sorted(pile.id[:120]) and 40 < len(first) < 80
    both.refresh()
    assert both.stopping().can_stop
