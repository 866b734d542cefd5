"""What every public model owes to its user: it trains, saves, exports and reads well."""

import re
import warnings
from functools import cache
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from keras_sal import SALModel
from tests.contract.processes import in_new_process
from tests.contract.zoo import GROUPS, MODELS, VECTORS, WORDS, Y, compiled, fit, flat, policy

each_model = pytest.mark.parametrize("name", MODELS)
RELEASED = sorted(Path(__file__).parent.glob("saved/*/*.keras"))


@cache
def trained(name):
    make, x = MODELS[name]
    model = compiled(make(), keras.optimizers.SGD(momentum=0.5), run_eagerly=True)
    fit(model, x)
    return model, x


def reload(path, name, weights):
    """The loaded model's outputs and optimizer, and the outputs of a new one with `weights`."""
    warnings.simplefilter("error", UserWarning)
    loaded, (make, x) = keras.saving.load_model(path), MODELS[name]
    rebuilt = make()
    rebuilt(x)
    rebuilt.set_weights(weights)
    slots = [slot.numpy() for slot in loaded.optimizer.variables]
    return flat(loaded(x)), flat(slots), flat(rebuilt(x))


@each_model
def test_it_reloads_in_a_new_process_with_its_optimizer(name, tmp_path):
    """Exactly: that process may use other kernels, so it also computes what is expected."""
    model, path = trained(name)[0], tmp_path / "model.keras"
    model.save(path)
    outputs, slots, expected = in_new_process(reload, path, name, model.get_weights())
    np.testing.assert_array_equal(outputs, expected)
    np.testing.assert_array_equal(slots, flat([slot.numpy() for slot in model.optimizer.variables]))
    assert slots[0] == 1, "the step count"


def train_without_words():
    model = compiled(MODELS["SALModel, paper_cnn"][0]())
    silent = WORDS | {"text": np.zeros_like(WORDS["text"])}
    logs = model.pretrain(silent, Y, groups=GROUPS, epochs=1, verbose=0).history
    return flat([logs, model(silent)])


def test_the_papers_cnn_takes_a_batch_without_words_under_onednn():
    assert np.isfinite(in_new_process(train_without_words)).all()


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}-{path.stem}")
@pytest.mark.filterwarnings("ignore:.*destroy the mask", "error:Skipping")
def test_released_files_keep_their_outputs_also_when_saved_again(path, tmp_path):
    x = dict(np.load(path.with_suffix(".npz")))
    outputs, weights = x.pop("outputs"), x.pop("weights")
    keras.saving.load_model(path).save(tmp_path / "again.keras")
    for model in map(keras.saving.load_model, (path, tmp_path / "again.keras")):
        np.testing.assert_array_equal(flat(model.get_weights()), weights)
        np.testing.assert_allclose(np.hstack(keras.tree.flatten(model(x))), outputs, atol=1e-6)


@each_model
def test_a_saved_model_keeps_the_inputs_names_and_types(name, tmp_path):
    model, x = trained(name)
    model.export(tmp_path, verbose=False)
    serve = tf.saved_model.load(tmp_path).signatures["serving_default"]
    specs = serve.structured_input_signature[1]
    assert {n: spec.dtype for n, spec in specs.items()} == {n: a.dtype for n, a in x.items()}
    np.testing.assert_allclose(flat(serve(**x)), flat(model(x)), atol=1e-5)


@each_model
def test_litert_runs_it_by_the_inputs_names(name, tmp_path):
    model, x = trained(name)
    model.export(tmp_path / "model.tflite", format="litert", verbose=False)
    run = Interpreter(str(tmp_path / "model.tflite")).get_signature_runner()
    np.testing.assert_allclose(flat(run(**x)), flat(model(x)), atol=1e-4)


def test_halves_that_declare_no_inputs_export_what_they_were_called_on(tmp_path):
    model = SALModel(keras.layers.Embedding(3, 2), keras.layers.Dense(1))
    model(np.int32([0, 2]))
    model.save(tmp_path / "model.keras")
    keras.saving.load_model(tmp_path / "model.keras").export(tmp_path / "saved", verbose=False)
    serve = tf.saved_model.load(tmp_path / "saved").signatures["serving_default"]
    assert serve.structured_input_signature[1] == {
        "inputs": tf.TensorSpec([None], "int32", "inputs")
    }


@each_model
def test_the_summary_names_its_layers_and_knows_their_sizes(name):
    model, lines = trained(name)[0], []
    model.summary(print_fn=lambda text, **_: lines.append(text), line_length=200)
    assert "unbuilt" not in lines[0] and "?" not in lines[0]
    for layer in model.layers:
        automatic = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(layer).__name__).lower()
        assert not re.fullmatch(rf"{automatic}(_\d+)?", layer.name)


@cache
def first_update(name, precision):
    make, x = MODELS[name]
    keras.utils.set_random_seed(0)
    with policy(precision):
        # Keras's own `fit` takes long to trace, and is not what is tested.
        is_eager = name in ("TFN", "LMF", "MulT") or precision == "float32"
        model = compiled(make(), run_eagerly=is_eager)
    is_scaled = isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
    assert is_scaled == (precision == "mixed_float16")
    if is_scaled:
        model.optimizer.initial_scale = 64.0  # or the first steps go to finding a scale
    before = flat(model.get_weights())
    fit(model, x, shuffle=False)
    return flat(model.get_weights()) - before


@each_model
@pytest.mark.parametrize(("precision", "bits"), [("mixed_float16", 11), ("mixed_bfloat16", 8)])
def test_mixed_precision_takes_the_step_of_float32(name, precision, bits):
    """A gradient passes a few dozen roundings, each of which errs by at most 2 ** -bits of it."""
    exact, mixed = first_update(name, "float32"), first_update(name, precision)
    assert 0 < np.linalg.norm(mixed - exact) < 32 * 2.0**-bits * np.linalg.norm(exact)


@pytest.mark.parametrize(
    ("name", "layer"), [("TFN", None), ("LMF", "fusion"), ("MulT", "sound_embedding")]
)
def test_sal_cuts_the_fusion_networks(name, layer):
    plain, x = trained(name)
    model = SALModel.from_model(plain, layer)
    np.testing.assert_allclose(model(x), plain(x), atol=1e-6)
    model.select(x, Y, groups=GROUPS)
    assert len(keras.tree.flatten(model.speaker_effects_)) == (len(VECTORS) if layer is None else 1)
