import io

import keras
import numpy as np
import pytest

from benchmarks.sentiment.data import planted
from keras_sal import SALModel, SentimentClassifier, SentimentRegressor, audit, evaluate, plots
from tests.helpers import word_encoder
from tests.sal.made_up import arrays, halves, utterances


def draw(figure):
    figure.savefig(io.BytesIO(), format="svg")
    return figure.axes[0]


@pytest.fixture(scope="module")
def tied():
    table = planted(seed=100)[0]
    noise = np.random.default_rng(0).normal(size=len(table))
    return audit(table.assign(visual_0=noise, speaker=r"$\oops_" + table.speaker.astype(str) + "$"))


def test_a_planted_confound_is_named(tied):
    assert tied.modalities.leans.to_dict() == {"acoustic": True, "visual": False}
    assert tied.modalities.speaker_accuracy.round(1).tolist() == [1, 0]
    assert tied.p_value < 1e-20 and tied.cramers_v == pytest.approx(0.8, abs=0.05)
    assert str(tied).startswith("A plain model does worse on new speakers: on acoustic")
    assert "strongly tied" in tied.verdict and "shows most in acoustic" in tied.verdict
    assert tied.by_speaker.acoustic.mean() == pytest.approx(tied.modalities.speaker_split.iloc[0])


def test_a_recognisable_speaker_alone_raises_no_alarm():
    table = utterances()
    table.loc[::3, "text"] = ""
    found = audit(table, encoder=word_encoder)
    assert found.verdict.startswith("No clear sign") and "not clearly tied" in found.verdict
    assert found.modalities.speaker_accuracy.idxmax() == "visual"
    assert found.modalities.speaker_split.text > 0.95


def test_layers_are_audited_and_intensities_split():
    x, _, groups = arrays(rows=120)
    blind = keras.layers.Dense(2, kernel_initializer="zeros", name="blind")
    model = keras.Sequential([keras.Input((5,)), keras.layers.Identity(name="copy"), blind])
    found = audit(x, x[:, 0], groups, model=model)
    identified = found.modalities.speaker_accuracy
    assert identified["copy"] > 0.5 > identified["blind"]
    assert list(found.label_by_speaker) == ["0 or below", "above 0"]


def test_audit_figures_show_the_data_and_keep_names_as_text(tied):
    assert len(draw(plots.label_by_speaker(tied)).patches) == 2 * 40
    bars = draw(plots.speaker_identification(tied)).patches
    assert [bar.get_width() for bar in bars] == tied.modalities.speaker_accuracy.tolist()
    assert draw(plots.speaker_effects(tied)).images[0].get_array().shape == (40, 100)
    assert len(draw(plots.accuracy_by_speaker(tied)).lines) == 2
    model, (x, y, groups) = SALModel(*halves()), arrays()
    effects = model.select(x, y, groups=groups)
    np.testing.assert_array_equal(draw(plots.speaker_effects(model)).images[0].get_array(), effects)


def test_cross_validation_keeps_speakers_apart_and_finds_the_gain(monkeypatch):
    table, fit, seen = planted(seed=100)[0], SentimentClassifier.fit, []

    def recording_fit(self, rows, *labels):
        seen.append(frozenset(rows.speaker))
        return fit(self, rows, *labels)

    monkeypatch.setattr(SentimentClassifier, "fit", recording_fit)
    found = evaluate(SentimentClassifier(), table, folds=2)
    first, second = set(seen)
    assert not first & second
    accuracy = found.scores.xs("accuracy", level="metric")
    assert accuracy.value.is_monotonic_increasing and (accuracy.low < accuracy.high).all()
    assert accuracy.value["with SAL"] == (found.predictions["with SAL"] == table.label).mean()
    assert found.p_value < 0.05 and "SAL clearly helps" in str(found)
    assert len(draw(plots.curves(found)).lines) == 3
    assert draw(plots.before_and_after(found)).get_title() == "Accuracy"


def test_a_fitted_model_is_scored_as_it_is(fitted):
    new = utterances(seed=1)
    found = evaluate(fitted, new)
    assert found.scores.value["with SAL", "accuracy"] == fitted.score(new, new.label)
    with pytest.raises(ValueError, match=r"the model's classes.* Received: \['NEG', 'POS'\]"):
        evaluate(fitted, new, new.label.str.upper())


def test_a_regressor_is_scored_on_intensity():
    table = utterances().filter(regex="acoustic|speaker")
    found = evaluate(SentimentRegressor().fit(table, "acoustic_0"), table, "acoustic_0")
    assert found.scores.value["with SAL", "mae"] < 0.1 < found.scores.value["constant guess", "mae"]
    assert str(found).startswith("Mean error on 12 speakers")
    assert len(plots.before_and_after(found).axes) == 3
