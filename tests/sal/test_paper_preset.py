import gzip

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from keras_sal import SentimentClassifier, load_model, paper_cnn
from keras_sal.data.word_vectors import look_up, read_word_vectors
from keras_sal.estimators.presets import paper
from keras_sal.networks.cnn import WordConvolutions
from keras_zoo_core.encoders import load_encoder
from tests.core.tiny_checkpoint import write_checkpoint
from tests.helpers import word_encoder
from tests.sal.made_up import BAD, FILLER, GOOD, utterances

NEW = utterances(seed=1)


def test_the_text_network_has_the_authors_sizes():
    representation, head = paper_cnn({"text": (60, 300)})
    shapes = [tuple(w.shape) for w in representation.weights + head.weights if len(w.shape) > 1]
    assert shapes == [(3, 3, 1, 25), (2, 2, 25, 50), (14 * 74 * 50, 200), (200, 1)]


def test_skipping_the_padding_changes_nothing():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 60, 20)) * (np.arange(60) < np.array([[0], [3], [21], [60]]))[..., None]
    layer, stock = WordConvolutions(seed=0), keras.Sequential([keras.Input((60, 20, 1))])
    for filters, size in (25, 3), (50, 2):
        stock.add(keras.layers.Conv2D(filters, size, activation="tanh"))
        stock.add(keras.layers.MaxPooling2D(2))
    assert not np.any(layer(x[:1]))
    stock.set_weights([rng.normal(0, 0.1, weight.shape) for weight in stock.weights])
    layer.set_weights(stock.get_weights())
    expected = np.asarray(stock(x[..., None]))
    np.testing.assert_allclose(layer(x), expected - expected.mean(2, keepdims=True), atol=1e-5)


def write_vectors(path, words, vectors):
    binary = ".bin" in path.suffixes
    lines = [] if "glove" in path.name else [b"%d %d" % vectors.shape]
    for word, vector in zip(words, vectors, strict=True):
        numbers = vector.astype("<f4").tobytes() if binary else " ".join(map(str, vector)).encode()
        lines.append(word.encode() + b" " + numbers)
    content = b"\n".join(lines) + b"\n"
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def test_all_three_modalities_with_frames_gaps_and_a_vector_file(tmp_path):
    words = GOOD + BAD + FILLER
    file = write_vectors(tmp_path / "glove.txt", words, word_encoder(words, 16))
    table, new = (
        t.assign(acoustic_0=[np.full(7, value) for value in t.acoustic_0])
        for t in (utterances(speakers=36), NEW)
    )
    table.loc[::9, list(table.filter(like="visual"))] = np.nan
    model = SentimentClassifier("paper", word_vectors=file).fit(table)
    shapes = {name: x.shape[1:] for name, x in model.network_inputs(new).items()}
    assert shapes == {"text": (60, 16), "acoustic": (5, 4), "visual": (1, 6)}
    # The words decide the label. Without them the best rule reads the sound, whose classes lie
    # 1.2 * sqrt(4) deviations apart. The model must beat that rule by two standard errors.
    by_sound = norm.cdf(1.2)
    assert (
        model.score(new, new.label) > by_sound + 2 * (by_sound * (1 - by_sound) / len(new)) ** 0.5
    )
    expected = model.predict_proba(new)
    model.save(tmp_path / "model.keras")
    assert b"zanzibar" not in (tmp_path / "model.keras").read_bytes()
    loaded = load_model(tmp_path / "model.keras", word_vectors=file.rename(tmp_path / "moved.txt"))
    np.testing.assert_allclose(loaded.predict_proba(new), expected, atol=1e-6)
    np.testing.assert_allclose(loaded.predict_proba(new[3:4]), expected[3:4], atol=1e-5)


def test_sal_retrains_the_head_alone_and_with_the_noise_that_is_set(monkeypatch):
    def weights(noise_scale, **options):
        monkeypatch.setattr(paper, "GRID", [{"noise_scale": [noise_scale]}])
        model = SentimentClassifier("paper", modalities=["acoustic"], **options).fit(utterances())
        assert model.uses_sal_ == (noise_scale > 0)
        return [np.concatenate(half, axis=None) for half in model.preset_.weights]

    monkeypatch.setattr(paper, "MAX_EPOCHS", 2)
    plain, refitted, noisy = weights(0.0, sal=False), weights(0.0), weights(3.0)
    np.testing.assert_array_equal(noisy[0], plain[0])
    assert np.abs(refitted[1] - plain[1]).max() > 1e-4
    assert np.abs(noisy[1] - refitted[1]).max() > 1e-4


def test_words_come_from_any_encoder_or_its_token_table(tmp_path):
    function, transformer = load_encoder(word_encoder), load_encoder(write_checkpoint(tmp_path))
    np.testing.assert_array_equal(look_up(GOOD, None, function), word_encoder(GOOD))
    table = look_up(GOOD, "token_table", transformer)
    np.testing.assert_array_equal(table, transformer.word_vectors(GOOD))
    with pytest.raises(ValueError, match="needs a transformer"):
        look_up(GOOD, "token_table", function)


@given(
    st.lists(st.text("abé字", min_size=1, max_size=4), min_size=1, max_size=6, unique=True),
    st.sampled_from(["glove.txt", "glove.txt.gz", "w2v.vec", "w2v.bin", "w2v.bin.gz"]),
)
def test_every_file_form_gives_the_same_vectors(tmp_path_factory, words, name):
    vectors = word_encoder([*words, "x"], 3)
    path = write_vectors(tmp_path_factory.getbasetemp() / name, [*words, "I"], vectors)
    found = read_word_vectors(path, ["unknown", "i", *words[::-1]])
    np.testing.assert_allclose(found, [[0, 0, 0], *vectors[::-1]], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", b""), ("a.txt", b"not vectors at all\n"), ("a.bin", b"2 3\nx 12"), ("a.gz", b"x 1")],
)
def test_other_files_are_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match="must be a word2vec or GloVe file"):
        read_word_vectors(tmp_path / name, ["x"])
