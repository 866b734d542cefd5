"""Where SAL must cut and how its noise must lie, beside controls and rivals, on a small network.

Time: about 5 minutes.
Data: CMU-MOSI, and made-up speakers with a planted confound.
"""

from typing import Any

import keras
import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from benchmarks.common import command_line, mean_sd, print_table
from benchmarks.sentiment import data, rivals
from keras_sal import SALModel, SentimentClassifier
from keras_sal.data.speakers import speaker_codes, speaker_folds
from keras_zoo_core.training import train

SCALES = [1.0, 3.0]
DEFAULTS = [
    ("plain", False, False),
    ("reweighting", False, True),
    ("SAL", True, False),
    ("both", True, True),
]
# Name: the layer to cut after, and SAL's settings.
VARIANTS: dict[str, tuple[str | None, dict[str, Any]]] = {
    "Control: head refit, no noise": (None, {"noise_scale": [0.0]}),
    "Control: uniform noise": (None, {"noise": ["uniform"]}),
    "Control: shuffled speaker ids": (None, {}),
    "SAL as printed, at the hidden layer": ("hidden", {"adjust_for_label": [False]}),
    "SAL as printed, at the input": (None, {"adjust_for_label": [False]}),
    "SAL adjusted for the label": (None, {}),
    "SAL adjusted, along directions": (None, {"noise": ["directions"]}),
}


def _fit_arguments() -> dict[str, Any]:
    stopping = keras.callbacks.EarlyStopping(patience=4, restore_best_weights=True)
    return {"epochs": 40, "batch_size": 100, "callbacks": [stopping], "verbose": 0}


def _network(width: int, seed: int) -> keras.Sequential:
    keras.utils.set_random_seed(seed)
    hidden = keras.layers.Dense(64, "tanh", name="hidden")
    model = keras.Sequential([keras.Input((width,)), hidden, keras.layers.Dense(1, "sigmoid")])
    model.compile(keras.optimizers.Adam(2e-3), "binary_crossentropy")
    return model


def accuracies(known: pd.DataFrame, test: pd.DataFrame, seed: int, quick: bool) -> dict[str, float]:
    """Each method's test accuracy. A fifth of the training speakers choose epochs and settings."""
    x, x_test = data.vectors(known, test)
    scaler = StandardScaler().fit(x)
    x, x_test = (scaler.transform(rows).clip(-5, 5).astype("float32") for rows in (x, x_test))
    y, (codes, speakers) = known[["label"]].to_numpy("float32"), speaker_codes(known.speaker)
    kept, held_out = speaker_folds(codes, seed=seed)[0]

    def accuracy(model: keras.Model, rows: np.ndarray = x_test) -> float:
        return float(((np.asarray(model(rows))[:, 0] > 0.5) == test.label).mean())

    def fit(model: keras.Model, loss: Any, extra: Any = (), features: np.ndarray = x) -> float:
        fitted, validation = (
            {"x": features[rows], "y": y[rows], "speaker": codes[rows]} for rows in (kept, held_out)
        )
        history = train(
            loss,
            [*model.trainable_weights, *extra],
            fitted,
            optimizer=keras.optimizers.Adam(2e-3),
            model=model,
            validation_data=validation,
            seed=seed,
            **_fit_arguments(),
        )
        return min(history.history["val_loss"])

    plain = _network(x.shape[1], seed)
    fit(plain, rivals.plain(plain))
    results = {"Plain network": accuracy(plain)}
    for name, (layer, grid) in list(VARIANTS.items())[-1 if quick else 0 :]:
        groups = codes[kept]
        sal = SALModel.from_model(plain, layer, seed=seed)
        sal.tune(
            x[kept],
            y[kept],
            groups=np.random.default_rng(seed).permutation(groups)
            if "shuffled" in name
            else groups,
            validation_data=(x[held_out], y[held_out]),
            grid={"noise_scale": SCALES[:1] if quick else SCALES} | grid,
            **_fit_arguments(),
        )
        results[name] = accuracy(sal)

    erase, model = rivals.leace(x[kept], codes[kept]), _network(x.shape[1], seed)
    fit(model, rivals.plain(model), features=erase(x))
    results["Rival: LEACE"] = accuracy(model, erase(x_test))
    reversal, dro = [], []
    for strength in (1.0,) if quick else (0.1, 1.0):
        model = _network(x.shape[1], seed)
        adversary = keras.Sequential([keras.Input((64,)), keras.layers.Dense(len(speakers))])
        loss = rivals.gradient_reversal(model, adversary, strength)
        reversal.append((fit(model, loss, adversary.trainable_weights), accuracy(model)))
        model = _network(x.shape[1], seed)
        log_weights = keras.Variable(np.zeros(2 * len(speakers), "float32"), trainable=False)
        dro.append(
            (fit(model, rivals.group_dro(model, log_weights, strength / 10)), accuracy(model))
        )
    return results | {"Rival: gradient reversal": min(reversal)[1], "Rival: GroupDRO": min(dro)[1]}


def baselines(known: pd.DataFrame, test: pd.DataFrame, seed: int) -> dict[str, float]:
    found = {"Majority class": data.majority(test), "Linear probe": data.linear_probe(known, test)}
    for name, sal, reweight in DEFAULTS:
        model = SentimentClassifier(sal=sal, reweight=reweight, random_state=seed)
        found[f"Default preset, {name}"] = model.fit(known).score(test, test.label)
    return found


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    arguments, columns = parser.parse_args(), {}
    seeds = range(arguments.seeds)
    if arguments.quick:
        cases = {
            "Made up": data.speaker_splits(data.polar(data.made_up()).drop(columns="text"))[:1]
        }
    else:
        cases = {
            "MOSI": [data.mosi_paper() for _ in seeds],
            "Planted": [data.planted(seed) for seed in seeds],
            "Planted, rotated": [data.planted(seed, "rotated") for seed in seeds],
        }
    for title, splits in cases.items():
        runs = [
            baselines(*split, seed) | accuracies(*split, seed, arguments.quick)
            for seed, split in enumerate(splits)
        ]
        columns[title] = pd.DataFrame(runs).apply(mean_sd)
    print_table("Controls and rivals: accuracy on unseen speakers", pd.DataFrame(columns))


if __name__ == "__main__":
    main()
