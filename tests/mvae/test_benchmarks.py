from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.one_class.paper import _grid_on_fold, leaky_density
from benchmarks.one_class.protocols import by_date, inverted_folds
from benchmarks.one_class.ranks import friedman
from benchmarks.one_class.suite import Task
from keras_mvae import DensityFeatures, OneClassTextClassifier
from keras_mvae.presets import PRESETS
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
    assert table["AUROC"].min() > 0.8


def test_real_reviews_are_found(real_data, tmp_path):
    prepare("relevant_reviews", real_data / "app_reviews_arminer", data_dir=tmp_path)
    table = load_table("relevant_reviews", data_dir=tmp_path).drop_duplicates("text")
    table = table.sample(3000, random_state=0)
    interest, pile, test = table[:400].query("label == 1"), table[400:2000], table[2000:]
    model = OneClassTextClassifier("fast").fit(interest, unlabeled=pile)
    assert roc_auc_score(test["label"], model.decision_function(test)) > 0.8
