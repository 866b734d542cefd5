"""Each mark belongs to one record, from several exports to the included ones."""

from pathlib import Path

import pandas as pd
import pytest

from keras_zoo_core.tables import open_table
from tests.cli.conftest import give, pile_marks

PAPERS = [
    ("Balance training and falls", "Training cut falls in old age.", "10.1000/1"),
    ("Walking and falls", "Daily walks cut falls in old age.", "10.1000/2"),
    ("Erratum", "A table was wrong.", "10.1000/3"),
    ("Erratum", "A table was wrong.", "10.1000/4"),
    ("", "", ""),
    *((f"Soil {n}", f"Basalt and lichen on {'slope ' * n}", f"10.1000/1{n}") for n in range(8)),
]
EXPORT = """PMID- 11
TI  - WALKING AND FALLS.
AB  - Background: daily walks cut falls.
AID - 10.1000/2 [doi]

PMID- 12
TI  - Dancing and falls
AB  - Dancing cut falls in old age.
"""
FILES = "known.csv scopus.csv --pile pubmed.nbib"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, short_training):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(PAPERS, columns=["Title", "Abstract", "DOI"]).assign(Year=2020)
    table.to_csv("scopus.csv", index=False)
    table[:1].to_csv("known.csv", index=False)
    Path("pubmed.nbib").write_text(EXPORT)


def test_from_two_exports_to_the_included_records(keras_mvae):
    find = f"find {FILES} --preset fast".split()
    said = keras_mvae(*find, "--goal", "find_all", "--to-read", "a.csv", "--count", 99).err
    assert "The pile has 13 records, beside 1 duplicate and 1 blank row, unscreened." in said
    sheet = pd.read_csv("a.csv")
    assert len(sheet) == 12 and not sheet.text.str.contains("Balance").any()
    sheet["mark"] = sheet.text.str.contains("falls") | (sheet.doi == "10.1000/4")
    sheet["your_note"] = sheet.doi.map({"10.1000/3": "Another trial", "10.1000/4": "Our trial"})
    sheet[~sheet.text.str.contains("Soil 7")].to_csv("a.csv", index=False)

    found = keras_mvae(*find, "--marked", "a.csv")
    assert (
        "11 screened and 1 known from the examples, 4 are included and 8 excluded; 1" in found.err
    )
    assert "Estimate: You have probably found" in found.err and "Guarantee: " in found.err
    rows = pd.DataFrame(found.rows)
    assert rows.source.value_counts().to_dict() == {"scopus.csv": 13, "pubmed.nbib": 2}
    assert (rows.your_mark != "").sum() == 11 and rows.problem.iloc[-1] == "no text"
    errata = rows[rows.title == "Erratum"].sort_values("doi")
    assert errata.your_mark.tolist() == ["no", "yes"]
    assert errata.your_note.tolist() == ["Another trial", "Our trial"]
    columns = ["your_mark", "prediction", "duplicate_of", "known_as"]
    assert rows[rows.doi == "10.1000/1"][columns].to_numpy().tolist() == [["", "1", "", "example"]]
    assert rows[rows.doi == "10.1000/2"][columns].to_numpy().tolist() == [
        ["yes", "1", "", ""],
        ["", "1", "pubmed.nbib, record 1", ""],
    ]

    for _ in range(2):
        keras_mvae(*find, "--only", "matches", "-o", "included.ris")
    included = open_table("included.ris").read().fillna("")
    assert sorted(included.doi) == ["", "10.1000/1", "10.1000/2", "10.1000/4"]
    assert "Our trial" in included.your_note.tolist()


def test_a_mark_follows_its_record_into_another_export_but_not_to_its_twin():
    give(pile_marks("find known.csv scopus.csv"), {1: "yes", 2: "no"})
    table = pd.read_csv("scopus.csv")
    table.drop([1, 2]).to_csv("scopus.csv", index=False)
    marks = pile_marks(f"find {FILES}")
    decided = {marks.pile.place(row): mark.mark for row, mark in marks.decisions.items()}
    assert decided == {"pubmed.nbib, record 1": "yes"}
    assert [mark.doi for mark in marks.absent] == ["10.1000/3"]


def test_a_text_that_two_records_have_is_not_guessed_at():
    Path("mine.csv").write_text("mark,text\ny,Erratum A table was wrong.\n")
    with pytest.raises(ValueError, match="several records have this text"):
        pile_marks(f"find {FILES} --marked mine.csv")
    Path("mine.csv").write_text("mark,text,doi\ny,Erratum A table was wrong.,10.1000/4\n")
    assert list(pile_marks(f"find {FILES} --marked mine.csv").decisions) == [3]


def test_copies_that_were_marked_apart_and_disagree_are_named(keras_mvae):
    marks = pile_marks(f"find {FILES}")
    with marks.adding() as added:
        added += [
            marks.new_mark(1, "yes", "page", "a", ""),
            marks.new_mark(13, "no", "page", "b", ""),
        ]
    said = keras_mvae(*f"find {FILES} --preset fast --quiet".split()).err
    assert "pubmed.nbib, record 1 has two copies, marked yes and then no" in said
