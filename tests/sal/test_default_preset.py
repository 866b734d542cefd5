"""The default preset's solvers, each against another way to the same answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from keras_sal import SALModel, SentimentClassifier
from keras_sal.data.speakers import balancing_weights
from keras_sal.estimators.presets.default.calibration import calibrate
from keras_sal.estimators.presets.default.trials import HeadSetting, LinearHead
from keras_sal.estimators.task import SentimentTraining, Task
from tests.core.tiny_checkpoint import MAX_LENGTH
from tests.sal.made_up import arrays, halves, utterances
from tests.sal.test_accurate_preset import masked_checkpoint, sentences


def training(classes, y):
    task = Task(classes)
    return SentimentTraining(task, task.targets(y), np.arange(len(y)) % 4, np.ones(len(y)))


def test_an_experts_head_is_the_one_that_sal_model_solves():
    x, y, groups = arrays()
    model = SALModel(*halves(hidden=0, activation=None), noise="directions", noise_scale=3.0)
    model.solve_head(x, y, groups=groups, ridge=0.1)
    head = LinearHead(x.astype(float), training(2, y), reweighted=False)
    expected = model.head.get_weights()[0]
    np.testing.assert_allclose(head.kernel(HeadSetting("directions", 3, 0.1)), expected, atol=1e-5)
    assert np.abs(head.kernel(HeadSetting("directions", 0, 0.1)) - expected).max() > 0.02


@given(st.integers(0, 99), st.sampled_from([1e-4, 1, 1e4]))
def test_calibration_is_logistic_regression_in_which_a_contrary_expert_has_no_say(seed, scale):
    rng, y = np.random.default_rng(seed), np.arange(300) % 3 == 0
    scores = scale * (rng.normal(size=(3, 300, 1)) + np.outer([1, 0.8, -2], y)[:, :, None])
    found = calibrate(scores, training(2, y.astype(int)))
    soft = (300 * y + 1) / 302
    x = np.tile(scores[:2, :, 0].T / scale, (2, 1))
    peer = LogisticRegression(C=1e9, tol=1e-8).fit(x, np.repeat([1, 0], 300), np.r_[soft, 1 - soft])
    np.testing.assert_allclose(found.weights * scale, [*peer.coef_[0], 0], atol=2e-3)
    np.testing.assert_allclose(found.bias, peer.intercept_, atol=2e-3)


def test_balancing_weights_by_hand():
    # Half of the rows are of each class. The second speaker has only one.
    speakers, classes = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 1, 1])
    found = balancing_weights(speakers, classes, np.ones(6))
    np.testing.assert_allclose(found, [2 / 3, 2 / 3, 2 / 3, 2, 1, 1])


@given(st.integers(0, 99))
def test_balanced_speakers_share_one_mix_and_keep_their_weight(seed):
    rng, speakers, classes = np.random.default_rng(seed), np.arange(40) % 4, np.arange(40) % 3
    weights = rng.exponential(size=40)
    cells = np.zeros((4, 3))
    np.add.at(cells, (speakers, classes), balancing_weights(speakers, classes, weights))
    expected = np.outer(np.bincount(speakers, weights), np.bincount(classes, weights))
    np.testing.assert_allclose(cells, expected / weights.sum())


def test_a_modality_that_is_too_wide_is_read_on_its_main_components(monkeypatch):
    monkeypatch.setattr("keras_sal.estimators.presets.default.experts._MAX_WIDTH", 1)
    table, new = (utterances(seed, 30).filter(regex="acoustic|label|speaker") for seed in (0, 1))
    model = SentimentClassifier().fit(table)
    assert model.score(new, new.label) > 0.83  # one column alone allows 0.73, and all four 0.88


@pytest.mark.parametrize("preset", ["default", "accurate"])
def test_the_end_of_a_long_text_counts(preset, tmp_path):
    folder = masked_checkpoint(tmp_path)
    options = {"fine_tune": folder} if preset == "accurate" else {}
    model = SentimentClassifier(preset, encoder=folder, **options)
    model.fit(*sentences(0, 200), groups=np.arange(200) % 10)
    opening = "so" + " w5" * 4 * MAX_LENGTH
    texts = [opening + word * 4 * MAX_LENGTH for word in (" w5", " w0")]
    for name, (plain, turning) in model.network_inputs(texts).items():
        assert np.abs(plain - turning).max() > 1e-3, name
    plain, turning = model.predict_proba(texts)[:, 1]
    assert plain < 0.5 < turning
