"""Marks belong to one question, also those of version 0.2.0."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from keras_zoo_cli.mvae.sheets import sheet_to_read
from tests.cli.conftest import give, pile_marks

BUGS = ["The app crashes when I open the map", "Sync stopped working", "It lost all my entries"]
PRAISE = ["I love the map", "Sync works like a charm", "It saves me an hour a day"]
FIND = "find wanted.csv pile.csv"


def want(texts):
    pd.DataFrame({"text": texts}).to_csv("wanted.csv", index=False)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("written_by_0.2.0"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    want(BUGS)


@pytest.mark.parametrize(
    ("texts", "options"),
    [
        ([*PRAISE * 3, *BUGS[::-1]], ""),
        ([f"{text.upper()}!" for text in BUGS], ""),
        (["The app crashes when I open a map", "Sync stoped working", "It lost my entries"], ""),
        (BUGS[1:], ""),
        (BUGS, "--describe bugs --describe-not wishes"),
    ],
)
def test_examples_that_were_added_to_or_lightly_edited_go_on(texts, options):
    give(pile_marks(FIND), {0: "yes"})
    want(texts)
    assert pile_marks(f"{FIND} {options}").answer(0) == "yes"


@pytest.mark.parametrize("texts", [PRAISE, [BUGS[0], *PRAISE]])
def test_other_examples_are_refused_with_two_ways_out(texts):
    give(pile_marks(FIND), {0: "yes"})
    before = Path("wanted.marks.jsonl").read_bytes()
    want(texts)
    with pytest.raises(ValueError, match=r"another question: texts like.*--marks.*--same-question"):
        pile_marks(FIND)
    assert Path("wanted.marks.jsonl").read_bytes() == before
    assert not pile_marks("review wanted.csv pile.csv --marks new.jsonl").decisions
    pile_marks(f"{FIND} --same-question")
    want([*texts, "One more"])
    assert pile_marks(FIND).answer(0) == "yes"


def test_descriptions_that_begin_alike_are_two_questions():
    start = "review pile.csv --describe 'Randomised trials of supervised exercise in adults with"
    give(pile_marks(f"{start} type 1 diabetes'"), {0: "yes"})
    assert pile_marks(f"{start} Type 1 diabetes.' --describe-not children").answer(0) == "yes"
    with pytest.raises(ValueError, match=r"another question.*type 1"):
        pile_marks(f"{start} type 2 diabetes'")


def test_a_sheet_knows_its_question_and_a_question_without_marks_binds_nothing():
    marks = pile_marks(f"{FIND} --to-read a.csv")
    give(marks, {})  # which records the question, as --to-read does
    sheet_to_read(marks, [0, 1], ["", ""]).assign(mark="y").to_csv("a.csv")
    want(PRAISE)
    give(pile_marks("review wanted.csv pile.csv"), {})
    with pytest.raises(ValueError, match=r"marks in a\.csv answer another question"):
        pile_marks(f"{FIND} --marked a.csv")
    want([*BUGS, "It freezes"])
    assert len(pile_marks(f"{FIND} --marked a.csv").decisions) == 2


def test_two_open_searches_cannot_mix_their_marks():
    first = pile_marks("review wanted.csv pile.csv")
    second = pile_marks("review late.csv pile.csv --marks wanted.marks.jsonl")
    give(first, {0: "yes"})
    with pytest.raises(ValueError, match="another question"):
        give(second, {1: "yes"})
    assert len(pile_marks(FIND).decisions) == 1


def test_the_marks_and_sheets_of_0_2_0_go_on_and_then_keep_to_their_question(keras_mvae):
    old = Path("late.marks.jsonl").read_text()
    sheets = pd.concat(map(pd.read_csv, ["sheets/taken_in.csv", "sheets/waiting.csv"]))
    words = "--marked sheets/taken_in.csv --marked sheets/waiting.csv -o ranked.csv --preset fast"
    assert "Guarantee: " in keras_mvae("find", "late.csv", "pile.csv", *words.split()).err
    marked = pd.read_csv("ranked.csv").dropna(subset="your_mark")
    assert sorted(marked.text) == sorted(sheets.text) and set(marked.your_mark) == {"no"}
    history = pile_marks("find late.csv pile.csv").file.history
    assert [mark.ticket for mark in history] == sheets.review_id.str[17:].tolist()
    assert Path("late.marks.jsonl").read_text().startswith(old)
    with pytest.raises(ValueError, match="another question"):
        pile_marks(f"{FIND} --marks late.marks.jsonl")


def test_a_sheet_of_0_2_0_can_still_be_corrected():
    sheet = pd.read_csv("sheets/taken_in.csv")
    sheet.assign(mark=list("ynnn")).to_csv("sheets/taken_in.csv", index=False)
    marks = pile_marks("find late.csv pile.csv --marked sheets/taken_in.csv")
    assert [marks.answer(line - 2) for line in sheet.pile_row] == ["yes", "no", "no", "no"]


def test_the_guesses_in_a_ranked_table_of_0_2_0_never_become_marks():
    table = pd.read_csv("ranked.csv")
    typed = table.index[table.your_mark.isna() & (table.probability == 0)][0]
    assert table.your_mark.count() == 8  # of which four were the user's
    table.loc[typed, "your_mark"] = "no"
    table.to_csv("ranked.csv", index=False)
    with pytest.raises(ValueError, match="1 mark saved nowhere else"):
        pile_marks("find late.csv pile.csv -o ranked.csv")
    history = pile_marks("find late.csv pile.csv --marked ranked.csv").file.history
    assert [mark.text for mark in history[4:]] == [table.text[typed]]


def test_a_correction_in_the_ranked_table_keeps_its_place_in_the_reading_order():
    table, first = pd.read_csv("ranked.csv"), pile_marks("find late.csv pile.csv").file.history[0]
    table.loc[table.text == first.text, "your_mark"] = "yes"
    table.to_csv("ranked.csv", index=False)
    marks = pile_marks("find late.csv pile.csv --marked ranked.csv")
    told = marks.lessons[marks.row_of(first)]
    assert (told.mark, told.ticket) == ("yes", first.ticket)
