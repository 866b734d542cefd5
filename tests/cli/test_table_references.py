"""Bibliographic records in and out. All of them are made up."""

import json
import os
import subprocess
import sys
from itertools import permutations

import pandas as pd
import pytest
import rispy
from hypothesis import given
from hypothesis import strategies as st

from keras_zoo_core.tables import (
    ReadOptions,
    TableError,
    find_text_columns,
    joined_texts,
    open_table,
    read_sources,
    record_fields,
    screening_labels,
    write_table,
)

NAPS = {
    "title": "Naps & müesli",
    "abstract": "They help 5% of us. More is unknown.",
    "authors": "Ito, Ken; Sousa, Pia",
    "year": "2020",
    "journal": "Rest",
    "doi": "10.5555/naps_1",
}
RIS = """TY  - JOUR
AU  - Ito, Ken
AU  - Sousa, Pia
T1  - Naps & müesli
N2  - They help 5% of us.
 More is unknown.
JF  - Rest
Y1  - 2020/01/05/
DO  - https://doi.org/10.5555/naps_1
ZZ  - unlisted
ER  -

TY  - BOOK
BT  - No end line
TY  - JOUR
TI  - Last
ER  -
"""
TYPE_LAST = """DB  - Somewhere
TI  - Naps & müesli
AB  - They help 5% of us. More is unknown.
AU  - Ito, Ken
AU  - Sousa, Pia
T2  - Rest
PY  - 2020
DO  - 10.5555/naps_1
TY  - JOUR
ER  -
TI  - No end line
TY  - JOUR
ER  -
TI  - Last
TY  - JOUR
ER  -
"""
PUBMED = """PMID- 1
DP  - 2020 Jan 5
TI  - Naps &
      müesli
LID - S0001 [pii]
LID - 10.5555/naps_1 [doi]
OAB - They help 5% of us.
      More is unknown.
FAU - Ito, Ken
AU  - Ito K
FAU - Sousa, Pia
AU  - Sousa P
JT  - Rest
SO  - Rest. 2020;1:2.

PMID- 2
BTI - No end line

PMID- 3
TI  - Last
BTI - The book that holds it
"""
WEB_OF_SCIENCE = """FN Clarivate Analytics Web of Science
VR 1.0
PT J
AU Ito, Ken
   Sousa, Pia
TI Naps & müesli
SO Rest
AB They help 5% of us.
   More is unknown.
PY 2020
DI 10.5555/naps_1
ER

PT B
TI No end line
PT J
TI Last
ER

EF
"""
ENDNOTE = """%0 Journal Article
%A Ito, Ken
%A Sousa, Pia
%T Naps & müesli
%J Rest
%D 2020
%R 10.5555/naps_1
%X They help 5% of us. More is unknown.

%0 Book
%T No end line

%0 Generic
%T Last
"""
BIBTEX = r"""@string{rest = "Rest"}
@ARTICLE{same key,
  Author = {Ito, Ken and Sousa, Pia},
  Title = {{N}aps \& m{\"u}esli},
  abstract = "They help 5% of \emph{us}.
     More is unknown.",
  journal = rest, year = 2020, doi = {10.5555/naps\_1},
  keywords = {a}, keywords = {b},
}
@book{same key, booktitle = {No end line}}
@misc{,
  title = {Last}
}
"""
EXPORTS = {
    "a.ris": RIS,
    "late.ris": TYPE_LAST.replace("TI  -", "TI\xa0 \u2013"),  # as a word processor leaves it
    "b.nbib": PUBMED,
    "c.ciw": WEB_OF_SCIENCE,
    "d.enw": ENDNOTE,
    "e.bib": BIBTEX,
}
TABLES = {
    "scopus.csv": "Authors,Title,Year,Source title,DOI,Abstract,PubMed ID,Source\n"
    '"{authors}",{title},{year},{journal},{doi},{abstract},1,Scopus\n',
    "savedrecs.txt": "PT\tAU\tTI\tSO\tAB\tPY\tDI\tVL\n"
    "J\t{authors}\t{title}\t{journal}\t{abstract}\t{year}\t{doi}\t7\t\n",
    "zotero.csv": "Publication Year,Author,Title,Publication Title,DOI,Abstract Note\n"
    '{year},"{authors}",{title},{journal},{doi},{abstract}\n',
}
TITLES = [NAPS["title"], "No end line", "Last"]


