import sys

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.speed import encoding
from keras_zoo_core.encoders import load_encoder, restore_encoder
from keras_zoo_core.encoders.batching import group_by_length, pack, split_windows
from keras_zoo_core.encoders.pooling import unit_rows
from tests.core.tiny_checkpoint import WORDS, reference_states, write_checkpoint
from tests.helpers import word_encoder

_rng = np.random.default_rng(0)
# Enough to fill whole batches, which take the XLA path, and to leave a part-filled one.
TEXTS = [" ".join(_rng.choice(WORDS, _rng.integers(0, 16))) for _ in range(200)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_checkpoint(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_ZOO_CACHE", str(tmp_path / "cache"))


def test_vectors_match_a_plain_numpy_transformer(folder):
    encoder, expected = load_encoder(folder), [reference_states(folder, text) for text in TEXTS]
    np.testing.assert_allclose(encoder.encode(TEXTS), [e.mean(0) for e in expected], atol=1e-5)
    tokens = np.vstack(encoder.token_vectors(TEXTS))
    np.testing.assert_allclose(tokens, np.vstack(expected), atol=1e-5)


def test_any_layer_can_be_read_for_given_ids(folder):
    encoder = load_encoder(folder)
    assert encoder.special_ids == (2, 3)
    assert encoder.pieces([" ".join(WORDS), ""]) == [list(range(4, 44)), []]
    for layer in 0, 1, 2:
        for _ in "computed", "cached":
            (states,) = encoder.layer_states([[2, 5, 6, 3]], layer, keep=True)
            np.testing.assert_allclose(states, reference_states(folder, "w1 w2", layer), atol=1e-5)


def test_a_long_text_starts_with_the_same_tokens_however_sparse(folder):
    texts = ["w1 w2 " * 2000, "w1" + " " * 2000 + "w2 " + "w1 w2 " * 9, " " * 827 + "w1 w2 " * 9]
    assert load_encoder(folder).tokenize(texts) == [[2, *[5, 6] * 5, 3]] * 3


def test_long_documents_are_read_to_their_end(folder):
    encoder = load_encoder(folder)
    windows = [" ".join(WORDS[start : start + 10]) for start in (0, 15, 30)]
    top, middle = encoder.encode_documents([" ".join(WORDS)])
    for vector, layers in (top, 2), (middle, 1):
        expected = np.mean([reference_states(folder, text, layers) for text in windows], (0, 1))
        np.testing.assert_allclose(vector[0], expected, atol=1e-5)
    assert not np.allclose(encoder.encode([" ".join(WORDS)]), top, atol=1e-2)


@given(st.lists(st.integers(1, 600), min_size=1, max_size=60))
def test_packing_holds_each_sequence_once(lengths):
    sequences = [[index + 1] * length for index, length in enumerate(lengths)]
    found = []
    for batch in pack(sequences):
        for index, (row, columns) in batch.places.items():
            assert batch.positions[row, columns].tolist() == list(range(lengths[index]))
            attended = batch.ids[row][batch.mask[row] == batch.mask[row, columns.start]]
            assert attended.tolist() == sequences[index]
            found.append(index)
    assert sorted(found) == list(range(len(lengths)))


@given(st.lists(st.integers(1, 600), min_size=1, max_size=60), st.integers(1, 600))
def test_grouping_holds_each_sequence_once_among_its_equals(lengths, tokens):
    batches = [batch for share in group_by_length(lengths, tokens) for batch in share]
    assert sorted(sum(batches, [])) == list(range(len(lengths)))
    for batch in batches:
        (length,) = {lengths[index] for index in batch}
        assert len(batch) * length <= max(tokens, length)


def test_mixed_lengths_need_little_padding():
    sequences = [[1] * length for length in np.random.default_rng(0).integers(3, 129, 500)]
    assert np.mean(np.concatenate([batch.mask.ravel() == 0 for batch in pack(sequences)])) < 0.08


@given(st.integers(0, 200), st.integers(1, 30), st.integers(2, 5))
def test_windows_fit_and_reach_both_ends(length, size, limit):
    windows = split_windows(list(range(length)), size, limit)
    joined = sum(windows, [])
    assert len(windows) <= limit and max(map(len, windows)) <= size
    assert len(set(joined)) == len(joined) == min(length, size * limit)
    assert not length or (joined[0], joined[-1]) == (0, length - 1)


def test_changed_weights_are_another_revision(tmp_path):
    encoder = load_encoder(write_checkpoint(tmp_path / "model"))
    before, reference = encoder.encode(["w1"]), encoder.reference()
    changed = load_encoder(write_checkpoint(tmp_path / "model", seed=1))
    assert not np.allclose(changed.encode(["w1"]), before)
    with pytest.raises(ValueError, match="must be the one that the model was trained with"):
        restore_encoder(reference)
    moved = restore_encoder(reference, write_checkpoint(tmp_path / "moved"))
    np.testing.assert_array_equal(moved.encode(["w1"]), before)


def test_a_hub_module_runs_only_when_the_caller_gives_it(tmp_path, monkeypatch):
    module = tf.Module()
    module.__call__ = tf.function(
        lambda texts: tf.cast(tf.strings.length(texts), "float32")[:, None],
        input_signature=[tf.TensorSpec([None], tf.string)],
        autograph=False,
    )
    tf.saved_model.save(module, str(tmp_path / "module"))
    encoder = load_encoder(f"tfhub:{tmp_path / 'module'}")
    (tmp_path / "tensorflow_text.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert encoder.encode(["abc", "a"]).tolist() == [[3], [1]]
    assert sys.modules.pop("tensorflow_text")
    monkeypatch.setattr(sys, "path", sys.path[1:])
    assert load_encoder(tmp_path / "module", prefix="q: ").encode(["abc"]) == [[6]]
    with pytest.raises(ValueError, match="may not run.*pass it again"):
        restore_encoder(encoder.reference())
    with pytest.raises(ValueError, match="lacks config.json"):
        restore_encoder(encoder.reference() | {"kind": "transformer"})
    assert restore_encoder(encoder.reference(), tmp_path / "module").encode(["ab"]) == [[2]]


def test_bad_input_is_named(tmp_path):
    with pytest.raises(ValueError, match="model_type` must be one of.*'gpt2'"):
        load_encoder(write_checkpoint(tmp_path / "other", model_type="gpt2"))
    with pytest.raises(ValueError, match="`precision` must be one of 'float32', 'fast'"):
        load_encoder(word_encoder, precision="int4")
    damaged = write_checkpoint(tmp_path / "damaged")
    (damaged / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ValueError, match="damaged file.*model.safetensors"):
        load_encoder(damaged).encode(["w1"])
    with pytest.raises(ValueError, match="must be a folder or a model.*no/such/folder"):
        load_encoder("no/such/folder")
    with pytest.raises(ValueError, match=r"one vector for each text.*shape \(1,\)"):
        load_encoder(lambda texts: [1.0]).encode(["a"])
    with pytest.raises(ValueError, match="`encoder output` must be finite"):
        load_encoder(lambda texts: [[np.nan]]).encode(["a"])
    with pytest.raises(TypeError, match="must be a list of texts. Received: str"):
        load_encoder(word_encoder).encode("a")
    with pytest.raises(ValueError, match="at most 5,000,000 characters.*row 1"):
        load_encoder(word_encoder).encode(["a", "a" * 5_000_001])


def test_the_benchmarks_quick_size_runs(real_data, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["encoding", "--quick"])
    encoding.main()
    assert "| AUROC, float32 | AUROC, int8 |" in capsys.readouterr().out


@pytest.mark.peers
@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "sentence-transformers/distiluse-base-multilingual-cased-v1",
        "sentence-transformers/all-MiniLM-L6-v2",
        "ibm-granite/granite-embedding-107m-multilingual",
    ],
)
def test_vectors_match_sentence_transformers(name):
    from sentence_transformers import SentenceTransformer

    texts = ["Olá, MUNDO! ", "这部电影很好看", "", "a long and winding road " * 150]
    ours, theirs = load_encoder(name), SentenceTransformer(name, device="cpu").float()
    np.testing.assert_allclose(ours.encode(texts), theirs.encode(texts), atol=1e-4)
    tokens = np.vstack(theirs.encode(texts, output_value="token_embeddings"))
    np.testing.assert_allclose(np.vstack(ours.token_vectors(texts)), tokens, atol=1e-4)
    fast = load_encoder(name, precision="fast").encode(texts)
    assert np.vecdot(unit_rows(fast), unit_rows(ours.encode(texts))).min() > 0.995


@pytest.mark.peers
def test_what_sentence_transformers_saves_is_honoured(tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense

    theirs = SentenceTransformer(
        "sentence-transformers/all-MiniLM-L6-v2",
        device="cpu",
        prompts={"query": "query: "},
        default_prompt_name="query",
        truncate_dim=12,
    )
    theirs.max_seq_length = 20
    theirs.set_pooling_include_prompt(False)
    theirs.append(Dense(384, 16, use_residual=True))
    theirs.save(str(tmp_path))
    texts = ["Hello there", "a long and winding road " * 20]
    expected = SentenceTransformer(str(tmp_path), device="cpu").encode(texts)
    np.testing.assert_allclose(load_encoder(tmp_path).encode(texts), expected, atol=1e-4)
