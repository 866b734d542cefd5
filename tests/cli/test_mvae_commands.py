import errno
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from keras_mvae import OneClassTextClassifier
from keras_zoo_cli import examples, outputs
from keras_zoo_core.tables import open_table, table
from tests.helpers import word_encoder
from tests.workers import output_of, two_workers


def test_find_ranks_the_pile_and_keeps_every_row(reviews):
    rows = pd.DataFrame(reviews.found.rows)
    assert list(rows) == ["id", "text", "kind", "score", "prediction", "problem"]
    expected = reviews.pile_table.copy()
    expected.iloc[4, 1] = "'" + expected.iloc[4, 1]
    assert rows.sort_values("id").iloc[:, :3].to_numpy().tolist() == expected.to_numpy().tolist()
    assert rows.iloc[-1].tolist()[3:] == ["", "", "no text"]
    scored = rows[:-1].astype({"score": float, "prediction": int})
    assert scored.score.is_monotonic_decreasing
    assert ((scored.score > 0) == (scored.prediction == 1)).all()
    assert roc_auc_score(scored.kind == "bug report", scored.score) > 0.9


def test_messy_files_and_a_second_run_give_the_same_ranking(reviews, keras_mvae, tmp_path):
    with pd.ExcelWriter(tmp_path / "both.xlsx") as book:
        reviews.interest_table.rename(columns={"text": "Bug"}).to_excel(book, sheet_name="Mine")
        reviews.pile_table.to_excel(book, sheet_name="All", index=False, startrow=2)
    options = ["--interest-sheet", "mine", "--interest-text-column", "bug", "--pile-sheet", "All"]
    files = [tmp_path / "both.xlsx"] * 2
    keras_mvae("find", *files, *options, "--preset", "fast", "-o", tmp_path / "ranked.csv")
    assert (tmp_path / "ranked.csv").read_bytes() == reviews.found.out.encode()


def test_predict_agrees_with_find_and_shards_add_up(reviews, keras_mvae):
    whole = keras_mvae("predict", reviews.model, reviews.pile)
    assert [row["id"] for row in whole.rows] == reviews.pile_table.id.tolist()
    found = {row["id"]: float(row["score"] or 0) for row in reviews.found.rows}
    for row in whole.rows:
        assert float(row["score"] or 0) == pytest.approx(found[row["id"]], abs=1e-3)
    parts = [keras_mvae("predict", reviews.model, reviews.pile, "--shard", f"{i}/3") for i in "123"]
    assert all(part.rows for part in parts)
    assert [row for part in parts for row in part.rows] == whole.rows
    empty = keras_mvae("predict", reviews.model, reviews.pile, "--shard", "40/40")
    assert empty.out == "id,text,kind,score,prediction,problem\n"


def test_an_input_column_called_score_is_kept(reviews, keras_mvae, tmp_path):
    (tmp_path / "posts.csv").write_text("Score,text\n012,It crashes\n")
    (row,) = keras_mvae("predict", reviews.model, tmp_path / "posts.csv").rows
    assert list(row) == ["Score", "text", "model_score", "prediction"] and row["Score"] == "012"


def test_predict_holds_only_a_chunk_in_memory(reviews, keras_mvae, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "CHUNK_ROWS", 100)
    monkeypatch.setattr(outputs, "_SPOOL_MEMORY", 1)
    monkeypatch.setattr(OneClassTextClassifier, "decision_function", lambda _, x: np.ones(len(x)))
    model = OneClassTextClassifier.load(reviews.model)
    monkeypatch.setattr(OneClassTextClassifier, "load", lambda *_, **__: model)
    path = tmp_path / "big.txt"
    path.write_text("".join(f"{number} {'word ' * 2000}\n" for number in range(3000)))
    tracemalloc.start()
    try:
        keras_mvae("predict", reviews.model, path, "-o", tmp_path / "out.jsonl")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 2
    assert len(open_table(tmp_path / "out.jsonl").read()) == 3000


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [
        (KeyboardInterrupt(), 130, "interrupted"),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "No space left"),
    ],
)
def test_a_run_that_stops_leaves_the_old_output(
    reviews, keras_mvae, tmp_path, monkeypatch, fault, code, message
):
    calls = []

    def score_then_fail(_, rows):
        calls.append(rows)
        if len(calls) == 3:
            raise fault
        return np.ones(len(rows))

    monkeypatch.setattr(OneClassTextClassifier, "decision_function", score_then_fail)
    output = tmp_path / "out.csv"
    output.write_text("old")
    assert (
        message in keras_mvae("predict", reviews.model, reviews.pile, "-o", output, code=code).err
    )
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == "old"


