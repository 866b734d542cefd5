"""Where SAL earns its place: it, reweighting and two controls, as speakers lean to one class.

Time: about 20 minutes.
Data: the RAVDESS, ASED and EmoDB clips.

Each corpus becomes two classes. A training speaker keeps the same number of rows at every skew,
and the new speakers keep all of theirs. All three models read the same sound features.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import keras
import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from benchmarks.common import command_line, print_table
from benchmarks.sentiment import data
from benchmarks.speech_corpora import speech_table
from keras_sal import LMF, SALModel, SentimentClassifier, paper_cnn
from keras_sal.data.speakers import balancing_weights, speaker_codes, speaker_folds
from keras_zoo_core.standardizing import scaling_of, standardize

PLEASANT = {
    "ravdess": ["happy", "calm", "surprised"],
    "ased": ["happy", "neutral"],
    "emodb": ["happy", "neutral"],
}
UNPLEASANT = ["sad", "angry", "fearful"]
SKEWS: tuple[float, ...] = (0.5, 0.75, 0.9)
MOST_ROWS = 20
# Each remedy, as the estimators' `sal` and `reweight`.
REMEDIES: dict[str, tuple[bool | str, bool]] = {
    "plain": (False, False),
    "uniform noise": ("uniform", False),
    "shuffled speakers": ("shuffled", False),
    "reweighting": (False, True),
    "SAL": (True, False),
    "both": (True, True),
}
Predictions = dict[str, np.ndarray]


def two_classes(corpus: str) -> pd.DataFrame:
    table = speech_table(corpus)
    table = table[table.label.isin(PLEASANT[corpus] + UNPLEASANT)]
    return data.only(table.assign(label=table.label.isin(PLEASANT[corpus])), ("acoustic",))


def skewed(table: pd.DataFrame, skew: float, seed: int) -> pd.DataFrame:
    """Half of the speakers lean to each class. Each keeps as many rows as their rarer class has."""
    rng, parts = np.random.default_rng(seed), []
    for number, speaker in enumerate(rng.permutation(np.unique(table.speaker))):
        own = table[table.speaker == speaker].sample(frac=1, random_state=rng)
        is_usual = own.label == bool(number % 2)
        rows = min(MOST_ROWS, is_usual.sum(), (~is_usual).sum())
        usual = int(skew * rows + rng.random())  # rounded at random, so that the mean is exact
        parts += [own[is_usual][:usual], own[~is_usual][: rows - usual]]
    return pd.concat(parts)


def linear(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> Predictions:
    """The default preset, which tunes each remedy that it is allowed, and may decline it."""
    return {
        name: SentimentClassifier(sal=sal, reweight=reweight, random_state=seed)
        .fit(train)
        .predict(test)
        for name, (sal, reweight) in REMEDIES.items()
    }


def _network_predictions(
    untrained: Callable[[], keras.Model],
    cut: str | None,
    x: dict[str, np.ndarray],
    train: pd.DataFrame,
    seed: int,
) -> Predictions:
    """`x` holds the training rows and then the test rows. SAL keeps its default settings, and a
    fifth of the training speakers decide when each phase stops.
    """
    y, codes = train[["label"]].to_numpy("float32"), speaker_codes(train.speaker)[0]
    kept, held_out = speaker_folds(codes, seed=seed)[0]
    x_fit, x_stop, x_test = (
        {name: array[rows] for name, array in x.items()}
        for rows in (kept, held_out, slice(len(y), None))
    )
    stopping = keras.callbacks.EarlyStopping(patience=4, restore_best_weights=True)
    options: dict[str, Any] = {"validation_data": (x_stop, y[held_out]), "callbacks": [stopping]}
    options |= {"epochs": 30, "batch_size": 32, "verbose": 0}
    balancing = balancing_weights(codes, train.label.to_numpy(int), np.ones(len(y)))[kept]
    trained, found = {}, {}
    for name, (sal, reweight) in REMEDIES.items():
        weights = balancing if reweight else None
        if reweight not in trained:
            keras.utils.set_random_seed(seed)
            trained[reweight] = untrained()
            trained[reweight].compile("adam", "binary_crossentropy")
            trained[reweight].fit(x_fit, y[kept], sample_weight=weights, **options)
        model = trained[reweight]
        if sal:
            noise = "uniform" if sal == "uniform" else "dimensions"
            model, groups = SALModel.from_model(model, cut, noise=noise, seed=seed), codes[kept]
            if sal == "shuffled":
                groups = np.random.default_rng(seed).permutation(groups)
            model.fit(x_fit, y[kept], groups=groups, sample_weight=weights, **options)
        found[name] = np.asarray(model(x_test))[:, 0] > 0.5
    return found


def _standard(train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    known, new = data.vectors(train, test)
    return standardize(np.vstack([known, new]), scaling_of(known))


def cnn(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> Predictions:
    """The paper's network, cut where the paper cuts it: after the second pooling."""
    x = {"acoustic": _standard(train, test)[:, None]}

    def untrained() -> keras.Model:
        representation, head = paper_cnn({"acoustic": x["acoustic"].shape[1:]}, seed=seed)
        return keras.Model(representation.input, head(representation.output))

    return _network_predictions(untrained, "fusion", x, train, seed)


