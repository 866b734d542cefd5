"""The MVAE as a generative model of scikit-learn's digits and their labels.

python -m benchmarks.digits
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from benchmarks.common import mean_sd, print_table
from keras_mvae import MVAE

SEEDS, EPOCHS = range(3), 30
SMALL = {"hidden_dims": 128, "latent_dim": 16, "activation": "relu"}
MODELS: dict[str, dict[str, Any]] = {
    "Default layers (linear)": {},
    "The same, label weight 1": {"loss_weights": {"label": 1}},
    "The same, no modality dropout": {"modality_dropout": 0.0, "loss_weights": {"label": 64}},
    "Small ReLU network": SMALL,
    "Small ReLU network, product of experts": SMALL | {"fusion": "product_of_experts"},
}


def main() -> None:
    images, labels = load_digits(return_X_y=True)
    known, new, y, y_new = train_test_split(images / 16, labels, random_state=0)
    judge, one_hot = SVC().fit(known, y), np.eye(10)

    def measure(seed: int, loss_weights: Any = None, **settings: Any) -> dict[str, float]:
        kinds = {"image": "bernoulli", "label": "categorical"}
        settings = {"likelihoods": kinds, "modality_dropout": 0.4, "seed": seed} | settings
        model = MVAE({"image": 64, "label": 10}, **settings)
        model.compile(loss_weights=loss_weights)
        model.fit({"image": known, "label": one_hot[y]}, epochs=EPOCHS, verbose=0)
        guessed = model.impute({"image": new})["label"].argmax(1)
        drawn = model.impute({"label": one_hot})["image"]
        return {
            "Label of a new image": np.mean(guessed == y_new),
            "Images recognised": judge.score(drawn, range(10)),
            "log p(x)": model.log_likelihood({"image": new, "label": one_hot[y_new]}).mean(),
        }

    rows = {
        name: pd.DataFrame([measure(seed, **settings) for seed in SEEDS]).apply(mean_sd)
        for name, settings in MODELS.items()
    }
    for name, accuracy in {
        "Logistic regression": LogisticRegression(max_iter=500).fit(known, y).score(new, y_new),
        "Commonest class": np.mean(y_new == np.bincount(y).argmax()),
    }.items():
        rows[name] = pd.Series({"Label of a new image": accuracy})
    print_table(f"Digits, {EPOCHS} epochs, {len(SEEDS)} seeds", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
