import io
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from keras_zoo_cli import examples
from keras_zoo_cli.mvae.parser import build_parser
from keras_zoo_cli.mvae.review.marks import Mark, MarksFile
from keras_zoo_cli.mvae.search import read_search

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


def taken_in(*words):
    return read_search(build_parser().parse_args(["find", *FILES, *words]))


def saved():
    return {m.text: m.mark for m in MarksFile(Path("bugs.marks.jsonl")).current.values()}


def test_the_loop_remembers_and_a_mark_wins(loop, keras_mvae):
    assert list(loop.blank) == ["mark", "text", "pile_row", "id", "kind", "review_id"]
    assert len(loop.blank) == 12 and loop.blank.mark.isna().all()
    loop.sheet.loc[0, "mark"] = contrary = "no" if loop.sheet.mark[0] == "yes" else "yes"
    loop.sheet.to_csv("done.csv", index=False)
    options = ["--marked", "done.csv", "--to-read", "next.xlsx", "-o", "ranked.jsonl"]
    keras_mvae("find", *FILES, "--preset", "fast", *options)
    assert not set(pd.read_excel("next.xlsx", engine="openpyxl").text) & set(loop.said)
    ranked = pd.read_json("ranked.jsonl", lines=True).set_index("text").loc[loop.sheet.text]
    assert ranked.your_mark.tolist() == loop.sheet.mark.tolist()
    assert (ranked.prediction == 1).tolist() == (loop.sheet.mark == "yes").tolist()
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
    tickets = {mark.text: mark.ticket for mark in taken_in("--marked", name).marks_in_pile}
    assert saved() == loop.said
    written = dict(zip(loop.sheet.text, loop.sheet.review_id.str[17:], strict=True))
    assert tickets == (dict.fromkeys(written, "") if name == "no ids.csv" else written)


def test_blank_rows_wait_and_an_old_sheet_does_not_undo_a_correction(loop):
    first, second, third = loop.sheet.text[:3]
    loop.sheet.assign(mark=["y", "skip", *[None] * 10]).to_csv("a.csv")
    marks = taken_in("--marked", "a.csv").marks
    assert saved() == {first: "yes", second: "skip"}
    with marks.adding() as added:
        added.append(Mark("no", "page", "", first))
    loop.sheet.assign(mark=["y", "n", "y", *[None] * 9]).to_csv("a.csv")
    taken_in("--marked", "a.csv")
    assert saved() == {first: "no", second: "no", third: "yes"}


def test_marked_texts_that_leave_the_pile_still_teach(loop):
    loop.sheet[:4].assign(mark=list("ynyn")).to_csv("a.csv")
    pile = pd.read_csv("pile.csv")
    pile[~pile.text.isin(loop.sheet.text[:2])][::-1].to_csv("pile.csv")
    search = taken_in("--marked", "a.csv")
    assert [mark.text for mark in search.marks_in_pile] == loop.sheet.text[2:4].tolist()
    assert search.examples.text[12:].tolist() == [loop.sheet.text[0]]
    assert search.counter_examples.text.tolist() == [loop.sheet.text[1]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.assign(mark=["y"] * 11 + ["perhaps"]), "line 13"),
        (lambda s: s.assign(mark=None), "has no marks"),
        (lambda s: s.drop(columns="mark"), "needs one column 'mark'"),
        (
            lambda s: pd.concat([s[:1]] * 2).assign(mark=["y", "n"]),
            "yes in line 2 and no in line 3",
        ),
        (lambda s: s.assign(text="Another", review_id=""), "line 2: this text is not in pile.csv"),
    ],
)
def test_a_faulty_sheet_is_explained_and_nothing_is_saved(loop, keras_mvae, change, message):
    loop.sheet.to_csv("good.csv", index=False)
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
