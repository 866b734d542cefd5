import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_mvae import MVAE, PosteriorCollapseWarning, VAEBottleneck


def two_views(rows=64):
    rng = np.random.default_rng(0)
    source = rng.normal(size=(rows, 2))
    return {"a": source @ rng.normal(size=(2, 5)), "b": source @ rng.normal(size=(2, 3))}


def small(**settings):
    return MVAE({"a": 5, "b": 3}, **{"hidden_dims": (6,), "latent_dim": 2, "seed": 0, **settings})


def test_bottleneck_hand_worked_kl_and_noise():
    layer = VAEBottleneck(2, beta=0.5, seed=0)
    layer.build((None, 1))
    layer.set_weights([np.array([[1.0, 2.0]]), np.zeros(2), np.zeros((1, 2)), np.log([1.0, 4.0])])
    rows = np.ones((4000, 1), "float32")
    np.testing.assert_allclose(layer(rows)[0], [1, 2])
    # (1 + 1 - 1 - 0) / 2 + (4 + 4 - 1 - log 4) / 2, summed over dimensions and not over rows.
    assert float(layer.losses[0]) == pytest.approx(0.5 * (4 - np.log(2)))
    samples = np.asarray(layer(rows, training=True))
    np.testing.assert_allclose([samples.mean(0), samples.std(0)], [[1, 2], [1, 2]], atol=0.1)


def test_bottleneck_noise_follows_its_seed():
    rows = np.ones((3, 2), "float32")
    first, same, other = (VAEBottleneck(2, seed=seed) for seed in (1, 1, 2))
    draw = np.asarray(first(rows, training=True))
    np.testing.assert_array_equal(draw, same(rows, training=True))
    assert not np.allclose(draw, other(rows, training=True))
    assert not np.allclose(draw, first(rows, training=True))


def test_loss_is_summed_over_dimensions_and_skips_what_is_missing():
    model = small(beta=2.0)
    model.set_weights([np.zeros_like(weight) for weight in model.get_weights()])
    model.bottleneck.mean.bias.assign([1.0, 1.0])
    rows = {"a": np.ones((2, 5)), "b": np.array([[2.0] * 3, [np.nan] * 3])}
    assert model.evaluate(rows, verbose=0)[:3] == pytest.approx([13, 11, 1])


def test_sample_weights_count_without_labels():
    model, rows = small(variational=False), two_views(2)
    first = {name: values[:1] for name, values in rows.items()}
    weighed = model.evaluate(rows, sample_weight=np.array([2.0, 0.0]), verbose=0)[0]
    assert weighed == pytest.approx(model.evaluate(first, verbose=0)[0])


def test_an_encoders_regularisers_join_the_loss_once():
    def loss(**penalties):
        encoder = keras.layers.Dense(1, kernel_initializer="ones", **penalties)
        rows = {"a": np.ones((1, 5)), "b": np.array([[1.0, np.nan, 1.0]])}
        return small(encoders={"a": encoder}).evaluate(rows, verbose=0)[0]

    penalty = keras.regularizers.L1(1.0)
    penalised = loss(kernel_regularizer=penalty, activity_regularizer=penalty)
    assert penalised == pytest.approx(loss() + 5 + 5)


def test_a_plain_autoencoder_learns_and_has_no_use_for_beta():
    with pytest.warns(UserWarning, match="no KL term for `beta`"):
        model, rows = small(beta=0.1, variational=False, fusion="concatenate"), two_views()
    rows["b"][:10] = np.nan
    model.compile(keras.optimizers.Adam(0.02))
    history = model.fit(rows, epochs=40, verbose=0).history
    assert history["reconstruction"][-1] < 0.2 * history["reconstruction"][0]
    assert history["active_units"][-1] == 2 and history["kl"][-1] == 0


def test_the_signature_is_spelled_out():
    assert {"modalities", "fusion", "likelihoods"} <= set(inspect.signature(MVAE).parameters)


def test_the_same_seed_gives_the_same_bits_whatever_the_model_is_called():
    def weights(name):
        model = small(name=name, modality_dropout=0.3)
        model.fit(two_views(), epochs=5, verbose=0)
        return [weight.tolist() for weight in model.get_weights()]

    assert weights("mvae_9") == weights("mvae_10")


def test_collapse_is_reported():
    model = small(beta=1e4)
    model.compile(keras.optimizers.Adam(0.02))
    dataset = tf.data.Dataset.from_tensor_slices(two_views()).batch(16)
    with pytest.warns(PosteriorCollapseWarning, match="Lower `beta`"):
        assert model.fit(dataset, epochs=25, verbose=0).history["active_units"][-1] == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"b": None}, r"modalities \['a', 'b'\]. Received: \['a'\]"),
        ({"b": np.ones((64, 4))}, r"x\['b'\]` must have the shape \(rows, 3\).*\(64, 4\)"),
        ({"b": np.ones((0, 3))}, "at least one row"),
        ({"b": np.ones((9, 3))}, r"same number of rows.*9 in `x\['b'\]`"),
        ({"b": np.tile([1, np.inf, np.nan], (64, 1))}, r"x\['b'\]` must be finite.*inf in row 0"),
    ],
)
def test_bad_input_is_named(change, message):
    rows = {name: value for name, value in (two_views() | change).items() if value is not None}
    with pytest.raises(ValueError, match=message):
        small().fit(rows)
