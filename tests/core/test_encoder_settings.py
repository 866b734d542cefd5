import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from keras_zoo_core.encoders import load_encoder, restore_encoder
from tests.core.tiny_checkpoint import (
    WIDTH,
    WORDS,
    reference_states,
    write_checkpoint,
    write_json,
    write_modules,
)
from tests.helpers import word_encoder

PROMPTED = {"prompts": {"query": "w9 "}, "default_prompt_name": "query"}


@pytest.fixture
def folder(tmp_path):
    return write_checkpoint(tmp_path / "model")


def assert_encodes(encoder, text, expected):
    np.testing.assert_allclose(encoder.encode([text])[0], expected, atol=1e-5)


def add_dense(folder, **weights):
    dense = {"activation_function": "torch.nn.Tanh", "bias": False, "use_residual": True}
    write_modules(folder, Dense=dense)
    named = {f"{name}.weight": weight.astype("float32") for name, weight in weights.items()}
    save_file(named, folder / "1_Dense/model.safetensors")


def test_pooling_follows_the_checkpoint(folder):
    write_modules(folder, Pooling={"pooling_mode_cls_token": True}, Normalize={})
    first = reference_states(folder, "w1 w2")[0]
    assert_encodes(load_encoder(folder), "w1 w2", first / np.linalg.norm(first))


def test_the_tokenizers_limit_holds_unless_the_model_states_one(folder):
    text = "w1 w2 w3 w4 w5"
    assert_encodes(load_encoder(folder), text, reference_states(folder, text).mean(0))
    write_json(folder, "tokenizer_config.json", {"model_max_length": 4})
    assert_encodes(load_encoder(folder), text, reference_states(folder, "w1 w2").mean(0))
    write_json(folder, "sentence_bert_config.json", {"max_seq_length": 5})
    assert load_encoder(folder).max_length == 5
    write_json(folder, "sentence_bert_config.json", {})
    write_json(folder, "tokenizer_config.json", {"model_max_length": 1e30})
    assert load_encoder(folder).max_length == 12


def test_a_prefix_replaces_the_default_prompt_and_is_recorded(folder):
    write_json(folder, "config_sentence_transformers.json", PROMPTED)
    for prefix, read in (None, "w9 w1"), ("w5 w6 ", "w5 w6 w1"), ("", "w1"):
        reference = load_encoder(folder, prefix=prefix).reference()
        restored = restore_encoder(json.loads(json.dumps(reference)))
        assert_encodes(restored, "w1", reference_states(folder, read).mean(0))


def test_every_window_starts_with_the_prefix(folder):
    top, _ = load_encoder(folder, prefix="w9 ").encode_documents([" ".join(WORDS[:18])])
    windows = [" ".join(["w9", *WORDS[start : start + 9]]) for start in (0, 9)]
    expected = np.mean([reference_states(folder, text) for text in windows], (0, 1))
    np.testing.assert_allclose(top[0], expected, atol=1e-5)
    with pytest.raises(ValueError, match="No text fits.*take 12"):
        load_encoder(folder, prefix="w9 " * 10).encode(["w1"])


def test_pooling_can_leave_the_prompt_out(folder):
    write_modules(folder, Pooling={"pooling_mode": "mean", "include_prompt": False})
    expected = reference_states(folder, "w9 w1 w2")[2:].mean(0)
    assert_encodes(load_encoder(folder, prefix="w9 "), "w1 w2", expected)


def test_a_function_keeps_its_prefix():
    reference = load_encoder(word_encoder, "one", prefix="query ").reference()
    assert_encodes(restore_encoder(reference, word_encoder), "a", word_encoder(["query a"])[0])
    with pytest.raises(ValueError, match="must have the prefix 'query '"):
        restore_encoder(reference, load_encoder(word_encoder))


def test_dense_residuals_and_truncation_are_honoured(folder):
    mean = reference_states(folder, "w1").mean(0)
    add_dense(folder, linear=np.eye(WIDTH))
    assert_encodes(load_encoder(folder), "w1", np.tanh(mean) + mean)
    add_dense(folder, linear=np.eye(3, WIDTH), residual=2 * np.eye(3, WIDTH))
    write_json(folder, "config_sentence_transformers.json", {"truncate_dim": 2})
    assert_encodes(load_encoder(folder), "w1", (np.tanh(mean) + 2 * mean)[:2])


def test_a_format_1_reference_ignores_what_its_version_ignored(folder):
    add_dense(folder, linear=np.eye(WIDTH))
    reference = {key: load_encoder(folder).reference()[key] for key in ("kind", "name", "revision")}
    write_json(folder, "tokenizer_config.json", {"model_max_length": 4})
    write_json(folder, "config_sentence_transformers.json", PROMPTED)
    text, today = "w1 w2 w3 w4", load_encoder(folder, precision="fast")
    expected = np.tanh(reference_states(folder, text).mean(0))
    assert not np.allclose(load_encoder(folder).encode([text]), expected, atol=0.1)
    for given in None, folder, today:
        restored = restore_encoder(reference, given)
        assert_encodes(restored, text, expected)
        assert_encodes(restore_encoder(restored.reference()), text, expected)


@pytest.mark.parametrize(
    ("file", "key", "value"),
    [
        ("tokenizer_config.json", "truncation_side", "left"),
        ("config_sentence_transformers.json", "model_type", "SparseEncoder"),
        ("config_sentence_transformers.json", "default_prompt_name", "unknown"),
        ("sentence_bert_config.json", "transformer_task", "fill-mask"),
        ("1_Normalize/config.json", "module_input_name", "token_embeddings"),
    ],
)
def test_what_is_not_honoured_is_refused(folder, file, key, value):
    write_json(write_modules(folder, Normalize={}), file, {key: value})
    with pytest.raises(ValueError, match=f"{key}` must be one of.*{value}"):
        load_encoder(folder)
