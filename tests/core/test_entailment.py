import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from keras_zoo_core.encoders import load_reader
from keras_zoo_core.encoders.litert import rounded
from keras_zoo_core.huggingface import DEBERTA_ZERO_SHOT, PINNED
from tests.core.tiny_checkpoint import WORDS, reference_reading, write_checkpoint, write_reader

_rng = np.random.default_rng(0)
TEXTS = [" ".join(_rng.choice(WORDS, _rng.integers(0, 19))) for _ in range(30)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_reader(tmp_path_factory.mktemp("reader"), width=32)


def expected(folder, texts, statement):
    return map(
        np.array, zip(*(reference_reading(folder, t, statement) for t in texts), strict=True)
    )


def test_readings_match_the_equations_for_each_statement(folder):
    reader = load_reader(folder, precision="float32")
    for statement in "w1 w2", "w2 w1":
        found = reader.read(TEXTS, statement, window=19)
        for ours, exact in zip(found, expected(folder, TEXTS, statement), strict=True):
            np.testing.assert_allclose(ours, exact, atol=1e-4)


def error(states, exact):
    return np.linalg.norm(states - exact) / np.linalg.norm(exact - exact.mean(0))


def test_eight_bits_are_rounded_but_close(folder):
    _, states = load_reader(folder).read(TEXTS, "w1 w2", window=19)
    _, exact = expected(folder, TEXTS, "w1 w2")
    assert 1e-3 < error(states, exact) < 0.1


def test_a_long_text_is_read_in_passages_to_its_end(folder):
    log_odds, _ = load_reader(folder, precision="float32").read([" ".join(WORDS)], "w1", window=10)
    each, _ = expected(folder, [" ".join(WORDS[start : start + 10]) for start in (0, 15, 30)], "w1")
    np.testing.assert_allclose(log_odds, [each.mean()], atol=1e-4)


def test_a_long_statement_is_read_in_parts(folder):
    log_odds, _ = load_reader(folder, precision="float32").read(["w9"], "w1 w2 w3 w4", window=19)
    each = [reference_reading(folder, "w9", part)[0] for part in ("w1 w2", "w3 w4")]
    np.testing.assert_allclose(log_odds, [np.mean(each)], atol=1e-4)


def test_huge_weights_do_not_round_the_others_away(tmp_path):
    weights = load_file(write_reader(tmp_path, width=32) / "model.safetensors")
    kernel = weights["deberta.encoder.layer.0.output.dense.weight"]
    kernel[:, 0] = 200
    weights["deberta.encoder.layer.0.intermediate.dense.bias"][0] = -100  # so they add nothing
    save_file(weights, tmp_path / "model.safetensors")
    _, states = load_reader(tmp_path).read(TEXTS, "w1 w2", window=19)
    _, exact = expected(tmp_path, TEXTS, "w1 w2")
    kernel[:] = rounded(kernel.T).T
    save_file(weights, write_reader(tmp_path / "plain", width=32) / "model.safetensors")
    _, plainly_rounded = expected(tmp_path / "plain", TEXTS, "w1 w2")
    assert error(states, exact) < error(plainly_rounded, exact) / 4


def test_other_models_are_refused(tmp_path):
    for other in write_checkpoint(tmp_path / "bert"), write_reader(tmp_path, labels=["no", "yes"]):
        with pytest.raises(ValueError, match="DeBERTa-v3 model with the label 'entailment'"):
            load_reader(other)


@pytest.mark.peers
def test_log_odds_match_transformers():
    import torch
    from transformers import pipeline

    texts = [
        "Olá, MUNDO!",
        "My card never came.",
        "这部电影很好看",
        "a long and winding road " * 70,
    ]
    statement = "This text is a complaint."
    theirs = pipeline(
        "text-classification",
        DEBERTA_ZERO_SHOT,
        revision=PINNED[DEBERTA_ZERO_SHOT],
        dtype=torch.float32,
    )
    pairs = [theirs.tokenizer(text, statement, return_tensors="pt") for text in texts]
    logits = np.vstack([theirs.model(**pair).logits.detach() for pair in pairs])
    # The log-odds span about 15, and 8 bits move them by 0.25 (root mean square).
    for precision, tolerance in ("float32", 1e-3), ("fast", 1.0):
        ours, _ = load_reader(precision=precision).read(texts, statement, window=400)
        np.testing.assert_allclose(ours, logits[:, 0] - logits[:, 1], atol=tolerance)
