import numpy as np
import pytest

from keras_sal import GaussianSamplingLayer

G = np.ones((4000, 3), "float32")
H = np.tile(np.float32([0, 1, -2]), (4000, 1))


def test_noise_has_the_scale_of_h_in_training_only():
    layer = GaussianSamplingLayer(stddev=0.5, seed=0)
    np.testing.assert_array_equal(layer([G, H]), G)
    noisy = np.asarray(layer([G, H], training=True))
    np.testing.assert_allclose(noisy.mean(0), 1, atol=0.05)
    np.testing.assert_allclose(noisy.std(0), [0, 0.5, 1], atol=0.04)
    assert abs(np.corrcoef(noisy[:, 1], noisy[:, 2])[0, 1]) < 0.05


def test_shared_noise_runs_along_h():
    noise = np.asarray(GaussianSamplingLayer(shared=True, seed=0)([G, H], training=True)) - G
    np.testing.assert_allclose(noise[:, 2], -2 * noise[:, 1], atol=1e-5)
    assert noise[:, 1].std() > 0.9


def test_a_seed_repeats_the_stream_and_each_call_moves_on():
    first = GaussianSamplingLayer(2.0, seed=3)
    second = GaussianSamplingLayer.from_config(first.get_config())
    draw = first([G, H], training=True)
    np.testing.assert_array_equal(draw, second([G, H], training=True))
    assert not np.array_equal(draw, first([G, H], training=True))


def test_bad_arguments():
    with pytest.raises(ValueError, match="`stddev` must be .* Received: -1"):
        GaussianSamplingLayer(-1)
    for inputs in G, [G, H[:, :2]]:
        with pytest.raises(ValueError, match="two tensors of one shape"):
            GaussianSamplingLayer()(inputs)