def fields(source):
    return record_fields(source, source.read())


def texts(source):
    return joined_texts(source, source.read()[find_text_columns(source)])


def saved(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [folder / name for name in files]


@pytest.fixture
def exports(tmp_path):
    tables = {name: content.format(**NAPS) for name, content in TABLES.items()}
    return saved(tmp_path, EXPORTS | tables)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r\r\n"])
@pytest.mark.parametrize("name", EXPORTS)
def test_each_format_gives_the_same_records(opened, name, line_end):
    for suffix in (name.partition(".")[2], "txt"):
        source = opened(EXPORTS[name].replace("\n", line_end), suffix)
        assert fields(source)[list(NAPS)].iloc[0].to_dict() == NAPS
        assert texts(source) == [f"{NAPS['title']} {NAPS['abstract']}", *TITLES[1:]]


def test_any_two_formats_may_share_a_file(opened):
    for first, second in permutations(EXPORTS.values(), 2):
        found = fields(opened(f"{first}\n\ufeff{second}", "ris"))
        assert found["title"].tolist() == TITLES * 2
        assert found["abstract"].tolist() == [NAPS["abstract"], "", ""] * 2


def test_lines_between_records_are_named_and_skipped(opened, caplog):
    source = opened(
        f"Provider: A made-up library\n\n1.\n{RIS}\nLink to the full text\n{RIS}", "txt"
    )
    assert fields(source)["title"].tolist() == TITLES * 2
    assert "between records, first at line 1" in caplog.text


@pytest.mark.parametrize("line", ["TY - see you", "%0 Battery left", "@ana {hi, there}", "PT A"])
def test_a_text_that_begins_like_a_record_is_a_text(opened, line):
    assert texts(opened(f"Hello\n{line}\nBye\n", "txt")) == ["Hello", line, "Bye"]


def test_a_tags_letters_name_an_identifier_only_in_web_of_science(opened):
    assert fields(opened("PT\tTI\tPM\nJ\tNaps\t12\n", "tsv"))["pmid"].tolist() == ["12"]
    assert "pmid" not in fields(opened("text,PM\nSmog again,12\n"))


def test_an_abstract_keeps_its_sections(opened):
    for content in (
        "TY  - JOUR\nAB  - AIMS: To\n rest.\nRESULTS: None.",
        "TY  - JOUR\nAB  - AIMS: To rest.\nAB  - RESULTS: None.",
        "PMID- 1\nAB  - AIMS: To\n      rest.\n      RESULTS: None.",
    ):
        assert texts(opened(content, "txt")) == ["AIMS: To rest.\nRESULTS: None."]


def test_a_record_without_words_is_a_row_without_text(opened):
    assert texts(opened("TY  - JOUR\nER  -\nTY  - JOUR\nTI  - One\nER  -\n", "ris")) == ["", "One"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<1. >\nVN  - Ovid Technologies\nTI  - Naps\n", "Ovid's own format.*again as RIS"),
        ("Database: Embase\n\n<1>\nTitle\n  Naps\n", "Ovid's own format"),
        ("1. Rest. 2020.\n\nNaps.\n\nPMID: 1\n\n2. Rest. 2021.\n", "PubMed's plain text"),
        ("Scopus\nEXPORT DATE: 1 May 2024\n\nIto K.\nNaps\n", "Scopus's plain text"),
        (RIS + "title,abstract\n" + "Naps,They help.\n" * 20, "lines 18 to 38 belong to no record"),
        ("@book{a, title={One}}\n\n@book{b, title={Two}\n@book{c, title={3}}", "line 3 begins a"),
        ("@book{a, year={1}, stray\n title={One}}", "line 1 begins a"),
    ],
)
def test_what_cannot_be_read_whole_is_refused_by_name(opened, content, message):
    with pytest.raises(TableError, match=message):
        opened(content, "txt")
    assert len(opened(content, "txt", format="lines").read()) > 1


