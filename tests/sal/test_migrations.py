"""Models saved by 0.2.0 keep their scores where today's differ. saved/make.py made the files."""

import json
from pathlib import Path

import numpy as np
import pytest

from keras_sal import load_model
from tests.models import make

FOLDER = Path(__file__).with_name("saved")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", ["exact-mix", "pair", "hidden"])
def test_parts_that_are_no_longer_made_still_score_also_when_saved_again(name, tmp_path):
    load_model(FOLDER / f"{name}.keras").save(tmp_path / "again.keras")
    model, rows = load_model(tmp_path / "again.keras"), EXPECTED[name]["rows"]
    found = model.predict_proba(rows, groups="speaker")
    np.testing.assert_allclose(found, EXPECTED[name]["outputs"], atol=1e-4)
    assert model.required_columns_ == model.columns_


@pytest.mark.parametrize("name", ["sentiment-intensity", "sentiment-accurate"])
def test_they_still_read_only_the_opening_of_a_long_text(name):
    model = make.load(make.FOLDER / "format-2" / f"{name}.keras")
    found = make.scores(model, EXPECTED[name]["rows"])
    # The checkpoint runs in 8-bit integers, whose rounding depends on the processor.
    np.testing.assert_allclose(found, EXPECTED[name]["outputs"], atol=0.01)
