import io

import keras
import numpy as np
import pandas as pd
import pytest

from benchmarks.sentiment.data import planted
from keras_sal import SALModel, audit, plots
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


@pytest.mark.parametrize("features", ["constant", "noise"])
def test_a_probe_that_learned_nothing_does_not_lean(features):
    speaker, rng = np.repeat(np.arange(12), 40), np.random.default_rng(0)
    label = (speaker % 2 == 1) == (rng.random(480) < 0.9)
    values = rng.normal(size=(480, 3)) if features == "noise" else np.ones((480, 3))
    found = audit(pd.DataFrame(values).add_prefix("acoustic_"), label, speaker)
    assert found.modalities.gap.acoustic > 0.1  # which alone would pass for leaning
    assert not found.modalities.leans.any() and found.verdict.startswith("Nothing was learned")
    assert "SAL" not in found.verdict
