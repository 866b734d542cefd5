import io
import re

import keras
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.sentiment.data import planted
from keras_sal import SALModel, audit, plots
from keras_zoo_core.plots import name_labels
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
    assert str(tied).startswith("A plain model does worse on new speakers: from the acoustic")
    assert "strongly tied" in tied.verdict and "shows most in the acoustic" in tied.verdict
    assert not re.search("SAL|Cram|_", str(tied))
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


def test_each_branch_of_a_model_gets_its_own_heat_map():
    x, y, groups = arrays()
    inputs = keras.Input((5,))
    branches = [keras.layers.Dense(width, name=f"of_{width}")(inputs) for width in (2, 3)]
    network = keras.Model(inputs, keras.layers.Dense(1)(keras.layers.concatenate(branches)))
    model = SALModel.from_model(network, ["of_2", "of_3"])
    effects = model.select(x, y, groups=groups)
    panels = plots.speaker_effects(model).axes[:-1]
    assert [branch.shape[1] for branch in effects] == [2, 3]
    for panel, branch in zip(panels, effects, strict=True):
        np.testing.assert_array_equal(panel.images[0].get_array(), branch)


@given(
    st.lists(st.text("ab_1/", min_size=1, max_size=6), min_size=2, unique=True), st.integers(0, 9)
)
def test_names_that_differ_still_do_in_a_figure(endings, words):
    names = [f"{'centre_' * words}{ending}_recorded_in_the_morning" for ending in endings]
    labels = name_labels(names)
    assert len(set(labels)) == len(names) and "centre" not in "".join(labels)
    assert max(len(line) for label in labels for line in label.split("\n")) <= 18


def test_no_setting_or_modality_is_passed_over_in_silence():
    table = utterances()[["speaker", "acoustic_0"]]
    ratings = (2 * table.acoustic_0).round()
    assert list(audit(table, ratings, intensity=True).label_by_speaker) == ["0 or below", "above 0"]
    with pytest.warns(UserWarning, match="no text, so the audit does not use `encoder`"):
        audit(table, ratings > 0, encoder=word_encoder)
    lone = table.acoustic_0.where(table.speaker == table.speaker[0])
    with pytest.warns(UserWarning, match="leaves out visual"):
        audit(table.assign(visual_0=lone), ratings > 0)
    with pytest.raises(ValueError, match="`encoder_prefix` has no use with `model`"):
        audit(table, ratings > 0, model=keras.Sequential(), encoder_prefix="query: ")


@pytest.mark.parametrize("features", ["constant", "noise"])
def test_a_probe_that_learned_nothing_does_not_lean(features):
    speaker, rng = np.repeat(np.arange(12), 40), np.random.default_rng(0)
    label = (speaker % 2 == 1) == (rng.random(480) < 0.9)
    values = rng.normal(size=(480, 3)) if features == "noise" else np.ones((480, 3))
    found = audit(pd.DataFrame(values).add_prefix("acoustic_"), label, speaker)
    assert found.modalities.gap.acoustic > 0.1  # which alone would pass for leaning
    assert not found.modalities.leans.any() and found.verdict.startswith("Nothing was learned")
    assert "SAL" not in found.verdict
