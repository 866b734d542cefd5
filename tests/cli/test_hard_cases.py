"""Files that a release got wrong, through the commands. They need KERAS_ZOO_DATA."""

import re

import pandas as pd
import pytest

from keras_sal import load_model


@pytest.fixture(scope="module")
def files(real_data):
    return real_data / "hard_cases" / "files"


@pytest.fixture(scope="module")
def finder(files, keras_mvae, tmp_path_factory):
    path = tmp_path_factory.mktemp("finder") / "m.keras"
    keras_mvae("fit", files / "ex.csv", "--preset", "fast", "-o", path)
    return path


@pytest.mark.parametrize(
    ("name", "options", "columns"),
    [
        ("savedrecs.txt", "--text-column AB", ["AB"]),
        ("chat.csv", "", ["message"]),
        ("endnote_ris.txt", "", ["title", "abstract"]),
        ("refs.ris", "", ["title", "abstract"]),
        ("scopus.csv", "--text-column Title --text-column Abstract", ["Title", "Abstract"]),
        ("qualtrics.csv", "--text-column Q2", ["Q2"]),
        ("array.json", "", ["text"]),
        ("spark.csv", "", ["text"]),
        ("reviews.csv.gz", "", ["text"]),
    ],
)
def test_forty_rows_score_as_their_texts_alone_do(
    files, finder, keras_mvae, tmp_path, name, options, columns
):
    rows = pd.DataFrame(keras_mvae("predict", finder, files / name, *options.split()).rows)
    assert len(rows) == 40
    texts = rows[columns].agg(" ".join, axis=1).str.removesuffix("[No abstract available]")
    assert texts.str.split().str.len().median() > 5 and not texts.str.contains(r"\\|  - ").any()
    texts.to_csv(tmp_path / "plain.csv", header=["text"], index=False)
    plain = keras_mvae("predict", finder, tmp_path / "plain.csv").rows
    assert rows["score"].tolist() == [row["score"] for row in plain]


def test_a_wild_cell_costs_little(files, keras_sal, tmp_path):
    def accuracy(name):
        keras_sal("fit", files / f"sentinel_{name}.csv", "-o", tmp_path / "m.keras")
        printed = keras_sal("evaluate", tmp_path / "m.keras", files / "sentinel_test.csv").out
        return float(re.search(r"speakers is (\d\.\d+)", printed)[1])

    clean = accuracy("clean")
    assert clean > 0.8
    assert accuracy("train") >= clean - 0.02


def test_a_dash_is_no_label_and_a_huge_number_spoils_one_row(files, keras_sal, tmp_path):
    labels = pd.read_csv(files / "dash.csv")["label"].value_counts()
    log = keras_sal("fit", files / "dash.csv", "-o", tmp_path / "m.keras").err
    assert f"skipping {labels['-']} row(s) with no label" in log
    assert f"negative {labels['negative']}, positive {labels['positive']}" in log
    assert load_model(tmp_path / "m.keras").classes_.tolist() == ["negative", "positive"]

    huge = (pd.read_csv(files / "big2.csv").select_dtypes("number").abs() > 1e38).any(axis=1)
    rows = pd.DataFrame(keras_sal("predict", tmp_path / "m.keras", files / "big2.csv").rows)
    assert huge.sum() == 1
    assert rows["problem"].str.contains("too large").equals(huge)
    assert (rows["score"] == "").equals(huge)


@pytest.mark.parametrize("name", ["const.csv", "noise12.csv"])
def test_the_audit_says_when_nothing_was_learned(files, keras_sal, name):
    printed = " ".join(keras_sal("audit", files / name).out.lower().split())
    assert "nothing" in printed and "leans on" not in printed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("evaluate onerare.csv", "has only this one row"),
        ("fit likert.csv --intensity -o m.keras", "is a word, but an intensity is a number"),
    ],
)
def test_unusable_labels_are_named_before_any_training(files, keras_sal, words, message):
    command, name, *options = words.split()
    log = keras_sal(command, files / name, *options, code=2).err
    assert message in log and "Using" not in log


@pytest.mark.parametrize(
    ("examples", "pile", "offered"),
    [
        ("negation_examples", "negation", None),
        ("examples", "companions", 46),
        ("examples", "conference", 42),
        ("examples", "duplicates", 40),
    ],
)
def test_a_truthful_reader_ends_with_no_wrong_row(
    real_data, keras_mvae, tmp_path, examples, pile, offered
):
    files = [real_data / "hard_cases" / "review" / f"{name}.csv" for name in (examples, pile)]
    words = ["find", *files, "--preset", "fast", "--marks", tmp_path / "marks.jsonl"]
    keras_mvae(*words, "--goal", "find_all", "--to-read", tmp_path / "r.csv", "--count", 100)
    sheet = pd.read_csv(tmp_path / "r.csv")
    wanted = "has not arrived" if pile == "negation" else "(?i:falls|gait|walking)"
    sheet.assign(mark=sheet["text"].str.contains(wanted)).to_csv(tmp_path / "r.csv", index=False)
    rows = pd.DataFrame(keras_mvae(*words, "--marked", tmp_path / "r.csv").rows)
    assert len(sheet) == (offered or len(rows)) == (rows["your_mark"] != "").sum()
    assert (rows["your_mark"] == "").equals(rows["duplicate_of"] != "")
    texts = rows.filter(["text", "title", "abstract"]).agg(" ".join, axis=1)
    assert (rows["prediction"] == "1").equals(texts.str.contains(wanted))
    assert offered or (rows["your_mark"] == "yes").sum() == 12


@pytest.fixture(scope="module")
def references(real_data):
    return real_data / "hard_cases" / "references"


@pytest.mark.parametrize(
    "pile", ["merged_ris_nbib.ris", "exports", "library.bib", "library_bib.txt", "ty_late.ris"]
)
def test_every_record_of_an_export_is_ranked(references, keras_mvae, pile):
    found = keras_mvae("find", references / "examples.csv", references / pile, "--preset", "fast")
    assert len(found.rows) == 40 and "The pile has 40 records." in found.err
    assert all(row["score"] and row["title"] and row["abstract"] for row in found.rows)


@pytest.mark.parametrize("name", ["screened.csv", "screened.ris", "screened_words.csv"])
def test_a_screened_file_gives_counter_examples(references, keras_mvae, name):
    said = keras_mvae("find", references / name, references / "pile.csv", "--preset", "fast").err
    assert "10 examples and, going by the labels, 50 counter-examples" in said


def test_old_qualtrics_headers_are_no_responses(references, finder, keras_mvae):
    path = references / "qualtrics_legacy.csv"
    assert len(keras_mvae("predict", finder, path).rows) == 1
