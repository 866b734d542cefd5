"""Is SAL the cause? Its controls and its rivals, on one small network under one protocol.

python -m benchmarks.sentiment.controls [--seeds 5]
"""

import argparse
from typing import Any

import keras
import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from benchmarks.common import cached, mean_sd, print_table
from benchmarks.sentiment import data, rivals
from keras_sal import SALModel, SentimentClassifier
from keras_sal.data.speakers import speaker_codes, speaker_folds
from keras_zoo_core.training import train

SCALES = [1.0, 3.0]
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


def _split(case: str, seed: int) -> data.Tables:
    return data.mosi_paper() if case == "MOSI" else data.planted(seed, case)


def _fit_arguments() -> dict[str, Any]:
    stopping = keras.callbacks.EarlyStopping(patience=4, restore_best_weights=True)
    return {"epochs": 40, "batch_size": 100, "callbacks": [stopping], "verbose": 0}


def _network(width: int, seed: int) -> keras.Sequential:
    keras.utils.set_random_seed(seed)
    hidden = keras.layers.Dense(64, "tanh", name="hidden")
    model = keras.Sequential([keras.Input((width,)), hidden, keras.layers.Dense(1, "sigmoid")])
    model.compile(keras.optimizers.Adam(2e-3), "binary_crossentropy")
    return model


@cached
def accuracies(case: str, seed: int) -> dict[str, float]:
    """Each method's test accuracy. A fifth of the training speakers choose epochs and settings."""
    known, test = _split(case, seed)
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
    for name, (layer, grid) in VARIANTS.items():
        groups = codes[kept]
        sal = SALModel.from_model(plain, layer, seed=seed)
        sal.tune(
            x[kept],
            y[kept],
            groups=np.random.default_rng(seed).permutation(groups)
            if "shuffled" in name
            else groups,
            validation_data=(x[held_out], y[held_out]),
            grid={"noise_scale": SCALES} | grid,
            **_fit_arguments(),
        )
        results[name] = accuracy(sal)

    erase, model = rivals.leace(x[kept], codes[kept]), _network(x.shape[1], seed)
    fit(model, rivals.plain(model), features=erase(x))
    results["Rival: LEACE"] = accuracy(model, erase(x_test))
    reversal, dro = [], []
    for strength in 0.1, 1.0:
        model = _network(x.shape[1], seed)
        adversary = keras.Sequential([keras.Input((64,)), keras.layers.Dense(len(speakers))])
        loss = rivals.gradient_reversal(model, adversary, strength)
        reversal.append((fit(model, loss, adversary.trainable_weights), accuracy(model)))
        model = _network(x.shape[1], seed)
        log_weights = keras.Variable(np.zeros(2 * len(speakers), "float32"), trainable=False)
        dro.append(
            (fit(model, rivals.group_dro(model, log_weights, strength / 10)), accuracy(model))
        )
    results |= {"Rival: gradient reversal": min(reversal)[1], "Rival: GroupDRO": min(dro)[1]}

    erase = rivals.leace(x, codes)
    erased, erased_test = (
        pd.DataFrame(erase(rows)).add_prefix("acoustic_") for rows in (x, x_test)
    )
    linear = SentimentClassifier(sal=False, random_state=seed).fit(erased, known.label, codes)
    return results | {"Default with LEACE in place of SAL": linear.score(erased_test, test.label)}


@cached
def _default(case: str, seed: int) -> dict[str, float]:
    train, test = _split(case, seed)
    return {
        name: SentimentClassifier(sal=sal, random_state=seed).fit(train).score(test, test.label)
        for name, sal in (("Default without SAL", False), ("Default", True))
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=len(data.SEEDS))
    seeds, columns = range(parser.parse_args().seeds), {}
    for case, title in ("MOSI", "MOSI"), ("columns", "Planted"), ("rotated", "Planted, rotated"):
        splits = [_split(case, seed) for seed in (seeds[:1] if case == "MOSI" else seeds)]
        runs = [accuracies(case, seed) | _default(case, seed) for seed in seeds]
        columns[title] = {
            "Majority class": mean_sd(data.majority(test) for _, test in splits),
            "Linear probe": mean_sd(data.linear_probe(*split) for split in splits),
            **pd.DataFrame(runs).apply(mean_sd),
        }
    print_table("Controls and rivals: accuracy on unseen speakers", pd.DataFrame(columns))


if __name__ == "__main__":
    main()
