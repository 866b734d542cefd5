import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_sal import SentimentClassifier, SentimentRegressor, load_model
from keras_sal.estimators.adaptation import ScoreModel


def voices(seed, speakers, moods=4, rows=32, one_mood=False):
    """Each mood raises one column, and each speaker's imprint shifts all of them."""
    rng = np.random.default_rng(seed)
    speaker = np.repeat(np.arange(speakers), rows)
    label = speaker % moods if one_mood else rng.integers(moods, size=len(speaker))
    imprint = rng.normal(0, 0.9, (speakers, moods))
    features = 2.8 * np.eye(moods)[label] + imprint[speaker] + rng.normal(size=(len(label), moods))
    return pd.DataFrame(features).add_prefix("acoustic_").assign(label=label, speaker=speaker)


NEW = voices(1, 60)


@pytest.fixture(scope="module")
def model():
    return SentimentClassifier().fit(voices(0, 20))


def accuracy(model, table, groups=None):
    return (model.predict(table, groups=groups) == table.label).mean()


def test_adapting_gains_on_the_true_speakers_and_not_on_shuffled_ones(model):
    plain, shuffled = accuracy(model, NEW), np.random.default_rng(0).permutation(NEW.speaker)
    assert accuracy(model, NEW, "speaker") > plain + 0.05
    assert accuracy(model, NEW, shuffled) == pytest.approx(plain, abs=0.015)


def test_a_speaker_in_one_mood_is_safe_where_centring_is_not(model):
    table, columns = voices(2, 60, one_mood=True), list(NEW.filter(like="acoustic"))
    centred = table.copy()
    centred[columns] += NEW[columns].mean() - table.groupby("speaker")[columns].transform("mean")
    assert accuracy(model, centred) < 0.35
    assert accuracy(model, table, "speaker") > accuracy(model, table) - 0.02


def test_it_does_not_adapt_if_training_speakers_keep_to_one_mood():
    model = SentimentClassifier().fit(voices(0, 20, one_mood=True))
    assert model.adaptation_ == 0
    np.testing.assert_array_equal(model.predict_proba(NEW, "speaker"), model.predict_proba(NEW))


def test_a_speaker_depends_on_their_own_rows_alone_and_survives_saving(model, tmp_path):
    together, rows = model.predict_proba(NEW, "speaker"), (NEW.speaker == 7).to_numpy()
    model.save(tmp_path / "model.keras")
    alone = load_model(tmp_path / "model.keras").predict_proba(NEW[rows][::-1], ["ann"] * 32)
    np.testing.assert_allclose(alone[::-1], together[rows], atol=1e-5)


def test_rows_without_a_speaker_or_an_input_are_not_adapted_and_do_not_count(model):
    table = pd.concat([NEW[:32], NEW[32:34], NEW[:1] * np.nan])
    adapted = model.predict_proba(table, [*["ann"] * 32, None, " ", "ann"])
    np.testing.assert_allclose(adapted[:32], model.predict_proba(NEW[:32], "speaker"), atol=1e-5)
    np.testing.assert_array_equal(adapted[32:], model.predict_proba(table)[32:])
    with pytest.raises(ValueError, match="35 in `table`, 2 in `groups`"):
        model.predict(table, groups=["ann", "bob"])


def test_intensities_adapt_too():
    rng, speaker = np.random.default_rng(0), np.repeat(np.arange(60), 25)
    label = rng.uniform(-2, 2, len(speaker))
    smile = label + rng.normal(0, 0.8, 60)[speaker] + rng.normal(0, 0.3, len(speaker))
    table = pd.DataFrame({"visual_smile": smile, "label": label, "speaker": speaker})
    model, new = SentimentRegressor().fit(table[:500]), table[500:]
    before, after = (np.abs(model.predict(new, g) - new.label).mean() for g in (None, "speaker"))
    assert after < 0.85 * before


@given(st.floats(-1.5, 1.5), st.integers(1, 20), st.integers(1, 20))
def test_with_classes_far_apart_the_imprint_is_the_shrunken_offset(offset, low, high):
    means = np.array([[-10.0], [10.0]])
    model = ScoreModel(np.eye(1), means, variance=0.5, shares=np.array([0.5, 0.5]))
    scores = np.repeat(means, [low, high], axis=0) + offset
    found = model.imprints(scores, np.zeros(low + high, int))
    np.testing.assert_allclose(found, offset * (low + high) / (low + high + 2), atol=1e-3)
