"""What `find`, `review` and `fit` make of their files and options."""

from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from keras_mvae import OneClassTextClassifier, Review
from keras_zoo_cli import examples
from keras_zoo_cli.mvae.search import read_search
from tests.cli.conftest import finder_options


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bugs.csv").write_text("text\nIt crashes\nIt freezes\n")
    examples.app_reviews()[1][:100].to_csv("pile.csv", index=False)


def search(words):
    return read_search(finder_options(*words.split()))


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
        ("included", "1,0,0,1", "", "ad", "bc"),
        ("asreview_label", "1,0,-1,1", "", "ad", "b"),
        ("asreview_label", "1,0,-1,1", "--label-column asreview_label", "ad", "b"),
        ("label", "Include,exclude,,include", "", "ad", "b"),
        ("label", ",,exclude,", "", "abd", "c"),
        ("stage_2", "include,exclude,exclude,include", "--label-column stage_2", "ad", "bc"),
        ("your_mark", ",no,skip,", "--describe crashes", "", "b"),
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


def test_the_library_is_given_every_description_and_counter_example(keras_mvae, monkeypatch):
    given = {}

    def recording_review(interest, *others, **options):
        given.update(options, interest=interest)
        return Review(interest, *others, **options)

    monkeypatch.setattr("keras_mvae.Review", recording_review)
    Path("wrong.csv").write_text("text,label\nI love it,no\nToo many ads,no\n")
    words = ["crashes, freezes, hangs or shows an error", "stopped working or will not load"]
    options = ["--describe", words[0], "--describe", words[1], "--describe-not", "the price"]
    options += ["--preset", "fast", "--report", "r.html"]
    rows = pd.DataFrame(keras_mvae("find", "wrong.csv", "pile.csv", *options).rows)
    assert given["interest"] is None
    assert (given["description"], given["description_not"]) == (words, ["the price"])
    assert given["counter_examples"].text.tolist() == ["I love it", "Too many ads"]
    assert roc_auc_score(rows.kind == "bug report", rows.score.astype(float)) > 0.75
    assert all(text in Path("r.html").read_text("utf-8") for text in words)


def test_numbers_count_beside_a_description_and_recall_says_when_to_stop(keras_mvae):
    pd.read_csv("pile.csv").assign(stars=range(100), year=2020).to_csv("pile.csv", index=False)
    words = "find pile.csv --describe crashes --numeric-columns stars --numeric-columns year"
    words += " --preset fast --goal find_all --recall 0.8 --to-read a.csv --save-model m.keras"
    keras_mvae(*words.split())
    model = OneClassTextClassifier.load("m.keras")
    assert list(model.columns_.values()) == [["stars", "year"]] and model.recall is None


@pytest.mark.parametrize(
    ("words", "interest", "piles"),
    [
        ("find a b --pile c --pile d", "a", "bcd"),
        ("find --pile b a --pile c", "a", "bc"),
        ("find --describe x a", None, "a"),
        ("find --describe x --pile a --pile b", None, "ab"),
        ("review a --describe x b --pile c", "a", "bc"),
        ("fit a --describe x --pile b --unlabeled c -o m.keras", "a", "bc"),
    ],
)
def test_which_file_is_which(words, interest, piles):
    options = finder_options(*words.split())
    assert (options.interest, options.pile) == (interest and Path(interest), [*map(Path, piles)])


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
    assert search(f"review {words}").marks_path.absolute() == Path(name).absolute()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("find pile.csv", "examples and a pile, or --describe"),
        ("find --describe= pile.csv", "--describe must"),
        ("find --describe x pile.csv --interest-sheet A", "--interest-sheet needs a file of ex"),
        ("find --describe x pile.csv --label-column kind", "--label-column needs a file of ex"),
        ("find bugs.csv pile.csv --interest-label bug", "no column 'label'"),
        ("find bugs.csv --describe x --pile pile.csv", "the examples or a part of the pile"),
        ("find bugs.csv pile.csv --only matches --to-read a.csv", "--only needs -o"),
        ("find bugs.csv pile.csv --only included", "--only included needs marks"),
        ("find bugs.csv pile.csv --part 1/2", "--part needs --to-read"),
        ("find bugs.csv pile.csv --reviewer ana", "has no marks of ana"),
        ("review bugs.csv pile.csv --reviewer Consensus", "give a person's name"),
        ("conflicts bugs.csv pile.csv", "No text has been marked by two"),
        ("find bugs.csv pile.csv --to-read a.ris", "a table to type marks into"),
        ("find bugs.csv pile.csv --count 5", "--count needs --to-read"),
        ("find bugs.csv pile.csv --goal find_all", "--goal needs --to-read"),
        ("find bugs.csv pile.csv --marks typo.jsonl", "no file of marks at typo.jsonl"),
        ("find bugs.csv pile.csv --marks pile.csv", "line 1 is not a mark"),
        ("find bugs.csv pile.csv -o bugs.marks.jsonl", "is the file of marks"),
        ("find bugs.csv pile.csv -o a.csv --to-read a.csv", "a.csv"),
        ("find bugs.csv pile.csv --no-location --latitude-column id", "uses no location"),
        ("review bugs.csv pile.csv --marks absent/m.jsonl", "Cannot save marks"),
        ("fit bugs.csv -o m.keras --describe x", "needs a pile"),
        ("fit bugs.csv -o m.keras --pile-text-column id", "--pile-text-column needs --pile"),
    ],
)
def test_an_option_is_used_or_refused(keras_mvae, words, message):
    assert message in keras_mvae(*words.split(), code=2).err
