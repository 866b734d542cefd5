import io
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from keras_zoo_cli import examples
from keras_zoo_cli.mvae.screening import Screening
from keras_zoo_cli.mvae.search import read_search
from keras_zoo_cli.mvae.sheets import mark_columns
from tests.cli.conftest import finder_options, give, pile_marks

FILES = "bugs.csv", "pile.csv"


@pytest.fixture(scope="module")
def first_round(tmp_path_factory, keras_mvae):
    folder = tmp_path_factory.mktemp("sheets")
    bugs, pile = examples.app_reviews()
    pile = pile[:80].assign(text="=Café " + pile.text, Mark="the pile's own")
    bugs[:12].to_csv(folder / "bugs.csv", index=False)
    pile.to_csv(folder / "pile.csv", index=False)
    options = ["--preset", "fast", "--to-read", folder / "next.xlsx", "--count", 12]
    assert not keras_mvae("find", *(folder / name for name in FILES), *options).out
    return folder


@pytest.fixture
def loop(first_round, tmp_path, monkeypatch):
    """The first round's files, and its sheet as someone has marked it."""
    shutil.copytree(first_round, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    blank = pd.read_excel("next.xlsx", engine="openpyxl", dtype=object)
    sheet = blank.assign(mark=np.where(blank.kind == "bug report", "yes", "no"))
    return SimpleNamespace(blank=blank, sheet=sheet, said=dict(sheet[["text", "mark"]].to_numpy()))


def taken_in(words=""):
    return pile_marks(f"find bugs.csv pile.csv {words}")


def saved(field="mark"):
    return {mark.text: getattr(mark, field) for mark in taken_in().decisions.values()}


def test_the_loop_remembers_and_a_mark_wins(loop, keras_mvae):
    assert list(loop.blank) == ["mark", "your_note", "text", "pile_row", "id", "kind", "review_id"]
    assert len(loop.blank) == 12 and loop.blank.mark.isna().all()
    loop.sheet.loc[0, "mark"] = contrary = "no" if loop.sheet.mark[0] == "yes" else "yes"
    loop.sheet.loc[0, "your_note"] = "Not what it seems"
    loop.sheet.to_csv("done.csv", index=False)
    options = ["--marked", "done.csv", "--to-read", "next.xlsx", "-o", "ranked.jsonl"]
    keras_mvae("find", *FILES, "--preset", "fast", *options)
    assert not set(pd.read_excel("next.xlsx", engine="openpyxl").text) & set(loop.said)
    ranked = pd.read_json("ranked.jsonl", lines=True).set_index("text").loc[loop.sheet.text]
    assert ranked.your_mark.tolist() == loop.sheet.mark.tolist()
    assert (ranked.prediction == 1).tolist() == (loop.sheet.mark == "yes").tolist()
    assert ranked.your_note.dropna().tolist() == ["Not what it seems"]
    assert ranked.probability.iloc[0] == (contrary == "yes")

    again = keras_mvae("find", *FILES, "--preset", "fast")
    assert "Using the 12 marks in" in again.err
    assert [row["id"] for row in again.rows] == list(
        pd.read_json("ranked.jsonl", lines=True, dtype=False).id
    )


def spelled(sheet, yes, no):
    return sheet.assign(mark=[yes if mark == "yes" else no for mark in sheet.mark])


def misread(sheet):
    """As LibreOffice shows a UTF-8 file when it is told the wrong encoding."""
    saved = sheet.assign(text="'" + sheet.text).to_csv(index=False).encode("utf-8-sig")
    return pd.read_csv(io.StringIO(saved.decode("latin-1")))


ROUND_TRIPS = {
    "sorted.xlsx": lambda s, p: spelled(s, "Y", "n ").sort_values("mark").to_excel(p, index=False),
    "numbers.xlsx": lambda s, p: spelled(s, 1, 0).iloc[::-1, ::-1].to_excel(p, index=False),
    "booleans.xlsx": lambda s, p: spelled(s, True, False).to_excel(p, index=False),
    "german.csv": lambda s, p: spelled(s, 1, 0).to_csv(p, sep=";", encoding="cp1252", index=False),
    "unicode.txt": lambda s, p: s.to_csv(p, sep="\t", encoding="utf-16", index=False),
    "garbled.csv": lambda s, p: s.assign(text="#NAME?").to_csv(p, index=False),
    "misread.xlsx": lambda s, p: misread(s).to_excel(p, index=False, engine="openpyxl"),
    "no ids.csv": lambda s, p: s.assign(text="'" + s.text)[["text", "mark"]].to_csv(p, index=False),
}


@pytest.mark.parametrize("name", ROUND_TRIPS)
def test_marks_survive_what_spreadsheet_programs_do(loop, name):
    ROUND_TRIPS[name](loop.sheet, name)
    taken_in(f"--marked '{name}'")
    assert saved() == loop.said
    written = dict(zip(loop.sheet.text, loop.sheet.review_id.str.split("/").str[1], strict=True))
    assert saved("ticket") == (dict.fromkeys(written, "") if name == "no ids.csv" else written)


def test_blank_rows_wait_and_an_old_sheet_does_not_undo_a_correction(loop):
    first, second, third = loop.sheet.text[:3]
    loop.sheet.assign(mark=["y", "skip", *[None] * 10]).to_csv("a.csv")
    marks = taken_in("--marked a.csv")
    assert saved() == {first: "yes", second: "skip"}
    give(marks, {next(iter(marks.decisions)): "no"})
    loop.sheet.assign(mark=["y", "n", "y", *[None] * 9]).to_csv("a.csv")
    taken_in("--marked a.csv")
    assert saved() == {first: "no", second: "no", third: "yes"}


def test_marked_texts_that_leave_the_pile_still_teach(loop):
    loop.sheet[:4].assign(mark=list("ynyn")).to_csv("a.csv")
    pile = pd.read_csv("pile.csv")
    pile[~pile.text.isin(loop.sheet.text[:2])][::-1].to_csv("pile.csv")
    options = finder_options("find", *FILES, "--marked", "a.csv", "--preset", "fast")
    screening = Screening(read_search(options), options)
    assert [mark.text for mark in screening.decisions.values()] == loop.sheet.text[2:4].tolist()
    assert screening.search.examples.text[12:].tolist() == [loop.sheet.text[0]]
    assert screening.search.counter_examples.text.tolist() == [loop.sheet.text[1]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.assign(mark=["y"] * 11 + ["perhaps"]), "line 13"),
        (lambda s: s.assign(mark=None), "has no marks"),
        (lambda s: s.assign(mark=None, your_note="Why?"), "line 2 has a note but no mark"),
        (lambda s: s.drop(columns="mark"), "needs one column 'mark'"),
        (
            lambda s: pd.concat([s[:1]] * 2).assign(mark=["y", "n"]),
            "yes in bad.csv, line 2 and no in bad.csv, line 3",
        ),
        (lambda s: s.assign(text="Another", review_id=""), "line 2: this text is not in pile.csv"),
    ],
)
def test_a_faulty_sheet_is_explained_and_nothing_is_saved(loop, keras_mvae, change, message):
    loop.sheet[1:].to_csv("good.csv", index=False)
    change(loop.sheet).to_csv("bad.csv", index=False)
    error = keras_mvae("find", *FILES, "--marked", "good.csv", "--marked", "bad.csv", code=2).err
    assert "bad.csv" in error and message in error and not saved()


