"""Models saved in each released format must keep their scores. All were trained on made-up data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from keras_mvae import OneClassTextClassifier
from keras_sal import load_model
from keras_zoo_core.saving import FORMAT_VERSION
from tests.helpers import word_encoder

MODELS = sorted(Path(__file__).with_name("models").glob("format-*/*.keras"))


def outputs(path, rows):
    table = pd.DataFrame(rows)
    if path.name.startswith("finder"):
        return OneClassTextClassifier.load(path, word_encoder).decision_function(table)
    return load_model(path, word_encoder).predict_proba(table)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_saved_model_keeps_its_scores(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    np.testing.assert_allclose(outputs(path, expected["rows"]), expected["outputs"], atol=1e-3)


def test_the_present_format_has_saved_models():
    assert f"format-{FORMAT_VERSION}" in {path.parent.name for path in MODELS}
