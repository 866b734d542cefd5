import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from keras_sal import SentimentClassifier, load_model
from keras_sal.estimators import accurate, fine_tuning
from keras_zoo_core.encoders import load_encoder
from tests.core.tiny_checkpoint import write_checkpoint


def sentences(seed, rows):
    """Made up: three good words and three bad ones, with one label in ten wrong."""
    rng = np.random.default_rng(seed)
    words = rng.integers(0, 6, rows)
    texts = [f"so w{word}" + " w9" * (word % 2) for word in words]
    return texts, (words < 3) != (rng.random(rows) < 0.1)


def responsive_checkpoint(folder):
    """Random layer normalisations would all but erase the text, so make them the usual ones."""
    file = write_checkpoint(folder) / "model.safetensors"
    weights = load_file(file)
    for name in weights:
        if name.endswith(".bias") or "LayerNorm" in name:
            weights[name] = np.full_like(weights[name], name.endswith(".weight"))
    save_file(weights, file)
    return folder


def blind(texts):
    return np.ones((len(texts), 2))


def test_lower_and_upper_blocks_together_are_the_transformer(tmp_path):
    lower = fine_tuning.LowerBlocks(load_encoder(write_checkpoint(tmp_path)))
    states = lower.states(["w1 w2", "w3"], keep=True)
    for found, cached in zip(states, lower.states(["w1 w2", "w3"]), strict=True):
        np.testing.assert_array_equal(found, cached)
    upper = fine_tuning.UpperBlocks(lower, outputs=1)
    upper.start_from(lower, states)
    expected = lower.encoder.token_vectors(["W1 w2. It was [MASK].", "W3. It was [MASK]."])
    features = upper.in_batches(upper.features, states)
    np.testing.assert_allclose(features, fine_tuning.summarise(expected), atol=1e-4)


def test_fine_tuning_learns_leaves_the_encoder_alone_and_reloads(tmp_path, monkeypatch):
    # A tiny random network needs larger steps than a pretrained one.
    monkeypatch.setattr(fine_tuning, "_LEARNING_RATE", 1.5e-4)
    monkeypatch.setattr(fine_tuning, "EPOCHS", 15)
    verdicts = iter([np.ones(1), np.zeros(1)])  # let the fine-tuned blocks win their vote
    monkeypatch.setattr(accurate, "rescaled_errors", lambda *_: next(verdicts))
    folder = responsive_checkpoint(tmp_path / "checkpoint")
    pretrained = load_encoder(folder).token_vectors(["w1 w2"])[0]
    model = SentimentClassifier("accurate", encoder=blind, fine_tune=folder)
    model.fit(*sentences(0, 300), groups=np.arange(300) % 10)
    texts, labels = sentences(1, 200)
    votes = model.network_inputs(texts)["fine_tuned"][:, 0]
    assert np.corrcoef(votes, labels)[0, 1] > 0.4 and model.score(texts, labels) > 0.8
    start = load_encoder(folder).checkpoint.weights()["encoder.layer.1.attention.self.query.weight"]
    assert 0 < np.abs(model.preset_.state["fine_tuned"]["weights"][0] - start.T).max() < 0.1
    np.testing.assert_array_equal(load_encoder(folder).token_vectors(["w1 w2"])[0], pretrained)
    model.save(tmp_path / "model.keras")
    loaded, together = load_model(tmp_path / "model.keras", blind), model.predict_proba(texts)
    np.testing.assert_allclose(loaded.predict_proba([texts[7], ""])[0], together[7], atol=1e-4)
    assert loaded.predict_proba([""])[0, 1] == pytest.approx(sentences(0, 300)[1].mean(), abs=0.02)


def test_a_collapsed_fine_tuning_gets_no_vote(tmp_path, monkeypatch):
    monkeypatch.setattr(fine_tuning, "_LEARNING_RATE", 1e-12)
    model = SentimentClassifier("accurate", encoder=blind, fine_tune=write_checkpoint(tmp_path))
    model.fit(*sentences(0, 100), groups=np.arange(100) % 10)
    assert "fine_tuned" not in model.network_inputs(["so w1 w2"])
