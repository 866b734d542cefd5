from unittest import mock

import keras
import numpy as np
import pandas as pd
import pytest

from keras_sal import SentimentClassifier, SentimentRegressor
from keras_sal.data.labels import labelled_rows
from tests.helpers import word_encoder
from tests.sal.made_up import utterances

ACOUSTIC = [f"acoustic_{number}" for number in range(4)]
TABLE, NEW = (utterances(seed, 30)[[*ACOUSTIC, "label", "speaker"]] for seed in (0, 1))


@pytest.fixture(scope="module")
def clean():
    return SentimentClassifier().fit(TABLE)


def with_outliers(table, value):
    """One in each column, in different rows."""
    table = table.copy()
    for row, column in enumerate(ACOUSTIC):
        table.loc[row, column] = value
    return table


@pytest.mark.parametrize("value", [-9999, 1e39])
def test_outliers_in_training_cost_nothing(clean, value):
    model = SentimentClassifier().fit(with_outliers(TABLE, value))
    assert model.score(NEW, NEW.label) > clean.score(NEW, NEW.label) - 0.02 > 0.83


def test_an_outlier_in_use_counts_as_its_columns_mean(clean):
    usual = clean.predict_proba(NEW.assign(acoustic_2=TABLE.acoustic_2.mean()))
    for value in -9999, 1e39:
        spoiled = clean.predict_proba(NEW.assign(acoustic_2=value))
        np.testing.assert_allclose(spoiled, usual, atol=1e-4)


def test_a_dash_is_a_label_only_beside_a_plus():
    table = pd.DataFrame({"speaker": list("abc")})
    assert labelled_rows(table, ["+", "-", "+"], None)[0].tolist() == ["+", "-", "+"]
    with pytest.raises(ValueError, match="no missing values. Received: '-' in row 1"):
        labelled_rows(table, ["good", " - ", "bad"], None)


def test_rows_of_weight_zero_and_the_scale_of_the_weights_change_nothing(clean):
    table = pd.concat([TABLE, NEW.assign(label="other")])
    model = SentimentClassifier().fit(table, sample_weight=[7] * len(TABLE) + [0] * len(NEW))
    np.testing.assert_allclose(model.predict_proba(NEW), clean.predict_proba(NEW), atol=1e-6)


def test_the_heavier_of_two_contradicting_sets_of_labels_wins():
    table = pd.concat([TABLE.assign(label=sign * TABLE.acoustic_0) for sign in (1, -1)])
    table["trust"] = np.repeat([1, 50], len(TABLE))
    model = SentimentRegressor().fit(table, sample_weight="trust")
    assert model.score(NEW, -NEW.acoustic_0) > 0.95


def test_weighing_a_class_multiplies_its_odds(clean):
    model = SentimentClassifier().fit(TABLE, sample_weight=np.where(TABLE.label == "pos", 4, 1))
    before, after = (np.diff(np.log(one.predict_proba(NEW))) for one in (clean, model))
    assert np.median(after - before) == pytest.approx(np.log(4), abs=0.25)


@pytest.mark.parametrize("weight", [-1, np.inf, "heavy", 0])
def test_bad_weights_are_refused(weight):
    with pytest.raises(ValueError, match="`sample_weight` must hold finite numbers of 0 or more"):
        SentimentClassifier().fit(TABLE, sample_weight=[weight] * len(TABLE))


@pytest.mark.parametrize(
    ("policy", "preset"), [("mixed_float16", "paper"), ("mixed_bfloat16", "default")]
)
def test_mixed_precision_gives_the_same_model_and_is_left_alone(policy, preset, monkeypatch):
    monkeypatch.setattr("keras_sal.estimators.presets.paper.MAX_EPOCHS", 1)
    model = SentimentClassifier(preset, sal=preset == "default")
    expected = model.fit(TABLE).predict_proba(NEW)
    keras.config.set_dtype_policy(policy)
    try:
        with mock.patch("keras.config.set_dtype_policy", side_effect=AssertionError):
            found = model.fit(TABLE).predict_proba(NEW)
    finally:
        keras.config.set_dtype_policy("float32")
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_an_encoder_that_cannot_be_used_is_not_passed_over_in_silence():
    with pytest.warns(UserWarning, match="`encoder` is not used, as there is no text"):
        SentimentClassifier(encoder=word_encoder).fit(TABLE)
    with pytest.raises(ValueError, match="`sal` must be one of"):
        SentimentClassifier("paper", sal="uniform").fit(TABLE)
