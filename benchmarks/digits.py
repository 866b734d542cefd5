"""The MVAE as a generative model of digits and their labels, beside MultiVae's same models.

Time: about 3 minutes.
Data: scikit-learn's digits. MultiVae runs in the interpreter that KERAS_ZOO_PEERS names.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from benchmarks.common import command_line, cpu_name, mean_sd, print_table
from keras_mvae import MVAE, Gaussian
from keras_mvae.networks.bottleneck import EXPERT_FUSIONS, PRODUCT

HIDDEN, LATENT, BATCH_SIZE = 128, 16, 32
WIDTHS = {"image": 64, "label": 10}
SMALL: dict[str, Any] = {"hidden_dims": HIDDEN, "latent_dim": LATENT, "activation": "relu"}
MERGED: dict[str, dict[str, Any]] = {
    "Default layers (linear)": {},
    "The same, label weight 1": {"loss_weights": {"label": 1}},
    "The same, no modality dropout": {"modality_dropout": 0.0, "loss_weights": {"label": 64}},
    "Small ReLU network": SMALL,
}
TABLES = ("experts", "merged", "cells")


class Digits:
    """With `dev`, a third of the training rows take the place of the new ones."""

    def __init__(self, dev: bool, epochs: int, seeds: Sequence[int], samples: int) -> None:
        images, labels = load_digits(return_X_y=True)
        known, new, self.y, self.y_new = train_test_split(images / 16, labels, random_state=0)
        if dev:
            parts = train_test_split(known, self.y, test_size=1 / 3, random_state=0)
            known, new, self.y, self.y_new = parts
        self.known = {"image": known, "label": np.eye(10)[self.y]}
        self.new = {"image": new, "label": np.eye(10)[self.y_new]}
        self.judge = SVC().fit(known, self.y)
        self.epochs, self.seeds, self.samples = epochs, seeds, samples

    def fit(self, model: MVAE, loss_weights: dict[str, float] | None = None) -> MVAE:
        model.compile(loss_weights=loss_weights)
        model.fit(self.known, batch_size=BATCH_SIZE, epochs=self.epochs, verbose=0)
        return model

    def scores(self, model: MVAE) -> dict[str, float]:
        """Coherence, from one draw of the code for each row, and the likelihood."""

        def generated(source: str, target: str) -> np.ndarray:
            mean, variance = model.encode({source: self.new[source]}, return_variance=True)
            code = np.random.default_rng(0).normal(mean, np.sqrt(variance)).astype("float32")
            return np.asarray(model.decode(code)[target])

        made_up = model.sample(1_000, noise=False, seed=0)
        guessed = model.impute({"image": self.new["image"]})["label"]
        return {
            "Imputed label": np.mean(guessed.argmax(1) == self.y_new),
            "Image to label": np.mean(generated("image", "label").argmax(1) == self.y_new),
            "Label to image": self.judge.score(generated("label", "image"), self.y_new),
            "Joint": self.judge.score(made_up["image"], made_up["label"].argmax(1)),
            "log p(x)": model.log_likelihood(self.new, self.samples).mean(),
        }


def new_model(seed: int, **settings: Any) -> MVAE:
    kinds = {"image": "bernoulli", "label": "categorical"}
    return MVAE(WIDTHS, likelihoods=kinds, seed=seed, **settings)


def with_experts(fusion: str, seed: int) -> MVAE:
    """MultiVae gives each modality a decoder of its own, so this does too."""
    keras.utils.set_random_seed(seed)
    decoders = {
        name: keras.Sequential([keras.layers.Dense(HIDDEN, "relu"), keras.layers.Dense(width)])
        for name, width in WIDTHS.items()
    }
    dropout = 0.4 if fusion == PRODUCT else 0.0
    return new_model(seed, fusion=fusion, decoders=decoders, modality_dropout=dropout, **SMALL)


def ours(digits: Digits, fusion: str) -> Iterator[dict[str, float]]:
    for seed in digits.seeds:
        start = time.perf_counter()
        model = digits.fit(with_experts(fusion, seed))
        yield {"Seconds": time.perf_counter() - start} | digits.scores(model)


def train_multivae(digits: Digits, folder: Path) -> None:
    sizes = {"hidden": HIDDEN, "latent": LATENT, "batch_size": BATCH_SIZE, "epochs": digits.epochs}
    task: dict[str, Any] = {"seeds": digits.seeds, **sizes, **digits.known}
    np.savez(folder / "task.npz", **task)
    python = os.environ.get("KERAS_ZOO_PEERS", sys.executable)
    script = Path(__file__).with_name("multivae_peer.py")
    run = subprocess.run(
        [python, "-P", script, folder / "task.npz"], capture_output=True, text=True
    )
    if run.returncode:
        raise SystemExit(f"MultiVae did not run in {python}:\n{run.stderr[-2_000:]}")


def theirs(digits: Digits, fusion: str, folder: Path) -> Iterator[dict[str, float]]:
    """MultiVae's weights go into our network, so that the same code scores both."""
    model = with_experts(fusion, 0)
    parts = [*model.experts, *model.decoders.values()]
    for seed in digits.seeds:
        saved = dict(np.load(folder / f"{fusion}-{seed}.npz"))
        seconds, in_trainer = saved.pop("seconds")
        weights = [weight for part in parts for weight in part.weights]
        for weight, values in zip(weights, saved.values(), strict=True):
            weight.assign(values)
        yield {"Seconds": seconds, "In its own trainer": in_trainer} | digits.scores(model)


