import re
from dataclasses import replace
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.one_class.paper import _grid_on_fold, leaky_density
from benchmarks.one_class.protocols import by_date, inverted_folds
from benchmarks.one_class.ranks import friedman
from benchmarks.one_class.suite import Task
from benchmarks.review.reviews import judge_order, reviews
from benchmarks.review.screening import fifty_in_a_row, knee
from keras_mvae import DensityFeatures, OneClassTextClassifier
from keras_mvae.documents.training_set import Question, TrainingSet
from keras_mvae.presets import PRESETS
from keras_mvae.review.marks import Marks
from keras_mvae.scoring.latent import LatentModel
from tfds_builders import load_table, prepare


def test_inverted_folds_train_on_one_fold_and_test_on_the_rest():
    table = pd.DataFrame({"text": [str(row) for row in range(150)], "label": np.arange(150) < 100})
    folds = list(inverted_folds(table, 3))
    assert len({text for fold in folds for text in fold.interest["text"]}) == 30
    for fold in folds:
        assert (fold.rest["label"].sum(), len(fold.rest)) == (90, 140)
        assert list(fold.pile) == list(fold.interest) == ["text"]
        assert not pd.concat([fold.interest, fold.pile, fold.test])["text"].duplicated().any()


def test_events_train_on_the_oldest(monkeypatch):
    monkeypatch.setattr("benchmarks.one_class.data.GDELT_TOPICS", ["a"])
    events = pd.DataFrame({"text": [str(row) for row in range(60)], "topic": list("ab") * 30})
    (fold,) = by_date(events, examples=3, later=9)
    assert list(fold.interest["text"]) == ["0", "2", "4"]
    assert fold.rest["text"].astype(int).min() >= 6


@pytest.mark.parametrize(
    ("share", "matches", "size"), [(0, 0, 990), (0.01, 10, 1000), (0.9, 90, 100)]
)
def test_piles_are_resampled_to_a_share(share, matches, size):
    truth = np.arange(1080) < 90
    task = Task("", "", [], list(truth.astype(str)), truth).with_share(share)
    assert (task.pile.count("True"), task.truth.sum(), len(task.pile)) == (matches, matches, size)


def test_hand_worked_ranks():
    ranks, p, critical = friedman(pd.DataFrame([[3, 2, 1]] * 6, columns=list("abc")))
    assert ranks.to_dict() == {"a": 1, "b": 2, "c": 3}
    # The statistic is 12 on two degrees of freedom, and Nemenyi's q for three methods is 2.343.
    assert (p, critical) == pytest.approx((np.exp(-6), 2.343 / 3**0.5), rel=1e-3)


def test_the_leak_finds_classes_in_pure_noise_and_our_density_does_not():
    rng = np.random.default_rng(0)
    density = DensityFeatures((9,)).fit(rng.normal(size=(100, 32)))
    rows, labels = rng.normal(size=(1100, 32)), (np.arange(1100) < 100).astype(int)
    assert abs(roc_auc_score(labels, density.transform(rows)) - 0.5) < 0.07
    assert abs(roc_auc_score(labels, leaky_density(density, rows, labels)) - 0.5) > 0.1


def test_one_training_scores_every_length_with_and_without_the_leak():
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    rows = rng.normal(size=(20, 8)), rng.normal(size=(60, 8)) * np.where(labels, 1, 9)[:, None]
    train, test = (dict.fromkeys(["semantic", "density"], part) for part in rows)
    latent = LatentModel(replace(PRESETS["paper"], hidden_dims=(), latent_dim=4, epochs=10))
    table = pd.DataFrame(_grid_on_fold(latent, train, test, labels))
    assert table.groupby(["epochs", "leak"]).size().tolist() == [12] * 4
    # The interest rows are a ninth as far from the centre, so a sphere must tell nearly all apart.
    assert table["AUROC"].min() > 0.95


def test_real_reviews_are_found_better_than_by_logistic_regression(real_data, tmp_path):
    prepare("relevant_reviews", real_data / "app_reviews_arminer", data_dir=tmp_path)
    table = load_table("relevant_reviews", data_dir=tmp_path).drop_duplicates("text")
    table = table.sample(3000, random_state=0)
    interest, pile, test = table[:400].query("label == 1"), table[400:2000], table[2000:]
    model = OneClassTextClassifier("fast").fit(interest, unlabeled=pile)
    words = TfidfVectorizer(sublinear_tf=True).fit(table["text"][:2000])
    labels = np.arange(len(interest) + len(pile)) < len(interest)
    baseline = LogisticRegression(class_weight="balanced")
    baseline.fit(words.transform([*interest["text"], *pile["text"]]), labels)
    simple = roc_auc_score(test["label"], baseline.decision_function(words.transform(test["text"])))
    assert roc_auc_score(test["label"], model.decision_function(test)) > simple > 0.5


def test_a_reading_order_worked_by_hand():
    truth = np.array([1, 0, 0, 1, 0, 1, 0], bool)
    # After the priors, one of the two matches comes before all three others, and one after two.
    figures = judge_order(truth, [3, 2, 4, 5], priors=[0, 1])
    assert figures == pytest.approx({"Loss": 2 / 6, "Read to find 95%": 4 / 5})


def test_stopping_rules_worked_by_hand():
    labels = np.arange(1_000) < 100
    assert fifty_in_a_row(labels) == 150
    # The slope is 1 up to the knee and 1 / (read - 100) after it, and must fall 156 - 100 times.
    assert knee(labels, batch=1) == 156


@pytest.mark.parametrize("part", ["dev", "report"])
def test_a_truthful_reader_ends_with_no_wrong_row_in_any_review(real_data, part):
    for job in reviews(part):
        included, excluded = (job.records.iloc[[row]] for row in job.priors(0))
        records = TrainingSet.read(Question(included, excluded), job.records, {}, 0).records
        marks = Marks(records)
        for row in records.rows[marks.is_undecided]:
            marks.set(row, job.truth[row])
        texts = (job.records["title"] + " " + job.records["abstract"]).to_numpy()
        for row in np.flatnonzero(marks.labels != job.truth):
            original = records.rows[records.of_rows[row]]
            assert plain(texts[original]).startswith(plain(texts[row]).rstrip(".")), job.name


def plain(text):
    return " ".join(text.casefold().split())


@pytest.mark.parametrize(
    "name",
    [
        *(
            f"one_class.{n}"
            for n in ["ablation", "constants", "headline", "paper", "promises", "tasks"]
        ),
        *(f"review.{name}" for name in ["classifying", "screening", "stopping"]),
        *(f"speed.{name}" for name in ["approximations", "one_class", "review"]),
    ],
)
def test_a_quick_run_prints_a_table_of_figures(name, real_data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [name, "--quick"])
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    import_module(f"benchmarks.{name}").main()
    assert re.search(r"\| --- \|\n\|.*\d\.\d", capsys.readouterr().out)