def test_places_and_numbers(keras_mvae, tmp_path):
    rng = np.random.default_rng(0)
    interest = examples.app_reviews()[0].assign(
        Lat=rng.normal(48, 0.5, 60), Lon=rng.normal(2, 0.5, 60), Stars=rng.normal(1.5, 0.3, 60)
    )
    interest.to_csv(tmp_path / "near.csv", sep=";", decimal=",")
    model = tmp_path / "m.keras"
    keras_mvae(
        "fit", tmp_path / "near.csv", "--preset", "fast", "--numeric-columns", "stars", "-o", model
    )
    places = ["48,2,1.5", "-30,140,1.5", "48,2,5", ",,", "95,2,1.5", "48,,1.5"]
    lines = [f"Sync stopped working again,{place}\n" for place in places]
    (tmp_path / "new.csv").write_text("".join(["text,latitude,longitude,stars\n", *lines]))
    rows = keras_mvae("predict", model, tmp_path / "new.csv").rows
    near, far, five_stars, nowhere = (float(row["score"]) for row in rows[:4])
    assert near > max(far, five_stars)
    assert rows[4]["problem"] == "latitude is not from -90 to 90"
    assert "'longitude' is empty" in rows[5]["problem"]
    (tmp_path / "new.csv").write_text("text,stars\nSync stopped working again,\n")
    without = keras_mvae("predict", model, tmp_path / "new.csv")
    assert float(without.rows[0]["score"]) == pytest.approx(nowhere, abs=1e-4)
    assert "no latitude and longitude" in without.err


def test_evaluate_a_saved_model(reviews, keras_mvae, tmp_path):
    labelled = reviews.pile_table.drop(reviews.pile_table.index[3])
    truth = labelled.kind == "bug report"
    labelled.assign(label=np.where(truth, "Yes", "no")).to_csv(tmp_path / "test.csv")
    keras_mvae("evaluate", reviews.model, tmp_path / "test.csv", "-o", tmp_path / "figures.csv")
    figures = pd.read_csv(tmp_path / "figures.csv", index_col="method")
    scores = OneClassTextClassifier.load(reviews.model).decision_function(labelled)
    assert figures.auroc["model"] == pytest.approx(roc_auc_score(truth, scores))
    precision = average_precision_score(truth, scores)
    assert figures.average_precision["model"] == pytest.approx(precision)
    assert figures.f1["model"] == pytest.approx(f1_score(truth, scores > 0))
    assert figures.f1["accept everything"] == pytest.approx(2 / (1 + 1 / truth.mean()))
    unclear = keras_mvae("evaluate", reviews.model, reviews.pile, "--label-column", "kind", code=2)
    assert "'bug report'" in unclear.err and "--interest-label" in unclear.err


def test_cross_validation_never_trains_on_a_held_out_text(reviews, keras_mvae, monkeypatch):
    def fit(model, interest, unlabeled=None):
        model.seen = {*interest.text, *(() if unlabeled is None else unlabeled.text)}
        assert set(interest.text) <= set(bugs)
        return model

    def decision_function(model, rows):
        assert not model.seen & set(rows.text)
        return np.where(rows.text.isin(bugs), 1.0, -1.0)

    bugs = reviews.pile_table.text[reviews.pile_table.kind == "bug report"]
    monkeypatch.setattr(OneClassTextClassifier, "fit", fit)
    monkeypatch.setattr(OneClassTextClassifier, "decision_function", decision_function)
    result = keras_mvae(
        "evaluate", reviews.pile, "--label-column", "kind", "--interest-label", "Bug Report"
    )
    assert result.out.startswith("With a pile, the model catches 100%")


def test_a_model_cannot_be_mistaken_for_another(reviews, talk, keras_mvae, keras_sal):
    assert (
        "holds a 'sentiment model'" in keras_mvae("predict", talk.model, reviews.pile, code=2).err
    )
    assert "not a 'sentiment model'" in keras_sal("predict", reviews.model, talk.csv, code=2).err


def test_a_model_file_cannot_ask_for_a_hub_graph(reviews, keras_mvae, tmp_path, monkeypatch):
    model = OneClassTextClassifier(encoder=word_encoder, epochs=1).fit(reviews.interest_table)
    named = {"kind": "hub", "name": str(tmp_path / "graph"), "revision": "0"}
    monkeypatch.setattr(type(model.featurizer_.encoder), "reference", lambda _: named)
    model.save(tmp_path / "m.keras")
    refused = keras_mvae("predict", tmp_path / "m.keras", reviews.pile, code=2)
    assert "which a model file may not run" in refused.err and not refused.out


def test_two_workers_give_one_model(reviews, keras_mvae, tmp_path):
    program = "import sys; from keras_zoo_cli.mvae.parser import main; sys.exit(main())"
    words = ["fit", reviews.bugs, "--preset", "fast", "--strategy", "multi_worker", "--quiet"]
    words += ["--checkpoints", tmp_path / "work"]
    with two_workers(lambda i: ["-c", program, *words, "-o", tmp_path / f"{i}.keras"]) as workers:
        assert [output_of(worker) for worker in workers] == ["", ""]
    assert {path.name for path in tmp_path.rglob("*")} == {"0.keras", "work"}
    rows = pd.DataFrame(keras_mvae("predict", tmp_path / "0.keras", reviews.pile).rows).drop(3)
    assert roc_auc_score(rows.kind == "bug report", rows.score.astype(float)) > 0.8
