"""TFN, LMF and MulT, each with and without SAL, on stand-in features.

python -m benchmarks.sentiment.fusion
"""

from collections.abc import Callable

import keras
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegressionCV

from benchmarks.common import cached, mean_sd, print_table
from benchmarks.sentiment import data
from benchmarks.sentiment.skew import skewed, two_classes
from benchmarks.sentiment.voices import with_faces
from benchmarks.speech_corpora import speech_table
from keras_sal import LMF, TFN, MulT, SALModel
from keras_sal.data.speakers import speaker_codes, speaker_folds
from keras_zoo_core.encoders import load_encoder
from keras_zoo_core.huggingface import MPNET
from keras_zoo_core.standardizing import scaling_of, standardize

NETWORKS = {"TFN": TFN, "LMF": LMF, "MulT": MulT}
RUNS = range(3)
Inputs = dict[str, np.ndarray]


def mosi(run: int) -> data.Tables:
    return data.mosi_standard()


def skewed_ravdess(run: int) -> data.Tables:
    """A third of the actors test. Each other actor keeps 20 rows, 90% of them of one class."""
    table = two_classes(with_faces(speech_table("ravdess")))
    kept, held_out = speaker_folds(speaker_codes(table.speaker)[0], len(RUNS), seed=0)[run]
    return skewed(table.iloc[kept], 0.9, run), table.iloc[held_out]


CASES: dict[str, Callable[[int], data.Tables]] = {
    "MOSI": mosi,
    "RAVDESS, skewed": skewed_ravdess,
}


def _modalities(table: pd.DataFrame) -> Inputs:
    found = {
        name: table.filter(regex=f"^{name}_").to_numpy("f4") for name in ("acoustic", "visual")
    }
    if "text" in table and table.text.fillna("").ne("").any():
        found["text"] = load_encoder(MPNET, precision="fast").encode(table.text.str.lower())
    return {name: values for name, values in found.items() if values.size}


def _standard_inputs(known: pd.DataFrame, test: pd.DataFrame) -> list[Inputs]:
    both = _modalities(known), _modalities(test)
    scalings = {name: scaling_of(values) for name, values in both[0].items()}
    return [{name: standardize(x[name], scalings[name]) for name in x} for x in both]


@cached
def accuracies(case: str, network: str, run: int) -> dict[str, float]:
    """A fifth of the training speakers choose the epochs, and SAL's kind and amount of noise."""
    known, test = CASES[case](run)
    (x, x_test), y = _standard_inputs(known, test), known[["label"]].to_numpy("float32")
    codes = speaker_codes(known.speaker)[0]
    kept, held_out = speaker_folds(codes, seed=run)[0]
    fitted, validation = (({k: v[r] for k, v in x.items()}, y[r]) for r in (kept, held_out))
    stopping = keras.callbacks.EarlyStopping(patience=3, restore_best_weights=True)
    options = {"epochs": 20, "batch_size": 64, "callbacks": [stopping], "verbose": 0}

    def accuracy(model: keras.Model) -> float:
        return float(((np.asarray(model(x_test))[:, 0] > 0.5) == test.label).mean())

    keras.utils.set_random_seed(run)
    model = NETWORKS[network]({name: values.shape[1] for name, values in x.items()})
    model.compile("adam", "binary_crossentropy")
    model.fit(*fitted, validation_data=validation, **options)
    results = {"without SAL": accuracy(model)}
    for name, noises in (
        ("uniform noise", ["uniform"]),
        ("with SAL", ["dimensions", "directions"]),
    ):
        sal = SALModel.from_model(model, None, seed=run)
        grid = {"noise": noises, "noise_scale": [1.0, 3.0]}
        sal.tune(*fitted, groups=codes[kept], validation_data=validation, grid=grid, **options)
        results[name] = accuracy(sal)
    return results


def _linear_probe(known: pd.DataFrame, test: pd.DataFrame) -> float:
    x, x_test = (np.hstack(list(one.values())) for one in _standard_inputs(known, test))
    folds = speaker_folds(speaker_codes(known.speaker)[0], seed=0)
    probe = LogisticRegressionCV(
        Cs=np.logspace(-4, 0, 5),
        l1_ratios=[0],
        cv=folds,
        scoring="neg_log_loss",
        use_legacy_attributes=False,
    )
    return float((probe.fit(x, known.label).predict(x_test) == test.label).mean())


def main() -> None:
    columns = {}
    for case, split in CASES.items():
        splits = [split(run) for run in RUNS]
        columns[case] = {
            "Majority class": mean_sd(data.majority(test) for _, test in splits),
            "Linear probe": mean_sd(_linear_probe(*one) for one in splits),
        }
        for network in NETWORKS:
            runs = pd.DataFrame([accuracies(case, network, run) for run in RUNS])
            columns[case] |= {f"{network}, {name}": mean_sd(runs[name]) for name in runs}
    print_table("Fusion networks: accuracy on new speakers", pd.DataFrame(columns))


if __name__ == "__main__":
    main()
