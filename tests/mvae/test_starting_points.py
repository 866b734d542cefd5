"""What a fit can start from, and what it can be told: descriptions, weights, own modalities."""

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from keras_mvae import OneClassTextClassifier
from keras_mvae.scoring import search
from tests.helpers import word_encoder
from tests.mvae.corpus import TOPICS, others, texts

PILE = texts(0, 30, seed=1) + others(150, seed=1)
TOPIC = np.arange(180) // 30


def fast(**settings):
    return OneClassTextClassifier("fast", **{"epochs": 10, **settings})


def accepted_by_topic(model):
    return np.bincount(TOPIC, model.pile_scores_ > 0) / 30


@pytest.mark.parametrize(
    "start", [{"interest": texts(0, 1, topical=10)}, {"description": " ".join(TOPICS[0][:15])}]
)
def test_one_example_or_a_description_ranks_the_pile(start):
    model = fast().fit(**start, unlabeled=PILE)
    assert roc_auc_score(TOPIC == 0, model.pile_scores_) > 0.9
    assert model.trust_ == "cannot tell"
    assert (model.explain(PILE[:2])["nearest_example"] == -("description" in start)).all()


@pytest.mark.parametrize("pile", [PILE, None])
def test_counter_examples_set_look_alikes_aside(pile):
    def look_alikes(seed):
        """Texts of the topic in which two words are of another."""
        rows = [text.split() for text in texts(0, 40, seed, topical=6)]
        return [" ".join([*row[3:], *TOPICS[1][:2]]) for row in rows]

    plain = fast(recall=0.9).fit(texts(0, 30), unlabeled=pile)
    taught = fast(recall=0.9).fit(texts(0, 30), unlabeled=pile, counter_examples=look_alikes(2))
    before, after = ((model.predict(look_alikes(3)) > 0).mean() for model in (plain, taught))
    assert after < before - 0.25
    assert (taught.predict(texts(0, 200, seed=5)) > 0).mean() > 0.75


def test_an_example_counts_as_much_as_its_weight():
    weights = np.repeat([1, 0.01, 0], 20)
    examples = texts(0, 20) + texts(1, 20) + texts(2, 20)
    model = fast().fit(examples, unlabeled=PILE, sample_weight=weights)
    heavy, light, dropped = np.bincount(TOPIC, model.pile_scores_)[:3]
    assert heavy - light > 2 * (light - dropped) > 0
    assert model.example_rows_.max() < 40


def test_near_copies_of_a_match_in_the_pile_do_not_hide_each_other():
    copies = [f"{PILE[0]} Ref {number}" for number in range(40)]
    model = fast().fit(texts(0, 30), unlabeled=PILE + copies)
    assert (model.pile_scores_[180:] > 0).all()


def test_several_descriptions_add_up_and_an_exclusion_counts_against():
    first, second = (" ".join(TOPICS[topic][:15]) for topic in (0, 1))
    both = fast().fit(description=[first, second], unlabeled=PILE).pile_scores_
    assert roc_auc_score(TOPIC < 2, both) > 0.9
    less = fast().fit(description=f"{first} {second}", description_not=second, unlabeled=PILE)
    assert roc_auc_score(TOPIC[:60] == 0, less.pile_scores_[:60]) > 0.9


class Stars:
    name, kind = "stars", "measures"

    def read(self, documents):
        return documents.table[["stars"]].to_numpy()


def rated(rows, mean, seed=0):
    return pd.DataFrame(
        {"text": rows, "stars": np.random.default_rng(seed).normal(mean, 1, len(rows))}
    )


@pytest.mark.parametrize("has_pile", [True, False])
def test_an_own_modality_is_learned_explained_and_passed_again(tmp_path, has_pile):
    """The texts are all of one kind, so only the stars can tell."""
    pile = rated(texts(0, 150, seed=1), np.repeat([6, 0], [30, 120]), seed=1)
    model = fast(modalities=["vocabulary", Stars()])
    model.fit(rated(texts(0, 40), 6), unlabeled=pile if has_pile else None)
    new = rated(texts(0, 60, seed=2), np.repeat([6, 0], 30), seed=2)
    scores, parts = model.decision_function(new), model.explain(new)
    assert roc_auc_score(np.arange(60) < 30, scores) > 0.95
    gaps = parts[:30].mean(numeric_only=True) - parts[30:].mean(numeric_only=True)
    assert gaps["stars"] > 5 * abs(gaps["vocabulary"])
    without = model.decision_function(new.assign(stars=np.nan))
    np.testing.assert_allclose(parts["stars"], scores - without, atol=1e-4)

    model.save(tmp_path / "model.keras")
    with pytest.raises(ValueError, match="own modality 'stars'.*Pass it again"):
        OneClassTextClassifier.load(tmp_path / "model.keras")
    loaded = OneClassTextClassifier.load(tmp_path / "model.keras", modalities=[Stars()])
    np.testing.assert_allclose(loaded.decision_function(new), scores, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "policy"),
    [
        ({"hidden_dims": 64, "modalities": ["vocabulary"]}, "mixed_float16"),
        ({"fusion": "product_of_experts", "latent_dim": 16}, "mixed_bfloat16"),
    ],
)
def test_other_networks_find_the_topic_under_mixed_precision(settings, policy):
    keras.config.set_dtype_policy(policy)
    try:
        model = fast(**settings).fit(texts(0, 30), unlabeled=PILE)
        assert model.transform(PILE).dtype == np.float32
    finally:
        keras.config.set_dtype_policy("float32")
    assert model.mvae_.hidden_dims == ((64,) if "hidden_dims" in settings else ())
    assert accepted_by_topic(model)[0] > 0.8 > 0.1 > accepted_by_topic(model)[1:].mean()


def test_screening_spares_the_encoder_and_keeps_the_matches(monkeypatch):
    monkeypatch.setattr(search, "SAMPLE", 200)
    pile, encoded = texts(0, 80, seed=1, topical=10) + others(1500, seed=1), set()
    model = fast(encoder=lambda rows: encoded.update(rows) or word_encoder(rows))
    model.fit(texts(0, 30, topical=10), unlabeled=pile)
    assert len(encoded) < len(pile) / 2
    assert (model.pile_scores_[:80] > 0).mean() > 0.8
    np.testing.assert_array_equal(model.pile_scores_ > 0, model.predict(pile) > 0)