def summary(runs: Iterator[dict[str, float]]) -> pd.Series:
    return pd.DataFrame(runs).apply(mean_sd)


def expert_table(digits: Digits, with_peer: bool) -> pd.DataFrame:
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        if with_peer:
            train_multivae(digits, Path(folder))
            with_experts(PRODUCT, 0).fit(digits.known, epochs=1, verbose=0)  # the peer warms up too
        for fusion in EXPERT_FUSIONS:
            rows[fusion, "Ours"] = summary(ours(digits, fusion))
            if with_peer:
                rows[fusion, "MultiVae"] = summary(theirs(digits, fusion, Path(folder)))
    return pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows))


def merged_table(digits: Digits, names: Sequence[str]) -> pd.DataFrame:
    def measure(seed: int, loss_weights: dict | None = None, **settings: Any) -> dict[str, float]:
        model = new_model(seed, **{"modality_dropout": 0.4} | settings)
        return digits.scores(digits.fit(model, loss_weights))

    rows = {n: summary(measure(seed, **MERGED[n]) for seed in digits.seeds) for n in names}
    linear = LogisticRegression(max_iter=500).fit(digits.known["image"], digits.y)
    for name, accuracy in {
        "Logistic regression": linear.score(digits.new["image"], digits.y_new),
        "Commonest class": np.mean(digits.y_new == np.bincount(digits.y).argmax()),
    }.items():
        rows[name] = pd.Series({"Imputed label": accuracy})
    return pd.DataFrame(list(rows.values()), list(rows))


def cell_table(digits: Digits, fill_steps: Sequence[int]) -> pd.DataFrame:
    """Three pixels in ten are missing at random, in the training rows too."""
    rng, whole = np.random.default_rng(0), digits.new["image"]
    known, new = (
        np.where(rng.random(images.shape) < 0.3, np.nan, images)
        for images in (digits.known["image"], whole)
    )

    def error(filled: np.ndarray) -> float:
        return np.sqrt(np.mean((filled - whole)[np.isnan(new)] ** 2))

    def imputed(seed: int, steps: int) -> np.ndarray:
        model = MVAE({"x": 64}, likelihoods=Gaussian(0.02), fill_steps=steps, seed=seed, **SMALL)
        model.fit({"x": known}, batch_size=BATCH_SIZE, epochs=digits.epochs, verbose=0)
        return model.impute({"x": new})["x"]

    errors = {
        f"MVAE, `fill_steps={steps}`": [error(imputed(seed, steps)) for seed in digits.seeds]
        for steps in fill_steps
    }
    errors["Five nearest neighbours"] = [error(KNNImputer().fit(known).transform(new))]
    errors["Column means"] = [error(np.nanmean(known, 0))]
    return pd.DataFrame({"Root mean squared error": pd.Series(errors).map(mean_sd)})


def main(argv: Sequence[str] | None = None) -> None:
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES, help="which tables")
    parser.add_argument("--dev", action="store_true", help="hold out training rows to compare on")
    parser.add_argument("--epochs", type=int, default=30)
    arguments = parser.parse_args(argv)
    quick = arguments.quick
    epochs, seeds, samples = (1, [0], 2) if quick else (arguments.epochs, [0, 1, 2], 1_000)
    digits, title = Digits(arguments.dev, epochs, seeds, samples), f"{epochs} epochs"
    if "experts" in arguments.only:
        print_table(f"Experts, {title}, on {cpu_name()}", expert_table(digits, not quick))
    if "merged" in arguments.only:
        print_table(
            f"Merged inputs, {title}",
            merged_table(digits, list(MERGED)[:1] if quick else list(MERGED)),
        )
    if "cells" in arguments.only:
        print_table(f"Missing pixels, {title}", cell_table(digits, [10] if quick else [10, 0]))


if __name__ == "__main__":
    main()