def test_exports_are_lined_up_and_each_is_read_once(exports, tmp_path):
    source = read_sources([*exports, tmp_path, tmp_path / "." / "a.ris"])
    rows, found = source.read(), fields(source)
    counts = dict.fromkeys(EXPORTS, 3) | dict.fromkeys(TABLES, 1)
    assert rows["source"].value_counts().to_dict() == counts
    firsts = found[~rows["source"].duplicated()]
    assert firsts[list(NAPS)].to_dict("records") == [NAPS] * len(counts)
    assert found["pmid"][found["pmid"] != ""].to_dict() == {
        **{f"b.nbib, record {number}": str(number) for number in (1, 2, 3)},
        "scopus.csv, line 2": "1",
    }
    assert rows["original_source"].dropna().tolist() == ["Scopus"]
    assert "source" not in open_table(exports[0]).columns


def test_texts_join_records_whatever_their_column_or_encoding(tmp_path):
    files = {"x/a.csv": "Review\nçok kötü değil\n".encode("cp1254"), "y/a.csv": "text\nnão\n"}
    paths = saved(tmp_path, files | {"b.ris": "TY  - JOUR\nTI  - Naps\nAB  - Good."})
    source = read_sources(paths, ReadOptions(encoding="cp1254", sheet="One"))
    assert texts(source) == ["çok kötü değil", "não", "Naps Good."]
    assert source.read()["source"].tolist() == ["x/a.csv", "y/a.csv", "b.ris"]
    assert source.unused_options == ("sheet",)


@pytest.mark.parametrize(
    ("content", "message"), [("id,words\n1,a\n", "has no column 'text'"), ("text\n", "has no rows")]
)
def test_a_file_that_gives_no_text_is_named(tmp_path, content, message):
    with pytest.raises(TableError, match=f"b.csv {message}"):
        read_sources(saved(tmp_path, {"a.ris": RIS, "b.csv": content})).read()


def test_a_folder_of_exports_names_what_it_skips(tmp_path, caplog):
    saved(tmp_path, {"pubmed.txt": PUBMED, "a.ris": RIS, "search.txt": "nap*", "paper.pdf": "%"})
    assert fields(open_table(tmp_path))["title"].tolist() == TITLES * 2
    assert "'paper.pdf', 'search.txt'" in caplog.text
    saved(tmp_path, {"one.txt": "A text", "two.txt": "Another"})
    with pytest.raises(TableError, match="both plain texts.*and tables"):
        open_table(tmp_path)


def test_a_table_that_only_describes_a_folders_texts_is_skipped(tmp_path):
    saved(tmp_path, {"a.txt": "Abstract\nOne", "labels.csv": "file,label\na.txt,1\n"})
    assert texts(open_table(tmp_path)) == ["Abstract\nOne"]


@pytest.mark.parametrize(
    ("column", "cells", "labels"),
    [
        ("asreview_label", ["1", "0", "-1", ""], [True, False, None, None]),
        ("Included", ["1.0", "0.0", "TRUE"], [True, False, True]),
        ("Decision", ["Include", "excluded", "maybe"], [True, False, None]),
        ("label", ["1", "-1"], [True, False]),
        ("label", ["bug", "include"], None),
        ("included", ["", ""], None),
        ("notes", ["ASReview_relevant", "<p>ASReview_irrelevant</p>", "a"], [True, False, None]),
        (
            "notes",
            [f'RAYYAN-INCLUSION: {{"A"=>"Included", "B"=>"{v}cluded"}}' for v in ("In", "Ex")],
            [True, None],
        ),
        ("notes", ["Cited by 3"], None),
    ],
)
def test_screening_decisions(opened, column, cells, labels):
    source = opened(pd.DataFrame({"text": "a", column: cells}).to_csv())
    assert screening_labels(source, source.read()) == labels


