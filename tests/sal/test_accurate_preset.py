from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from keras_sal import SentimentClassifier, load_model
from keras_sal.estimators.presets.accurate import fine_tuning
from keras_zoo_core.encoders import load_encoder
from keras_zoo_core.huggingface import GRANITE
from tests.core.tiny_checkpoint import MAX_LENGTH, write_checkpoint


def sentences(seed, rows):
    """Made up: five words, which are positive if w0 or w1 is among them."""
    words = np.random.default_rng(seed).integers(0, 14, (rows, 4))
    return ["so " + " ".join(f"w{word}" for word in row) for row in words], (words < 2).any(1)


def masked_checkpoint(folder):
    """Its lower block reads each word alone, so that a sentence's mean state blurs its words."""
    file = write_checkpoint(folder) / "model.safetensors"
    weights = load_file(file)
    for name in weights:
        if name.endswith(".bias") or "LayerNorm" in name:  # random ones would erase the text
            weights[name] = np.full_like(weights[name], name.endswith(".weight"))
    weights["encoder.layer.0.attention.output.dense.weight"] *= 0
    weights["embeddings.position_embeddings.weight"] *= 0
    save_file(weights, file)
    tokenizer = folder / "tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace('"w39"', '"[MASK]"'))
    return folder


def blind(texts):
    return np.ones((len(texts), 2))


def test_the_blank_is_where_it_is_read_however_long_the_text(tmp_path):
    lower = fine_tuning.LowerBlocks(load_encoder(masked_checkpoint(tmp_path)))
    (short,), long = lower.passages(["so w1", "so" + " w1" * 100])
    assert short == [2, 1, 5, 1, 1, 1, 43, 1, 3]
    assert all(len(ids) <= MAX_LENGTH and ids[-5:] == short[-5:] for ids in long)
    assert sum(ids.count(5) for ids in long) == 100


def test_the_prompt_is_the_same_with_xlm_robertas_tokenizer():
    encoder = load_encoder(GRANITE)
    ((ids,),) = fine_tuning.LowerBlocks(encoder).passages(["GREAT FILM"])
    *words, stop = encoder.pieces(["Great film. It was."])[0]
    assert ids == [0, *words, encoder.mask_id, stop, 2]
    assert encoder.tokenize(["Great film. It was <mask>."])[0][-3] != encoder.mask_id


def test_lower_and_upper_blocks_together_are_the_transformer(tmp_path):
    lower = fine_tuning.LowerBlocks(load_encoder(masked_checkpoint(tmp_path)))
    passages = [ids for (ids,) in lower.passages(["so w1 w2", "so w3"])]
    states, upper = lower.states(passages), fine_tuning.UpperBlocks(lower, outputs=1)
    upper.start_from(lower, states)
    expected = lower.encoder.layer_states(passages, 2)
    features = upper.in_batches(upper.features, states)
    np.testing.assert_allclose(features, fine_tuning.summarise(expected), atol=1e-4)


def fit(folder, monkeypatch, learning_rate, epochs):
    monkeypatch.setattr(fine_tuning, "_LEARNING_RATE", learning_rate)
    monkeypatch.setattr(fine_tuning, "EPOCHS", epochs)
    model = SentimentClassifier("accurate", encoder=blind, fine_tune=masked_checkpoint(folder))
    return model.fit(*sentences(0, 400), groups=np.arange(400) % 10)


def test_fine_tuning_earns_its_vote_leaves_the_encoder_alone_and_reloads(tmp_path, monkeypatch):
    # A tiny random network needs larger steps than a pretrained one.
    model, (texts, labels) = fit(tmp_path / "tuned", monkeypatch, 3e-3, 15), sentences(1, 400)
    assert model.settings_["transformer"]["fine_tuned"]
    collapsed = fit(tmp_path / "collapsed", monkeypatch, 1e-12, 1)
    assert not collapsed.settings_["transformer"]["fine_tuned"]
    assert model.score(texts, labels) > collapsed.score(texts, labels) + 0.05
    np.testing.assert_allclose(
        model.network_inputs(texts)["transformer"], collapsed.network_inputs(texts)["transformer"]
    )
    model.save(tmp_path / "model.keras")
    loaded, together = load_model(tmp_path / "model.keras", blind), model.predict_proba(texts)
    np.testing.assert_allclose(loaded.predict_proba([texts[7], ""])[0], together[7], atol=1e-4)
    assert loaded.predict_proba([""])[0, 1] == pytest.approx(sentences(0, 400)[1].mean(), abs=0.02)


def test_fine_tuning_that_does_harm_gets_no_vote(tmp_path, monkeypatch):
    fine_tune = fine_tuning.fine_tune

    def on_wrong_labels(lower, states, training):
        return fine_tune(lower, states, replace(training, targets=1 - training.targets))

    monkeypatch.setattr("keras_sal.estimators.presets.accurate.preset.fine_tune", on_wrong_labels)
    model = fit(tmp_path, monkeypatch, 3e-3, 3)
    setting = model.settings_["transformer"]
    assert setting["error_both"] > setting["error_frozen"] and not setting["fine_tuned"]
    assert "fine_tuned" not in model.network_inputs(["so w1 w2"])
