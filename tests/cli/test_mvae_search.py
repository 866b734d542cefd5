"""What `find`, `review` and `fit` make of their files and options."""

from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from keras_mvae import OneClassTextClassifier
from keras_zoo_cli import examples
from keras_zoo_cli.mvae.parser import build_parser
from keras_zoo_cli.mvae.search import read_search


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bugs.csv").write_text("text\nIt crashes\nIt freezes\n")
    examples.app_reviews()[1][:100].to_csv("pile.csv", index=False)


def search(words):
    return read_search(build_parser().parse_args(words.split()))


def labelled(header, labels):
    rows = (f"{text},{label}\n" for text, label in zip("abcd", labels.split(","), strict=True))
    Path("bugs.csv").write_text(f"text,{header}\n{''.join(rows)}")


@pytest.mark.parametrize(
    ("header", "labels", "options", "wanted", "unwanted"),
    [
        ("label", "1,0,1.0,", "", "ac", "b"),
        ("Label", "Yes,no,n,y", "", "ad", "bc"),
        ("label", ",,no,0", "", "ab", "cd"),
        ("label", "1,1,1,1", "", "abcd", ""),
        ("label", ",,,", "", "abcd", ""),
        ("label", "bug,bug,crash,bug", "", "abcd", ""),
        ("label", "0,0,0,0", "--describe crashes", "", "abcd"),
        ("label", "0,0,1,0", "--interest-label 0", "abd", "c"),
        ("sentiment", "neg,neg,pos,neg", "", "abcd", ""),
        ("included", "1,0,0,1", "--label-column included", "ad", "bc"),
        ("kind", "Bug,wish,bug,", "--label-column kind --interest-label bug", "ac", "b"),
    ],
)
def test_labels_tell_examples_from_counter_examples(header, labels, options, wanted, unwanted):
    labelled(header, labels)
    found = search(f"find bugs.csv {options} pile.csv")
    tables = found.examples, found.counter_examples
    assert ["" if table is None else "".join(table.text) for table in tables] == [wanted, unwanted]


@pytest.mark.parametrize("labels", ["0,0,0,0", "yes,no,yse,yes", "0,1,2,1"])
def test_a_row_labelled_no_never_becomes_an_example(keras_mvae, labels):
    labelled("label", labels)
    assert "--interest-label" in keras_mvae("find", "bugs.csv", "pile.csv", code=2).err


def test_the_model_is_given_the_description_and_the_counter_examples(keras_mvae, monkeypatch):
    given, fit = {}, OneClassTextClassifier.fit

    def recording_fit(model, interest, **others):
        given.update(others, interest=interest)
        return fit(model, interest, **others)

    monkeypatch.setattr(OneClassTextClassifier, "fit", recording_fit)
    Path("wrong.csv").write_text("text,label\nI love it,no\nToo many ads,no\n")
    words = "crashes, freezes, hangs, shows an error, stopped working or will not load"
    options = ["--describe", words, "--preset", "fast", "--report", "r.html"]
    rows = pd.DataFrame(keras_mvae("find", "wrong.csv", "pile.csv", *options).rows)
    assert given["interest"] is None and given["description"] == words
    assert given["counter_examples"].text.tolist() == ["I love it", "Too many ads"]
    assert roc_auc_score(rows.kind == "bug report", rows.score.astype(float)) > 0.75
    assert words in Path("r.html").read_text("utf-8")


def test_a_reader_sees_where_the_title_ends():
    Path("papers.csv").write_text("Title,Abstract\n,\nA title,Its abstract\nAlone,\n")
    pile = search("review bugs.csv papers.csv").pile
    assert pile.documents.text.tolist() == ["A title Its abstract", "Alone"]
    assert [pile.paragraphs(row) for row in (0, 1)] == ["A title\n\nIts abstract", "Alone"]


def test_doubt_is_said_first_and_even_when_quiet(keras_mvae):
    examples.app_reviews()[1][100:130].to_csv("mixed.csv", index=False)
    said = keras_mvae("find", "mixed.csv", "pile.csv", "--preset", "fast", "--quiet").err
    assert said.startswith("Matches could make up anything from") and "cannot tell" in said


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("bugs.csv pile.csv", "bugs.marks.jsonl"),
        (
            "pile.csv pile.csv --label-column kind --interest-label wish",
            "pile.kind.wish.marks.jsonl",
        ),
        ("--describe Lost/cards pile.csv", "pile.lost_cards.marks.jsonl"),
        ("bugs.csv pile.csv --marks mine.jsonl", "mine.jsonl"),
    ],
)
def test_each_question_has_its_own_marks(words, name):
    assert search(f"review {words}").marks.path.absolute() == Path(name).absolute()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("find pile.csv", "examples and a pile, or --describe"),
        ("find --describe= pile.csv", "--describe is empty"),
        ("find --describe x pile.csv --interest-sheet A", "--interest-sheet needs a file of ex"),
        ("find --describe x pile.csv --label-column kind", "--label-column needs a file of ex"),
        ("find bugs.csv pile.csv --interest-label bug", "no column 'label'"),
        ("find bugs.csv pile.csv --count 5", "--count needs --to-read"),
        ("find bugs.csv pile.csv --goal find_all", "--goal needs --to-read"),
        ("find bugs.csv pile.csv --marks typo.jsonl", "no file of marks at typo.jsonl"),
        ("find bugs.csv pile.csv --marks pile.csv", "line 1 is not a mark"),
        ("find bugs.csv pile.csv -o bugs.marks.jsonl", "is the file of marks"),
        ("find bugs.csv pile.csv -o a.csv --to-read a.csv", "a.csv"),
        ("find bugs.csv pile.csv --no-location --latitude-column id", "uses no location"),
        ("review bugs.csv pile.csv --marks absent/m.jsonl", "Cannot save marks"),
        ("fit bugs.csv -o m.keras --describe x", "--describe needs --pile"),
        ("fit bugs.csv -o m.keras --pile-text-column id", "--pile-text-column needs --pile"),
    ],
)
def test_an_option_is_used_or_refused(keras_mvae, words, message):
    assert message in keras_mvae(*words.split(), code=2).err