def test_our_mark_comes_first_and_a_strange_decision_is_an_error(opened):
    source = opened("text,included,your_mark\na,0,yes\nb,0,\n")
    assert screening_labels(source, source.read()) == [True, False]
    source = opened("text,included,notes\na,0,ASReview_relevant\nb,0,\n")
    assert screening_labels(source, source.read()) == [True, False]
    for column in ("included", "label"):
        source = opened(f"text,{column}\na,exclude\nb,ask Pia\n")
        with pytest.raises(TableError, match=f"line 3, column '{column}': 'ask Pia'"):
            screening_labels(source, source.read())


@pytest.fixture
def written(exports, tmp_path):
    """The first record of each export, marked yes, no and not at all in turn."""
    rows = read_sources(exports).read().drop_duplicates("source")
    marked = rows.assign(your_mark=["yes", "no", None] * 3, your_note="Too\nER  - \nold", score=0.5)
    write_table(tmp_path / "out.ris", [marked[:4], marked[4:]])
    return tmp_path / "out.ris"


def test_our_ris_has_the_standard_tags(written):
    records = rispy.load(written, encoding="utf-8-sig")
    standard = {
        "type_of_reference": "JOUR",
        **{name: NAPS[name] for name in ("title", "abstract", "year", "doi")},
        "authors": ["Ito, Ken", "Sousa, Pia"],
        "secondary_title": "Rest",
    }
    assert [{name: record[name] for name in standard} for record in records] == [standard] * 9
    assert [r["notes"][0] for r in records[:2]] == ["ASReview_relevant", "ASReview_irrelevant"]
    assert records[7]["volume"] == "7" and not any("unknown_tag" in r for r in records)


def test_our_ris_comes_back_whole_and_takes_a_new_mark(written, tmp_path):
    source = open_table(written)
    rows = source.read()
    assert screening_labels(source, rows) == [True, False, None] * 3
    assert rows["source"].tolist() == [*EXPORTS, *TABLES]
    assert rows.loc[1, ["your_note", "score", "ZZ"]].tolist() == ["Too ER - old", "0.5", "unlisted"]
    write_table(tmp_path / "again.ris", [rows.assign(your_mark="no")])
    assert "ASReview_relevant" not in (tmp_path / "again.ris").read_text()


@pytest.mark.parametrize("authors", ["Ito K., Sousa P.A.", "Ito K, Sousa PA", "Ito, K., Sousa, P."])
def test_authors_between_commas_get_a_tag_each(tmp_path, authors):
    write_table(tmp_path / "out.ris", [pd.DataFrame({"Authors": [authors, "KING, M L"]})])
    records = rispy.load(tmp_path / "out.ris", encoding="utf-8-sig")
    assert [name.partition(", ")[0] for r in records for name in r["authors"]] == [
        "Ito",
        "Sousa",
        "KING",
    ]


tag_like = st.lists(st.sampled_from(["\n", "\r", "ER  - ", "TY  - JOUR", "PMID- 1", " :: ", "é"]))


@given(st.lists(tag_like.map("".join).map("a{}".format), min_size=1, max_size=3))
def test_no_text_can_pass_for_a_tag(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "any.ris"
    write_table(path, [pd.DataFrame({"review": cells, "score": 1, "Q1 - Why": cells})])
    source = open_table(path)
    expected = [" ".join(cell.split()) for cell in cells]
    assert texts(source) == source.read()["Q1 - Why"].tolist() == expected


ASREVIEW = """
import json, sys
from asreview.data.loader import load_records
records = load_records(sys.argv[1])
print(json.dumps([[r.title, r.abstract, r.authors, r.year, r.doi, r.included] for r in records]))
"""


@pytest.mark.peers
def test_asreview_reads_our_ris(written):
    command = [os.environ.get("KERAS_ZOO_PEERS", sys.executable), "-c", ASREVIEW, written]
    # ASReview leaves a file where it runs.
    records = json.loads(subprocess.check_output(command, cwd=written.parent))
    naps = [NAPS["title"], NAPS["abstract"], NAPS["authors"].split("; "), 2020, NAPS["doi"]]
    assert records == [[*naps, label] for label in [1, 0, None] * 3]
