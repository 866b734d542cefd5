import numpy as np
import pytest

from keras_sal import SentimentClassifier, fine_tuning, load_model
from keras_zoo_core.encoders import load_encoder
from tests.core.tiny_checkpoint import reference_states, write_checkpoint


def sentences(seed, rows):
    """Made up: positive when one of two words is among the first three. Capitals are unknown."""
    words = np.random.default_rng(seed).integers(0, 8, (rows, 3))
    texts = [" ".join(["so", *(f"w{n}" for n in row), "w9" * (row[0] % 2)]) for row in words]
    return texts, (words < 2).any(1)


def blind(texts):
    return np.ones((len(texts), 2))


def test_lower_and_upper_blocks_together_are_the_transformer(tmp_path):
    lower = fine_tuning.LowerBlocks(load_encoder(write_checkpoint(tmp_path)))
    states = lower.states(["w1 w2", "w3"], keep=True)
    for found, cached in zip(states, lower.states(["w1 w2", "w3"]), strict=True):
        np.testing.assert_array_equal(found, cached)
    upper = fine_tuning.UpperBlocks(lower, outputs=1)
    upper.start_from(lower, states)
    expected = [reference_states(tmp_path, f"{text}. It was [MASK].") for text in ("W1 w2", "W3")]
    features = upper.in_batches(upper.features, states)
    np.testing.assert_allclose(features, fine_tuning.summarise(expected), atol=1e-4)


def test_fine_tuning_helps_leaves_the_encoder_alone_and_reloads(tmp_path, monkeypatch):
    # A tiny random network needs larger steps than a pretrained one.
    monkeypatch.setattr(fine_tuning, "_LEARNING_RATE", 5e-3)
    monkeypatch.setattr(fine_tuning, "EPOCHS", 25)
    folder = write_checkpoint(tmp_path / "checkpoint")
    pretrained = load_encoder(folder).network.get_weights()
    model = SentimentClassifier("accurate", encoder=blind, fine_tune=folder)
    model.fit(*sentences(0, 300), groups=np.arange(300) % 10)
    chosen, (texts, labels) = model.settings_["transformer"], sentences(1, 200)
    assert chosen["fine_tuned"] and chosen["error_both"] < chosen["error_frozen"]
    assert model.score(texts, labels) > 0.85
    assert all(map(np.array_equal, pretrained, load_encoder(folder).network.get_weights()))
    model.save(tmp_path / "model.keras")
    loaded, together = load_model(tmp_path / "model.keras", blind), model.predict_proba(texts)
    np.testing.assert_allclose(loaded.predict_proba([texts[7], ""])[0], together[7], atol=1e-4)
    assert loaded.predict_proba([""])[0, 1] == pytest.approx(sentences(0, 300)[1].mean(), abs=0.02)
