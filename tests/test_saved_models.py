"""Models saved in each format must keep their scores. tests/models/make.py makes them."""

import json

import numpy as np
import pytest

from keras_zoo_core.saving import FORMAT_VERSION
from tests.models.make import FOLDER, RECIPES, load, scores

MODELS = sorted(FOLDER.glob("format-*/*.keras"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_saved_model_keeps_its_scores_also_when_saved_again(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    rows, outputs = expected["rows"], np.array(expected["outputs"])
    # From format 2 on, a checkpoint runs in int8, whose rounding depends on the processor.
    is_rounded = path.parent.name != "format-1" and b'"precision": "fast"' in path.read_bytes()
    tolerance = max(1e-3, 0.02 * outputs.std() * is_rounded)
    assert np.ptp(outputs, axis=0).max() > 10 * tolerance
    model = load(path)
    np.testing.assert_allclose(scores(model, rows), outputs, atol=tolerance)
    model.save(tmp_path / path.name)
    np.testing.assert_allclose(scores(load(tmp_path / path.name), rows), outputs, atol=tolerance)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_each_format_has_a_model_of_each_preset(version):
    expected = set(RECIPES) - ({"sorter"} if version < 3 else set())
    assert {path.stem for path in MODELS if path.parent.name == f"format-{version}"} == expected
