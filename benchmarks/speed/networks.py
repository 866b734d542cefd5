"""The MVAE and SAL beside stock Keras, the generative methods and the fused Adam.

Time: about 3 minutes.
Data: made up.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.common import command_line, cpu_name, print_table
from benchmarks.speed import stock_keras
from keras_mvae import MVAE, SVDD, DensityFeatures
from keras_sal import SALModel, paper_cnn
from keras_zoo_core.training import FusedAdam

WIDTH, CLUSTERS = 512, (3, 5, 7, 9)
NUS = (0.001, 0.01, 0.05, *np.arange(1, 10) / 10)


class Protocol:
    """The same steps as `stock_keras.Protocol`."""

    def __init__(self, width: int, clusters: Sequence[int]) -> None:
        self.clusters = clusters
        self.model = MVAE({"text": width, "density": len(clusters)}, beta=1 / 256, seed=0)
        self.model.compile("adam")
        self.fit, self.encode = self.model.fit, self.model.encode
        self.scores = SVDD().decision_path

    def density(self, train: np.ndarray, test: np.ndarray) -> list[np.ndarray]:
        fitted = DensityFeatures(self.clusters).fit(train)
        return [fitted.transform(rows) for rows in (train, test)]


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, Any] = Counter()

    def __call__(self, part: str, work: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        result = work(*arguments, **options)
        self.seconds[part] += time.perf_counter() - start
        return result


def embeddings(topics: np.ndarray, seed: int) -> np.ndarray:
    centres = np.random.default_rng(0).normal(size=(12, WIDTH))
    noise = np.random.default_rng(seed + 1).normal(size=(len(topics), WIDTH))
    return ((centres[topics] + noise) / 32).astype("float32")


def paper_protocol(kind: type, folds: int, rows: int, epochs: Sequence[int]) -> dict[str, float]:
    """Each fold trains once, and is scored after each of `epochs` with each value of nu."""
    topics, timed = np.arange(rows) % 12, Stopwatch()
    test, network = embeddings(topics, seed=folds), "Training and encoding"
    protocol = timed(network, kind, WIDTH, CLUSTERS)
    model = protocol.model
    model.optimizer.build(model.trainable_variables)
    variables = [*model.weights, *model.optimizer.variables]
    first = [variable.numpy() for variable in variables]

    def scores_of(train: np.ndarray) -> list[np.ndarray]:
        pairs = zip((train, test), timed("Density", protocol.density, train, test), strict=True)
        both, codes = (
            [{"text": text, "density": np.float32(density)} for text, density in pairs],
            [],
        )

        def keep(epoch: int, logs: Any) -> None:
            if epoch + 1 in epochs:
                codes.append([protocol.encode(x) for x in both])

        for variable, value in zip(variables, first, strict=True):
            variable.assign(value)
        callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=keep)]
        timed(network, protocol.fit, both[0], epochs=max(epochs), callbacks=callbacks, verbose=0)
        return [one for pair in codes for one in timed("SVDD", protocol.scores, *pair, NUS)]

    scores = [scores_of(embeddings(np.arange(108) % 3, fold)) for fold in range(folds)]
    best = np.mean([[roc_auc_score(topics < 3, one) for one in fold] for fold in scores], 0).max()
    return {**timed.seconds, "All": sum(timed.seconds.values()), "Best setting's AUROC": best}


def our_sal(x: np.ndarray, y: np.ndarray, speakers: np.ndarray, epochs: int) -> None:
    model = SALModel(*paper_cnn({"text": x.shape[1:]}), trained=True, adjust_for_label=False)
    model.compile(FusedAdam(1e-4), "mse")
    model.fit({"text": x}, y, groups=speakers, batch_size=50, epochs=epochs, verbose=0)


def sal_phases(rows: int, epochs: int) -> dict[str, float]:
    """Utterances of 12 words on average, padded to 60."""
    rng, timed = np.random.default_rng(0), Stopwatch()
    is_word = np.arange(60) < rng.geometric(1 / 12, (rows, 1))
    x = rng.standard_normal((rows, 60, 300), np.float32) * is_word[..., None]
    data = x, rng.integers(2, size=rows), np.arange(rows) // 25, epochs
    timed("SALModel", our_sal, *data)
    timed("Stock Keras, CNN run once and closed-form h", stock_keras.sal_with_our_savings, *data)
    timed("Stock Keras, as published", stock_keras.sal_as_published, *data)
    return timed.seconds


def generative(sizes: Sequence[int]) -> dict[str, dict[str, float]]:
    kinds, rng = {"image": "bernoulli", "label": "categorical"}, np.random.default_rng(0)
    model = MVAE({"image": 64, "label": 10}, likelihoods=kinds, modality_dropout=0.4, seed=0)
    table = {}
    for rows in (2, *sizes):  # the first round only traces
        x = {"image": rng.random((rows, 64)), "label": np.eye(10)[np.arange(rows) % 10]}
        timed = Stopwatch()
        timed("`fit`, one epoch", model.fit, x, epochs=1, verbose=0)
        timed("`sample`", model.sample, rows)
        timed("`impute`, 32 samples", model.impute, {"image": x["image"]})
        timed("`log_likelihood`, 64 samples", model.log_likelihood, x)
        table[f"{rows:,} rows"] = timed.seconds
    return dict(list(table.items())[1:])


def small_fit(rows: int, repeats: int) -> dict[str, float]:
    """A network like the finder's, from making it to the codes: 200 steps at 3,200 rows."""
    widths, rng = {"a": 384, "b": 256, "c": 256, "d": 40}, np.random.default_rng(0)
    x = {name: rng.normal(0, 0.2, (rows, width)) for name, width in widths.items()}

    def fit(optimizer: type[keras.optimizers.Optimizer]) -> None:
        model = MVAE(
            widths, (), 96, "concatenate", projection_dim=0, modality_dropout=0.4, fill_steps=0
        )
        model.compile(optimizer(0.004), jit_compile=False)
        model.fit(x, batch_size=128, epochs=8, verbose=0)
        model.encode(x)

    timed = Stopwatch()
    for _ in range(repeats):
        timed("`FusedAdam`", fit, FusedAdam)
        timed("Keras's `Adam`", fit, keras.optimizers.Adam)
    return {name: seconds / repeats for name, seconds in timed.seconds.items()}


def main(argv: Sequence[str] | None = None) -> None:
    is_quick = command_line(__doc__).parse_args(argv).quick
    print(cpu_name())
    folds, rows, epochs = (1, 120, (1, 2)) if is_quick else (10, 6_800, (5, 10, 50))
    run = partial(paper_protocol, folds=folds, rows=rows, epochs=epochs)
    sides = {"Ours": run(Protocol), "Stock Keras and scikit-learn": run(stock_keras.Protocol)}
    title = f"{folds} folds of 108 examples, {len(epochs) * len(NUS)} settings, {rows:,} test rows"
    print_table(f"The MVAE paper's protocol, {title}: seconds", pd.DataFrame(sides))
    rows, count = (26, 1) if is_quick else (600, 5)
    title = f"SAL's selection and addition on the paper's CNN, {rows} rows, {count} epochs each"
    print_table(title, pd.DataFrame({"Seconds": sal_phases(rows, count)}))
    table = generative((20,) if is_quick else (1_800, 18_000))
    print_table("A generative MVAE of 64 pixels and 10 classes: seconds", pd.DataFrame(table))
    seconds = small_fit(8, 1) if is_quick else small_fit(3_200, 3)
    print_table("A small fit, tracing included", pd.DataFrame({"Seconds": seconds}))


if __name__ == "__main__":
    main()
