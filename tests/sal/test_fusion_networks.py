import contextlib

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from keras_sal import LMF, TFN, CrossModalBlock, LowRankFusion, MulT, TensorFusion
from keras_sal.networks.fusion.cross_modal import TemporalEmbedding

NETWORKS = pytest.mark.parametrize("network", [TFN, LMF, MulT])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def test_tensor_fusion_holds_every_product():
    fused = TensorFusion()([np.array([[2.0, 3.0]]), np.array([[5.0]]), np.array([[7.0]])])
    assert fused.numpy().tolist() == [[70, 10, 14, 2, 105, 15, 21, 3, 35, 5, 7, 1]]


def test_low_rank_fusion_is_a_dense_layer_on_the_full_tensor():
    inputs, layer = [normal(5, width, seed=width) for width in (2, 3, 4)], LowRankFusion(6, rank=2)
    layer(inputs)
    layer.bias.assign(normal(6))
    kernel = np.einsum("iru,jru,kru->ijku", *(f.numpy() for f in layer.factors)).reshape(-1, 6)
    expected = TensorFusion()(inputs).numpy() @ kernel + normal(6)
    np.testing.assert_allclose(layer(inputs), expected, atol=1e-5)


def test_a_cross_modal_block_follows_its_equations():
    target, source, block = normal(3, 4), normal(5, 4, seed=1), CrossModalBlock(heads=1)
    found = block([target[None], source[None]])[0]

    def norm(x):
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)

    query, key, value, out = (w.reshape(4, 4) for w in block.attention.get_weights()[::2])
    weights = softmax(norm(target) @ query @ (norm(source) @ key).T / 2, axis=1)
    middle = norm(weights @ norm(source) @ value @ out + norm(target))
    expanded = np.maximum(middle @ block.expand.get_weights()[0], 0)
    np.testing.assert_allclose(found, expanded @ block.contract.kernel.numpy() + middle, atol=1e-4)


def test_positions_are_sines_and_cosines():
    layer = TemporalEmbedding(4)
    layer.build((None, 2, 1))
    layer.set_weights([np.zeros((3, 1, 4))])
    expected = [[np.sin(t), np.cos(t), np.sin(t / 100), np.cos(t / 100)] for t in (1, 2)]
    np.testing.assert_allclose(layer(np.ones((1, 2, 1)))[0], expected, atol=1e-6)


@NETWORKS
def test_it_learns_what_needs_two_modalities_at_once(network):
    x = {"first": normal(900, 2), "second": normal(900, 2, seed=1)}
    y = (x["first"][:, 0] > 0) != (x["second"][:, 0] > 0)
    known, new = ({k: v[rows] for k, v in x.items()} for rows in (np.s_[:600], np.s_[600:]))
    keras.utils.set_random_seed(0)
    model = network({"first": 2, "second": 2}, units=8, dropout=0.0)
    model.compile(keras.optimizers.SGD(0.1, momentum=0.9), "binary_crossentropy")
    batches = tf.data.Dataset.from_tensor_slices((known, y[:600])).batch(60, drop_remainder=True)
    model.fit(batches.repeat(20), shuffle=False, verbose=0)
    assert ((model(new).numpy()[:, 0] > 0.5) == y[600:]).mean() > 0.9
    both = np.hstack(list(x.values()))
    assert LogisticRegression().fit(both[:600], y[:600]).score(both[600:], y[600:]) < 0.65


@NETWORKS
def test_padding_changes_nothing(network):
    model = network({"words": (None, 3), "sound": (None, 2), "face": 4}, units=4)
    x = {"words": normal(2, 3, 3), "sound": normal(2, 5, 2), "face": normal(2, 4)}
    padded = x | {"words": np.pad(x["words"], [(0, 0), (0, 4), (0, 0)])}
    padded["sound"] = np.pad(x["sound"], [(0, 0), (2, 1), (0, 0)])
    np.testing.assert_allclose(model(padded), model(x), atol=1e-5)
    assert not np.allclose(model(x | {"sound": x["sound"][:, :4]}), model(x), atol=1e-6)


@pytest.mark.parametrize("network", [TFN, LMF])
def test_gaps_in_a_sequence_never_reach_cudnn(network, monkeypatch):
    """Keras checks the mask before it runs cuDNN's kernel, so pretending to have a GPU shows it."""
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
    frames = np.float32([[0, 0, 0], [0, 1, 1], [1, 0, 1]])[..., None]
    model = network({"sound": (None, 1), "text": 2}, units=2)
    reached = []
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._assert_valid_mask", reached.append)
    assert np.isfinite(model({"sound": frames, "text": normal(3, 2)})).all()
    assert not reached
    with contextlib.suppress(Exception):  # there is no kernel to run after the check
        keras.layers.LSTM(2)(frames, mask=tf.constant(frames[..., 0] > 0))
    assert reached, "the control"


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: TFN({"text": 4}), "at least two names"),
        (lambda: LMF({"a": 4, "b": 4}, rank=0), "`rank` must be a whole number"),
        (lambda: MulT({"a": 4, "b": 4}, heads=5), "`heads` must divide the width, 32"),
        (lambda: TFN(dict.fromkeys("abcde", 4)), "at most 1,048,576 products"),
        (lambda: TensorFusion()([keras.Input((3, 2))] * 2), "Pool each sequence"),
    ],
)
def test_bad_settings_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
