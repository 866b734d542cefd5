"""What every public layer owes to a model that uses it."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_mvae
import keras_sal
from keras_zoo_core.layers.masks import mask_of, with_mask
from tests.contract.zoo import LAYERS, MODELS, flat, policy

each_layer = pytest.mark.parametrize("name", LAYERS)
MASK = np.arange(5) < np.array([[5], [3], [1]])


def one_or_list(parts):
    return parts[0] if len(parts) == 1 else parts


def arrays(name):
    rng = np.random.default_rng(0)
    return [rng.normal(size=(3, *shape)).astype("float32") for shape in LAYERS[name][1]]


def in_a_model(name):
    make, shapes = LAYERS[name]
    inputs = one_or_list([keras.Input(shape) for shape in shapes])
    return keras.Model(inputs, make()(inputs))


def test_every_public_layer_and_model_is_in_this_suite_and_has_an_example():
    exported = [getattr(package, n) for package in (keras_mvae, keras_sal) for n in package.__all__]
    classes = [one for one in exported if isinstance(one, type) and issubclass(one, keras.Layer)]
    assert len(classes) > 10
    for one in classes:
        assert one.__name__ in LAYERS | MODELS
        assert ">>>" in one.__doc__


@each_layer
def test_it_declares_its_output_and_survives_saving(name, tmp_path):
    model, x = in_a_model(name), one_or_list(arrays(name))
    assert model.output.shape[1:] == model(x).shape[1:]
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.layers[-1].get_config() == model.layers[-1].get_config()
    np.testing.assert_array_equal(loaded(x), model(x))


@each_layer
@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_gives_nearly_the_same(name, precision):
    exact, x = in_a_model(name), one_or_list([tf.constant(part) for part in arrays(name)])
    with policy(precision):
        mixed = in_a_model(name)
    mixed.set_weights(exact.get_weights())
    np.testing.assert_allclose(flat(mixed(x)), flat(exact(x)), atol=0.15)
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = mixed(x, training=True)
    assert outputs.dtype.name == mixed.output.dtype == mixed.layers[-1].compute_dtype
    assert np.isfinite(flat(tape.gradient(outputs, x))).all()


@pytest.mark.parametrize("name", [name for name in LAYERS if len(LAYERS[name][1][0]) == 2])
@pytest.mark.filterwarnings("error:.*destroy the mask")
def test_masks_pass_through_and_padding_does_not_count(name):
    layer = LAYERS[name][0]()

    def run(padding):
        parts = [np.where(MASK[..., None], part, padding) for part in arrays(name)]
        outputs = layer(one_or_list([with_mask(np.float32(part), MASK) for part in parts]))
        np.testing.assert_array_equal(mask_of(outputs), MASK)
        return flat([np.asarray(outputs)[MASK], layer.losses])

    np.testing.assert_allclose(run(padding=0.0), run(padding=2.0), atol=1e-6)


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        ("add", [10, 2]),
        ("subtract", [-6, 2]),
        ("multiply", [16, 2]),
        ("average", [5, 2]),
        ("maximum", [8, 2]),
        ("minimum", [2, 2]),
    ],
)
def test_fusion_leaves_out_an_input_where_it_is_masked(operator, expected):
    long = with_mask(np.full((1, 3, 1), 2, "float32"), np.array([[True, True, False]]))
    short = with_mask(np.full((1, 3, 1), 8, "float32"), np.array([[True, False, False]]))
    merged = keras_mvae.MergeFusion(operator)([long, short])
    assert np.ravel(merged)[:2].tolist() == expected
    assert np.ravel(mask_of(merged)).tolist() == [True, True, False]