def fusion(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> Predictions:
    """LMF, cut at its inputs. Whisper's states are one modality, and the other measures one."""
    features, columns = _standard(train, test), train.filter(like="acoustic_").columns
    is_state = columns.str.contains("whisper")
    x = {"states": features[:, is_state], "measures": features[:, ~is_state]}
    widths = {name: array.shape[1] for name, array in x.items()}
    return _network_predictions(lambda: LMF(widths), None, x, train, seed)


MODELS = {"linear": linear, "CNN": cnn, "LMF": fusion}


def right_answers(table: pd.DataFrame, model: str, skew: float, folds: int) -> pd.DataFrame:
    """For each speaker, while held out: their rows, and how many each remedy got right."""
    parts = []
    for fold, (train, test) in enumerate(data.speaker_splits(table, folds)):
        found = MODELS[model](skewed(train, skew, fold), test, fold)
        right = pd.DataFrame({name: own == test.label for name, own in found.items()})
        parts.append(right.assign(rows=1).groupby(test.speaker).sum())
    return pd.concat(parts)


def resampled(counts: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each remedy's accuracy: first as it is, then for 2,000 resamplings of whole speakers."""
    size = len(counts)
    times = np.random.default_rng(seed).multinomial(size, np.full(size, 1 / size), 2000)
    sums = pd.DataFrame(
        np.vstack([np.ones(size), times]) @ counts.to_numpy(), columns=counts.columns
    )
    return sums[list(REMEDIES)].div(sums.rows, axis=0)


def summary(corpora: Sequence[pd.DataFrame]) -> dict[str, str]:
    """The plain accuracy and the paired gains, with 95% intervals, averaged over these corpora."""
    each = pd.concat(resampled(counts, seed) for seed, counts in enumerate(corpora))
    draws = each.groupby(level=0).mean()
    gains = {name: draws[name] - draws.plain for name in list(REMEDIES)[1:]}
    gains["SAL over uniform noise"] = draws.SAL - draws["uniform noise"]
    gains["SAL over reweighting"] = draws.SAL - draws.reweighting
    return {"plain": f"{draws.plain[0]:.3f}"} | {
        name: "{:+.3f} ({:+.3f}, {:+.3f})".format(gain[0], *gain[1:].quantile([0.025, 0.975]))
        for name, gain in gains.items()
    }


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--models", nargs="+", choices=MODELS)
    arguments = parser.parse_args()
    if arguments.quick:
        table = data.polar(data.made_up(rows=24)).drop(columns="text")
        tables = {"made up": table.rename(columns={"acoustic_0": "acoustic_whisper"})}
        models, skews, folds = arguments.models or ["linear"], SKEWS[-1:], 2
    else:
        tables = {corpus: two_classes(corpus) for corpus in PLEASANT}
        models, skews, folds = arguments.models or list(MODELS), SKEWS, arguments.folds
    counts = {
        (model, skew): {name: right_answers(t, model, skew, folds) for name, t in tables.items()}
        for model, skew in tqdm(list(product(models, skews)), disable=None)
    }
    for title, names in [("Mean of the corpora", list(tables)), *((one, [one]) for one in tables)]:
        rows = {
            f"{model}, {skew:.0%}": summary([found[name] for name in names])
            for (model, skew), found in counts.items()
        }
        print_table(f"{title}: accuracy on new speakers, and gains on it", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
