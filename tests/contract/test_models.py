"""What every public model owes to its user: it trains, saves, exports and reads well."""

import json
import re
from functools import cache
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from keras_sal import SALModel
from tests.contract.zoo import GROUPS, MODELS, VECTORS, Y, compiled, fit, flat, policy
from tests.helpers import run_python

each_model = pytest.mark.parametrize("name", MODELS)
RELEASED = sorted(Path(__file__).parent.glob("saved/*/*.keras"))
RELOAD = """
import json, sys, warnings, keras
from tests.contract.zoo import MODELS, flat
warnings.simplefilter("error", UserWarning)
models = [keras.saving.load_model(f"{sys.argv[1]}/{name}.keras") for name in MODELS]
outputs = [flat(model(x)).tolist() for model, (_, x) in zip(models, MODELS.values())]
print(json.dumps([outputs, [int(model.optimizer.iterations) for model in models]]))
"""


@cache
def trained(name):
    make, x = MODELS[name]
    model = compiled(make(), keras.optimizers.Adam())
    fit(model, x)
    return model, x


def test_all_reload_in_a_new_process_with_their_optimizers(tmp_path):
    for name in MODELS:
        trained(name)[0].save(tmp_path / f"{name}.keras")
    outputs, steps = json.loads(run_python(RELOAD, tmp_path))
    assert steps == [1] * len(MODELS)
    for found, (model, x) in zip(outputs, map(trained, MODELS), strict=True):
        np.testing.assert_allclose(found, flat(model(x)), atol=1e-6)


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


@pytest.mark.parametrize("name", ["MVAE", "MVAE, generative", "SALModel", "SALModel, paper_cnn"])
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


@each_model
@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
def test_it_trains_in_mixed_precision(name, precision):
    make, x = MODELS[name]
    with policy(precision):
        model = compiled(make())
    before = flat(model.get_weights())
    # Loss scaling may skip the first steps while it finds its scale.
    history = fit(model, x, batch_size=3)
    assert np.isfinite(history.history["loss"]).all() and np.isfinite(flat(model(x))).all()
    assert np.abs(flat(model.get_weights()) - before).max() > 1e-3
    is_scaled = isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
    assert is_scaled == (precision == "mixed_float16")


@pytest.mark.parametrize(
    ("name", "layer"), [("TFN", None), ("LMF", "fusion"), ("MulT", "sound_embedding")]
)
def test_sal_cuts_the_fusion_networks(name, layer):
    plain, x = trained(name)
    model = SALModel.from_model(plain, layer)
    np.testing.assert_allclose(model(x), plain(x), atol=1e-6)
    model.select(x, Y, groups=GROUPS)
    assert len(keras.tree.flatten(model.speaker_effects_)) == (len(VECTORS) if layer is None else 1)
