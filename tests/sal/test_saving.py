import json

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_sal import (
    GaussianSamplingLayer,
    SALModel,
    SentimentClassifier,
    SentimentRegressor,
    paper_cnn,
)
from keras_zoo_core.saving import ModelFileError, load_state, save_state
from tests.helpers import run_python, word_encoder
from tests.sal.made_up import arrays, halves, utterances

NEW = utterances(seed=1)
X, Y, GROUPS = arrays()
RELOAD = """
import json, sys, keras, keras_sal
from tests.helpers import word_encoder
from tests.sal.test_saving import NEW, WORDS, X
load = lambda name: keras.saving.load_model(f"{sys.argv[1]}/{name}.keras")
classifier = keras_sal.SentimentClassifier.load(f"{sys.argv[1]}/classifier.keras", word_encoder)
outputs = classifier.predict_proba(NEW), load("sal")(X), load("layer")(X), load("cnn")(WORDS)
settings = classifier.extractor_, classifier.columns_, load("sal").noise, load("sal").trained
print(json.dumps([[keras.ops.convert_to_numpy(o).tolist() for o in outputs], settings]))
"""
WORDS = {"text": X.reshape(1, 12, 20), "acoustic": X[None, :5]}


@pytest.fixture(scope="module")
def networks():
    sal = SALModel(*halves(), noise="directions")
    sal.compile("adam", "binary_crossentropy", metrics=["accuracy"])
    sal.fit(X, Y, groups=GROUPS, epochs=1)
    entry = keras.Input((5,))
    layer = keras.Model(entry, GaussianSamplingLayer(seed=0)([entry, entry]))
    cnn = SALModel(*paper_cnn({"text": (12, 20), "acoustic": (5, 5)}, seed=0))
    return {"sal": (sal, X), "layer": (layer, X), "cnn": (cnn, WORDS)}


def test_everything_reloads_in_a_new_process(fitted, networks, tmp_path):
    fitted.save(tmp_path / "classifier.keras")
    expected = [fitted.predict_proba(NEW)]
    for name, (model, x) in networks.items():
        expected.append(model(x))
        model.save(tmp_path / f"{name}.keras")
    outputs, settings = json.loads(run_python(RELOAD, tmp_path))
    for found, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-6)
    assert settings == [
        {"acoustic": "builtin", "sequences": False},
        fitted.columns_,
        "directions",
        True,
    ]


def test_networks_export_to_saved_model(fitted, networks, tmp_path):
    exports = networks | {"classifier": (fitted.network_, fitted.network_inputs(NEW))}
    for name, (model, x) in exports.items():
        expected = model(x)
        model.export(str(tmp_path / name), verbose=False)
        served = tf.saved_model.load(str(tmp_path / name))
        np.testing.assert_allclose(served.serve(x), expected, atol=1e-5)


def test_the_file_holds_no_text_or_speaker_and_asks_for_its_encoder(fitted, tmp_path):
    fitted.save(path := tmp_path / "model.keras")
    content = path.read_bytes()
    assert b"acoustic_3" in content and b"zanzibar" not in content and b"person-" not in content
    with pytest.raises(ValueError, match="pass it again as `encoder`"):
        SentimentClassifier.load(path)
    with pytest.raises(ModelFileError, match="holds a SentimentClassifier, not a SentimentRegr"):
        SentimentRegressor.load(path, word_encoder)
    state = load_state(path, "sentiment model")
    state["learned"]["mixture"].pop()
    save_state(path, "sentiment model", state)
    with pytest.raises(ModelFileError, match="is damaged"):
        SentimentClassifier.load(path, word_encoder)
