import keras
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from keras_zoo_core.encoders import litert, load_encoder, restore_encoder, transformer
from keras_zoo_core.encoders.block import TransformerBlock
from keras_zoo_core.encoders.transformer import TransformerEncoder
from tests.core.tiny_checkpoint import WORDS, reference_states, write_checkpoint, write_modules

_rng = np.random.default_rng(0)
TEXTS = [" ".join(_rng.choice(WORDS, _rng.integers(0, 12))) for _ in range(60)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    # LiteRT leaves narrower kernels in float32.
    folder = write_checkpoint(tmp_path_factory.mktemp("wide"), width=32)
    weights = load_file(folder / "model.safetensors")
    for name, weight in weights.items():
        # As in a trained model, so that a token's states depend on the token more than on biases.
        weight *= 0.5 if weight.ndim == 2 else 0.1
        weight += name.endswith("LayerNorm.weight")
    save_file(weights, folder / "model.safetensors")
    return write_modules(folder, Pooling={"pooling_mode": "cls"})


@pytest.fixture(scope="module")
def exact(folder):
    return np.array([reference_states(folder, text)[0] for text in TEXTS])


@pytest.fixture(autouse=True)
def no_cached_vectors(monkeypatch):
    monkeypatch.setenv("KERAS_ZOO_CACHE_MB", "0")


def fresh(folder, precision="fast"):
    """An encoder that has not built its network yet."""
    shared = load_encoder(folder, precision=precision)
    return TransformerEncoder(shared.checkpoint, shared.settings)


def error(vectors, expected):
    return np.linalg.norm(vectors - expected) / np.linalg.norm(expected - expected.mean(0))


def test_fast_vectors_are_rounded_but_close(folder):
    encoder = load_encoder(folder, precision="fast")
    tokens = encoder.token_vectors(TEXTS)
    states = np.vstack([reference_states(folder, text) for text in TEXTS])
    assert 1e-3 < error(np.vstack(tokens), states) < 0.05
    # Sentence vectors skip the last block's other tokens.
    np.testing.assert_allclose(encoder.encode(TEXTS), [one[0] for one in tokens], atol=1e-3)


def test_a_text_does_not_depend_on_its_neighbours(folder):
    encoder = load_encoder(folder, precision="fast")
    alone = np.vstack([encoder.encode([text]) for text in TEXTS])
    np.testing.assert_allclose(encoder.encode(TEXTS), alone, atol=1e-5)


def test_the_precision_is_recorded_and_cached_apart(folder, exact, monkeypatch):
    monkeypatch.delenv("KERAS_ZOO_CACHE_MB")
    encoder = load_encoder(folder, precision="fast")
    fast = encoder.encode(TEXTS)
    np.testing.assert_allclose(load_encoder(folder).encode(TEXTS), exact, atol=1e-4)
    for given in None, load_encoder(folder):
        restored = restore_encoder(encoder.reference(), given)
        np.testing.assert_array_equal(restored.encode(TEXTS), fast)


def test_half_precision_keeps_close_to_the_cpus_answers(folder, exact, monkeypatch):
    on_cpu = load_encoder(folder, precision="fast").encode(TEXTS)
    monkeypatch.setattr(transformer, "number_format", lambda _: "float16")
    assert 0 < error(fresh(folder).encode(TEXTS), on_cpu) < 0.85 * error(exact, on_cpu)


def test_conversion_happens_once_and_survives_a_bad_cache(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_ZOO_CACHE", str(tmp_path))
    conversions, convert = [], litert._convert
    monkeypatch.setattr(litert, "_convert", lambda build: conversions.append(1) or convert(build))

    def states():
        return fresh(folder).layer_states([[2, 5, 3]], 1)[0].tolist()

    expected = states()
    assert (states(), len(conversions)) == (expected, 1)
    (path,) = (tmp_path / "converted").iterdir()
    path.write_bytes(path.read_bytes()[:3000] + bytes(50) + path.read_bytes()[3050:-1])
    assert (states(), states(), len(conversions)) == (expected, expected, 2)
    monkeypatch.setenv("KERAS_ZOO_CACHE", str(path))  # a file, where no folder can be made
    assert (states(), len(conversions)) == (expected, 3)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_the_global_dtype_policy_changes_no_vector(folder, exact, policy, tmp_path, monkeypatch):
    expected = fresh(folder).layer_states([[2, 5, 3]], 1)
    monkeypatch.setenv("KERAS_ZOO_CACHE", str(tmp_path))
    keras.mixed_precision.set_global_policy(policy)
    try:
        np.testing.assert_allclose(fresh(folder, "float32").encode(TEXTS), exact, atol=1e-4)
        np.testing.assert_array_equal(fresh(folder).layer_states([[2, 5, 3]], 1), expected)
        block = TransformerBlock(8, 16, 2, "gelu", 1e-12)
        output = block(np.eye(3, 8, dtype="float32")[None], np.array([[1, 1, 0]]))
        assert output.dtype.name == policy.removeprefix("mixed_")
        assert np.isfinite(np.asarray(output, "float32")).all()
    finally:
        keras.mixed_precision.set_global_policy("float32")


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_blocks_shortcuts_change_nothing(norm_first):
    rng = np.random.default_rng(0)
    plain, lean = (TransformerBlock(8, 16, 2, "gelu", 1e-5, norm_first, by) for by in (False, True))
    weights = [rng.normal(0, 0.5, weight.shape) for weight in plain.weights]
    plain.set_weights(weights)
    lean.set_weights(weights)
    states = rng.normal(size=(3, 5, 8)).astype("float32")
    expected = plain(states).numpy()
    np.testing.assert_allclose(lean(states), expected, atol=1e-5)
    for block in plain, lean:
        np.testing.assert_allclose(block(states, first_only=True), expected[:, :1], atol=1e-5)
    mask, key_bias = np.array([[1, 1, 2, 2, 0]] * 3), rng.normal(size=(3, 5)).astype("float32")
    biased = plain(states, mask, key_bias).numpy()
    assert np.abs(biased - expected).max() > 0.01
    np.testing.assert_allclose(lean(states, mask, key_bias), biased, atol=1e-5)