@pytest.mark.parametrize("option", ["--to-read", "-o"])
def test_a_sheet_with_unsaved_marks_is_not_written_over(loop, keras_mvae, option):
    loop.sheet.to_excel("next.xlsx", index=False)
    assert (
        "12 marks saved nowhere else" in keras_mvae("find", *FILES, option, "next.xlsx", code=2).err
    )
    assert pd.read_excel("next.xlsx", engine="openpyxl").mark.tolist() == loop.sheet.mark.tolist()


def test_a_sheet_in_an_unclear_encoding_is_not_written_over(loop):
    loop.sheet.assign(text="Ça").to_csv("a.csv", encoding="cp1252", index=False)
    with pytest.raises(ValueError, match="encoding"):
        taken_in("--marked a.csv")
    with pytest.raises(ValueError, match="12 marks saved nowhere else"):
        taken_in("--to-read a.csv")


@pytest.mark.parametrize("other", ["b.csv", "copy/a.csv"])
@pytest.mark.parametrize("one_run", [True, False])
def test_sheets_that_disagree_are_named_until_one_is_corrected(loop, other, one_run):
    Path("copy").mkdir()
    loop.sheet[:3].assign(mark=list("yyn")).to_csv("a.csv")
    loop.sheet[:3].assign(mark=list("nyy")).to_csv(other)
    if not one_run:
        taken_in("--marked a.csv")
    with pytest.raises(ValueError, match="disagree on 2 texts") as error:
        taken_in(f"--marked {other}" + " --marked a.csv" * one_run)
    assert f"no in {other}, line 2" in str(error.value) and "yes in a.csv" in str(error.value)
    assert list(saved().values()) == ([] if one_run else ["yes", "yes", "no"])
    loop.sheet[:3].assign(mark=list("nyy")).to_csv("a.csv")
    taken_in(f"--marked {other} --marked a.csv")
    assert saved() == dict(zip(loop.sheet.text, ["no", "yes", "yes"], strict=False))


def test_a_skip_overrules_no_answer_and_no_note_replaces_another(loop):
    text = loop.sheet.text[0]
    loop.sheet[:1].assign(mark="n", your_note="Animals").to_csv("a.csv")
    loop.sheet[:1].assign(mark="skip", your_note="In French").to_csv("b.csv")
    for _ in range(2):
        assert len(taken_in("--marked a.csv --marked b.csv").file.history) == 2
        assert (saved(), saved("note")) == ({text: "no"}, {text: "Animals; In French"})


def test_marks_typed_into_the_ranked_table_are_kept(loop):
    def write_ranked(typed):
        marks = taken_in()
        table = marks.pile.rows.assign(**mark_columns(marks)).reset_index(drop=True)
        table.loc[list(typed), "your_mark"] = list(typed.values())
        table[::-1].to_csv("ranked.csv", index=False)

    def answers():
        return {row: mark.mark for row, mark in taken_in().decisions.items()}

    give(taken_in(), {0: "yes", 1: "yes", 2: "skip"}, note="Seen")
    write_ranked({})
    give(taken_in(), {0: "no", 2: None})
    taken_in("-o ranked.csv")
    taken_in("--marked ranked.csv")
    assert answers() == {0: "no", 1: "yes"}

    write_ranked({1: "n", 5: "y"})
    with pytest.raises(ValueError, match="2 marks saved nowhere else.*--marked ranked.csv"):
        taken_in("-o ranked.csv")
    taken_in("--marked ranked.csv")
    taken_in("-o ranked.csv")
    assert answers() == {0: "no", 1: "no", 5: "yes"}

    write_ranked({})
    Path("other.csv").write_text("text\nI love it\n")
    pile_marks("find other.csv pile.csv -o ranked.csv")  # Nothing was typed, so nothing is lost.
