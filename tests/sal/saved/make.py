"""Run with 0.2.0 on the path: saves models with the parts that later releases no longer make,
and the scores that these and its other fixtures give where later releases differ.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from keras_sal import SentimentClassifier
from keras_sal.estimators import experts
from tests.models import make
from tests.sal.test_adaptation import voices
from tests.sal.test_own_modalities import exclusive_or

FOLDER, expected = Path(__file__).parent, {}


def record(name, model, table):
    rows = table.round(2).drop(columns="label", errors="ignore").to_dict("list")
    outputs = getattr(model, "predict_proba", model.predict)(rows, rows.get("speaker"))
    expected[name] = {"rows": rows, "outputs": outputs.round(5).tolist()}


def save(name, table, rows):
    model = SentimentClassifier().fit(table)
    model.save(FOLDER / f"{name}.keras")
    record(name, model, rows)
    return model.preset_.state


scripted = voices(0, 20, rows=96).groupby(["speaker", "label"]).head(4)
assert save("exact-mix", scripted, voices(1, 2, rows=6))["adaptation"]["exact_mix"]
assert save("pair", exclusive_or(0, 400, 1), exclusive_or(1, 6, 1))["pairs"]
experts.input_cut.__defaults__ = (2,)
curved = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2))[:, [0, 1, 1]])
curved = curved.assign(label=curved[0] * curved[1] > 0, speaker=np.arange(300) % 10)
curved = curved.rename(columns={number: f"acoustic_{number}" for number in range(3)})
assert {"hidden", "projection"} < save("hidden", curved, curved[:6])["experts"]["acoustic"].keys()
for name in "sentiment-intensity", "sentiment-accurate":
    rows = make.utterances(1, 3).drop(columns="speaker")
    rows["text"] = [text + " w5" * 40 + " w0" * 200 for text in rows.text]
    record(name, make.load(make.FOLDER / "format-2" / f"{name}.keras"), rows)
(FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")
