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
def test_only_corrected_rows_come_back_as_examples(files, tmp_path, caplog, role):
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
    assert ("change the kind of 1 example" in caplog.text) == (role != "examples")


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


def corrected_copy(files, path, kind, **options):
    table = files.table.copy()
    table.loc[160, "model_kind"] = kind
    table.to_csv(path, index=False, **options)
    return path


@pytest.mark.parametrize("saved_as", [{}, {"sep": ";", "encoding": "utf-16"}])
def test_no_run_writes_over_corrections(files, keras_mvae, tmp_path, saved_as):
    path = corrected_copy(files, tmp_path / "sorted.csv", "b", **saved_as)
    before = path.read_bytes()
    said = keras_mvae("sort", files.examples, files.pile, "-o", path, code=2).err
    assert "1 row whose kind" in said and f"--marked {path}" in said
    assert "2 rows whose" in keras_mvae("predict", files.model, files.pile, "-o", path, code=2).err
    assert path.read_bytes() == before


def test_a_table_without_its_guesses_is_not_written_over(files, keras_mvae, tmp_path):
    files.table.drop(columns="guess").to_csv(path := tmp_path / "cut.csv", index=False)
    assert "Name a new file" in keras_mvae("sort", files.pile, "-o", path, code=2).err


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".parquet", ".ris"])
def test_a_rerun_replaces_a_table_whose_corrections_it_has(files, keras_mvae, tmp_path, suffix):
    marked, output = corrected_copy(files, tmp_path / "marked.csv", "B"), tmp_path / f"out{suffix}"
    output.write_bytes(b"\0 no table")
    words = ["sort", files.examples, files.pile, "--preset", "fast", "--marked", marked]
    for _ in range(2):
        assert f"Wrote {output}" in keras_mvae(*words, "-o", output).err


def test_corrected_tables_that_disagree_are_refused(files, keras_mvae, tmp_path):
    first, same, other = (
        corrected_copy(files, tmp_path / f"{number}.csv", kind) for number, kind in enumerate("bBa")
    )
    words = ["sort", files.examples, files.pile, "--marked", first, "--marked"]
    assert len(read_examples_and_pile(finder_options(*words, same))[0]) == 11 + 2
    said = keras_mvae(*words, other, code=2).err
    assert "disagree on 1 text" in said and f"b in {first} and a in {other}" in said


def test_tables_of_one_name_both_keep_their_corrections(files, keras_mvae, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old").mkdir()
    pile = corrected_copy(files, "old/sorted.csv", "b")
    marked = corrected_copy(files, "sorted.csv", "a")
    assert "disagree on 1 text" in keras_mvae("sort", pile, "--marked", marked, code=2).err


def test_predict_replaces_an_output_too_large_for_memory(files, keras_mvae, tmp_path, monkeypatch):
    monkeypatch.setattr("keras_zoo_core.tables.table.MAX_ROWS_IN_MEMORY", 100)
    for _ in range(2):
        said = keras_mvae("predict", files.model, files.pile, "-o", tmp_path / "out.csv").err
        assert "Wrote" in said
