from types import SimpleNamespace

import pandas as pd
import pytest

from keras_zoo_cli.mvae.kind_tables import read_examples_and_pile
from tests.cli.conftest import finder_options
from tests.mvae.test_sorter import EXAMPLES, KINDS, PILE, TRUTH

FORMULA = f"=1+1 {PILE[-1]}"


@pytest.fixture(scope="module")
def files(tmp_path_factory, keras_mvae):
    folder = tmp_path_factory.mktemp("sort")
    names = ["examples.csv", "pile.csv", "sorted.csv", "model.keras", "report.html"]
    files = SimpleNamespace(**{name.split(".")[0]: folder / name for name in names})
    pd.DataFrame({"Text": EXAMPLES, "Kind": KINDS}).to_csv(files.examples, index=False, sep=";")
    texts = [f"{text} <script>" for text in PILE] + [FORMULA, "", EXAMPLES[0]]
    pile = pd.DataFrame({"text": texts, "kind": [*TRUTH, "other", "", "a"], "id": range(163)})
    pile.to_csv(files.pile, index=False)
    outputs = ["-o", files.sorted, "--save-model", files.model, "--report", files.report]
    files.said = keras_mvae("sort", files.examples, files.pile, "--preset", "fast", *outputs).err
    files.table = pd.read_csv(files.sorted, dtype=str, keep_default_na=False)
    return files


def test_sort_keeps_every_row_and_reports(files):
    table, page = files.table, files.report.read_text()
    assert list(table)[3:] == [
        "model_kind",
        "guess",
        "probability",
        "group",
        "group_words",
        "problem",
    ]
    assert (table.model_kind == table.kind).mean() > 0.9
    assert table.iloc[-2].tolist()[3:] == [""] * 5 + ["no text"]
    assert table.iloc[-1].tolist()[3:6] == ["a", "", "1"]
    assert ((table.group != "") == (table.model_kind == "other")).all()
    assert "90% intervals" in files.said and "Group 1, " in files.said
    assert page.count(">Clearest<") == page.count(">Most doubtful<") == 2 and "Group 1: " in page
    assert "&lt;script&gt;" in page and "<script>" not in page


@pytest.mark.parametrize("role", ["marked", "examples", "pile"])
def test_only_corrected_rows_come_back_as_examples(files, tmp_path, role):
    table = files.table.copy()
    table.loc[[0, 160, 162], "model_kind"] = ["new", "b", "b"]
    table.loc[1, "model_kind"] = table.guess[1].upper()
    table.to_csv(path := tmp_path / "corrected.csv", index=False)
    words = {
        "marked": [files.examples, files.pile, "--marked", path],
        "examples": [path, files.pile, "--label-column", "model_kind"],
        "pile": [files.examples, path],
    }
    examples, pile = read_examples_and_pile(finder_options("sort", *words[role]))
    assert len(examples) == (3 if role == "examples" else 11 + 3)
    assert examples.kind[-3:].tolist() == ["new", "b", "b"]
    assert examples.text[-3:].tolist() == pile.documents.text.iloc[[0, 160, 162]].tolist()
    assert list(pile.rows) == ["text", "kind", "id"]


def test_guesses_are_never_taken_for_labels(files, keras_mvae, tmp_path):
    files.table.drop(columns="guess").to_csv(path := tmp_path / "cut.csv", index=False)
    assert "lost its column 'guess'" in keras_mvae("sort", path, files.pile, code=2).err
    assert "model's guesses" in keras_mvae("evaluate", files.model, files.sorted, code=2).err
    assert "not written by" in keras_mvae("sort", files.pile, "--marked", files.pile, code=2).err


def test_predict_and_evaluate_take_a_sorter(files, keras_mvae, tmp_path):
    predicted = pd.DataFrame(keras_mvae("predict", files.model, files.pile).rows)
    assert predicted[["model_kind", "group"]].equals(files.table[["model_kind", "group"]])
    said = keras_mvae("evaluate", files.model, files.pile, "--report", tmp_path / "r.html").out
    right = (files.table.model_kind == files.table.kind).drop(161).mean()
    assert said.startswith(f"{right:.0%} of the 162 texts")
    assert "Precision" in (tmp_path / "r.html").read_text()


def test_descriptions_alone_and_no_kinds_at_all(files, keras_mvae):
    described = ["--describe", f"first: {' '.join(EXAMPLES[:6])}"]
    rows = keras_mvae("sort", files.pile, "--preset", "fast", *described).rows
    assert sum(row["model_kind"] == "first" for row in rows[:50]) > 40
    grouped = keras_mvae("sort", files.pile, "--preset", "fast")
    assert all(row["group"] for row in grouped.rows[:160]) and "Shares" not in grouped.err
