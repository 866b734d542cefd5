import numpy as np
import pandas as pd
import pytest

from keras_sal import SentimentClassifier, load_model
from keras_sal.data.schema import Schema
from tests.sal.made_up import utterances

NEW = utterances(seed=1, speakers=30)


def measurements(*names):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(40, len(names))), columns=names)


def test_which_columns_are_modalities():
    table = measurements(
        *("eeg_alpha", "eeg_beta", "verbal_0", "rater_1", "rater_2", "clip_start", "clip_end"),
        *("skin_conductance", "age"),
    )
    assert Schema.of(table).needed_columns() == {
        "verbal": ["verbal_0"],
        "eeg": ["eeg_alpha", "eeg_beta"],
    }
    assert Schema.of(table, ["skin"]).needed_columns() == {"skin": ["skin_conductance"]}
    with pytest.raises(ValueError, match="'gaze' has no columns"):
        Schema.of(table, ["gaze"])
    with pytest.raises(ValueError, match="must be a list of names"):
        Schema.of(table, "eeg")


def test_columns_that_look_like_ratings_count_only_when_named():
    table = measurements("acoustic_0").assign(panel_a=[1, 5] * 20, panel_b=[2, 4] * 20)
    with pytest.warns(UserWarning, match=r"panel_\* are not used"):
        assert list(Schema.of(table).widths) == ["acoustic"]
    assert list(Schema.of(table, ["acoustic", "panel"]).widths) == ["acoustic", "panel"]


def test_it_learns_from_eeg_and_asks_only_for_the_columns_that_count(tmp_path):
    table, new = (
        t.drop(columns="text").rename(columns=lambda name: name.replace("acoustic", "eeg"))
        for t in (utterances(), NEW)
    )
    SentimentClassifier().fit(table.assign(eeg_channels=4)).save(tmp_path / "model.keras")
    model, needed = load_model(tmp_path / "model.keras"), [f"eeg_{n}" for n in range(4)]
    assert list(model.columns_) == ["visual", "eeg"]
    assert model.required_columns_ == {"eeg": needed}
    assert model.score(new[needed], new.label) > 0.85
    np.testing.assert_array_equal(model.predict_proba(new[needed]), model.predict_proba(new))
    with pytest.raises(ValueError, match=r"the 4 eeg column.*without \['eeg_2'\]"):
        model.predict(new.drop(columns="eeg_2"))


def test_a_modality_that_only_stands_in_for_another_may_be_left_out():
    table = utterances().filter(regex="acoustic|label|speaker")
    model = SentimentClassifier().fit(table.assign(verbal_0=1.0 * (table.label == "pos")))
    assert list(model.required_columns_) == ["verbal"]
    assert list(model.optional_columns_) == ["acoustic"]
    assert model.predict({"verbal_0": [0.0, 1.0]}).tolist() == ["neg", "pos"]
    assert model.score(NEW.assign(verbal_0=np.nan), NEW.label) > 0.8
