"""Checks this machine: do both networks and both estimators train on its GPUs as on the CPU?

Time: about 1 minute.
Data: made up.

Each is trained once on the CPU and once under MirroredStrategy, which uses every GPU or else two
logical CPU devices. The exit status is 1 if any result differs by more than its limit.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from sklearn.metrics import roc_auc_score

from benchmarks.common import command_line, print_table
from keras_mvae import MVAE, OneClassTextClassifier
from keras_sal import TFN, SALModel, SentimentClassifier
from keras_zoo_core.training import StrategyLike, describe_devices, resolve_strategy

ROWS = 193  # The last batch has one row, so that some replica gets none.
# Recent GPUs multiply with 11 significant bits, and the errors of a few dozen steps add up.
ROUNDING = 20 * 2.0**-11
# Each replica draws noise of its own, so a model that trains with noise is another draw.
REDRAWN = 0.05


class Check(NamedTuple):
    measure: Callable[[StrategyLike, int], np.ndarray | float]
    limit: float


def views(seed: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A vector and a sequence that both show the label. Some frames and sequences are empty."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=ROWS)
    frames = rng.normal(labels[:, None, None], 1, (ROWS, 3, 2)) * (rng.random((ROWS, 3, 1)) < 0.7)
    return {"vector": rng.normal(labels[:, None], 1, (ROWS, 4)), "frames": frames}, labels


def autoencoder_codes(strategy: StrategyLike, epochs: int) -> np.ndarray:
    x = views(0)[0]
    x["vector"][::5, 0] = np.nan
    with resolve_strategy(strategy).scope():
        model = MVAE({"vector": 4, "frames": (3, 2)}, 8, 2, variational=False, seed=0)
    model.compile("sgd")
    model.fit(x, epochs=epochs, verbose=0)
    return model.encode(x)


def mixture_auroc(strategy: StrategyLike, epochs: int) -> float:
    (x, labels), (new, new_labels) = views(0), views(1)
    settings = {"vector": 4, "label": 2}, 8, 2, "mixture_of_products_of_experts"
    with resolve_strategy(strategy).scope():
        model = MVAE(*settings, likelihoods={"label": "categorical"}, seed=0)
    model.compile(keras.optimizers.Adam(0.02))
    model.fit({"vector": x["vector"], "label": np.eye(2)[labels]}, epochs=5 * epochs, verbose=0)
    return roc_auc_score(new_labels, model.impute({"vector": new["vector"]})["label"][:, 1])


def sal_outputs(strategy: StrategyLike, epochs: int) -> np.ndarray:
    x, labels = views(0)
    keras.utils.set_random_seed(0)
    with resolve_strategy(strategy).scope():
        plain = TFN({"vector": 4, "frames": (3, 2)}, units=3, hidden_units=8, dropout=0.0)
    model = SALModel.from_model(plain, "fusion", trained=False, noise_scale=0.0, seed=0)
    model.compile(keras.optimizers.SGD(0.1), "binary_crossentropy")
    model.fit(x, labels, groups=np.arange(ROWS) % 6, epochs=epochs, verbose=0)
    return np.append(np.asarray(model(x)), np.asarray(model.speaker_effects_))


def finder_auroc(strategy: StrategyLike, epochs: int) -> float:
    """Of nearness to the examples in the latent, which is the part that the devices train."""
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(100)]
    is_match = np.arange(1_000) % 5 == 0
    texts = [" ".join(rng.choice(words[:60] if match else words[10:], 8)) for match in is_match]
    examples = [" ".join(rng.choice(words[:60], 8)) for _ in range(50)]
    model = OneClassTextClassifier("fast", epochs=5 * epochs, strategy=strategy, random_state=0)
    codes = model.fit(examples, unlabeled=texts).transform(texts)
    return roc_auc_score(is_match, codes @ (model.transform(examples).mean(0) - codes.mean(0)))


def sentiment_auroc(strategy: StrategyLike, epochs: int) -> float:
    """The paper's preset, since the default one takes no gradient steps."""
    (x, labels), (new, new_labels) = views(0), views(1)
    known, unseen = (pd.DataFrame(rows["vector"]).add_prefix("acoustic_") for rows in (x, new))
    model = SentimentClassifier("paper", strategy=strategy, random_state=0)
    model.fit(known, labels, groups=np.arange(ROWS) % 6)
    return roc_auc_score(new_labels, model.predict_proba(unseen)[:, 1])


CHECKS = {
    "`MVAE` without noise: codes": Check(autoencoder_codes, ROUNDING),
    "`MVAE`, MoPoE: AUROC of imputed labels": Check(mixture_auroc, REDRAWN),
    "`SALModel` on a `TFN`, without noise: outputs and effects": Check(sal_outputs, ROUNDING),
    "`OneClassTextClassifier`: AUROC of its latent": Check(finder_auroc, REDRAWN),
    "`SentimentClassifier`: AUROC": Check(sentiment_auroc, REDRAWN),
}


def compare(check: Check, epochs: int) -> dict[str, str]:
    with tf.device("CPU:0"):
        expected = check.measure(None, epochs)
    difference = np.abs(check.measure("mirrored", epochs) - expected).max()
    return {
        "On the CPU": f"{expected:.3f}" if np.ndim(expected) == 0 else "",
        "Largest difference": f"{difference:.1e}",
        "Limit": f"{check.limit:.2f}",
        "Result": "agrees" if difference <= check.limit else "DIFFERS",
    }


def main(argv: Sequence[str] | None = None) -> None:
    quick = command_line(__doc__).parse_args(argv).quick
    if not tf.config.list_physical_devices("GPU"):
        with suppress(RuntimeError):  # Once TensorFlow has started, its devices are fixed.
            cpu = tf.config.list_physical_devices("CPU")[0]
            tf.config.set_logical_device_configuration(
                cpu, [tf.config.LogicalDeviceConfiguration()] * 2
            )
    title = f"MirroredStrategy on {describe_devices('mirrored')}, TensorFlow {tf.__version__}"
    names = list(CHECKS)[:1] if quick else CHECKS
    table = pd.DataFrame({name: compare(CHECKS[name], 1 if quick else 4) for name in names}).T
    print_table(title, table)
    if (table["Result"] != "agrees").any():
        raise SystemExit(1)


if __name__ == "__main__":
    main()
