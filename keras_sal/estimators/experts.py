"""One SAL model for one modality, with its cut, noise and penalties chosen on held-out speakers.

The head is linear, so each trial is a ridge regression and hundreds cost less than an epoch.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import keras
import numpy as np
from scipy.special import softmax
from sklearn.utils.extmath import randomized_svd

from keras_sal.data.speakers import Split, clear_gain
from keras_sal.estimators.base import Training, with_weights
from keras_sal.networks.closed_form import LinearMoments, SpeakerStatistics, noise_covariance
from keras_sal.networks.sal_model import SALModel
from keras_sal.networks.standardizing import Standardize, scaling_of
from keras_zoo_core.fusion import MergeFusion

RIDGES = np.logspace(-3, 2, 11)
NOISE_SCALES = (1.0, 3.0, 10.0)
PLAIN: dict[str, Any] = {"noise": "dimensions", "noise_scale": 0.0, "l1_strength": 0.0}
_HIDDEN_UNITS = 256
_MAX_WIDTH = 1024


@dataclass(frozen=True)
class Trial:
    """A setting, and the score that each row got under it while its speaker was held out."""

    setting: dict[str, Any]
    scores: np.ndarray
    errors: np.ndarray


def representation(inputs: Any, expert: dict[str, Any]) -> Any:
    """g: standard scores, their main components if very many, and perhaps a hidden layer."""
    features = with_weights(Standardize(), inputs, expert["scaling"])
    if (projection := expert.get("projection")) is not None:
        dense = keras.layers.Dense(projection.shape[1], use_bias=False)
        features = with_weights(dense, features, [projection])
    if (hidden := expert.get("hidden")) is not None:
        units = with_weights(keras.layers.Dense(len(hidden[1]), "tanh"), features, hidden)
        features = MergeFusion("concatenate")([features, units])
    return features


def _representation_model(expert: dict[str, Any]) -> keras.Model:
    inputs = keras.Input(expert["scaling"][0].shape)
    return keras.Model(inputs, representation(inputs, expert))


def represent(features: np.ndarray, expert: dict[str, Any]) -> np.ndarray:
    return np.asarray(_representation_model(expert)(features), float)


def input_cut(features: np.ndarray, seed: int, max_width: int = _MAX_WIDTH) -> dict[str, Any]:
    """The expert that only standardises these rows, to at most `max_width` features."""
    expert: dict[str, Any] = {"scaling": scaling_of(features)}
    if features.shape[1] > max_width:
        components = min(max_width, len(features))
        axes = randomized_svd(represent(features, expert), components, random_state=seed)[2]
        expert["projection"] = axes.T.astype(np.float32)
    return expert


def _hidden_layer(features: np.ndarray, seed: int) -> list[np.ndarray]:
    """Random units: they let a linear head follow a curved boundary, and need no training."""
    rng = np.random.default_rng(seed)
    length = max(np.sqrt((features**2).sum(1).mean()), 1.0)
    kernel = rng.normal(0, 1.5 / length, (features.shape[1], _HIDDEN_UNITS))
    return [kernel.astype(np.float32), rng.normal(size=_HIDDEN_UNITS).astype(np.float32)]


def rescaled_errors(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each row's squared error once the scores are calibrated, as they will be in the end."""
    scores, centred = scores - scores.mean(0), targets - targets.mean(0)
    slope = max((scores * centred).sum(), 0) / max((scores**2).sum(), 1e-30)
    if slope > 0 and np.isin(targets, (0, 1)).all():
        # A straight line would count a confident right answer as an error.
        return ((targets - _class_probabilities(scores, targets)) ** 2).sum(1)
    return ((centred - slope * scores) ** 2).sum(1)


def _class_probabilities(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """By Bayes' rule, if each class's scores are normal about their mean with one variance."""
    members = targets if targets.shape[1] > 1 else np.hstack([1 - targets, targets])
    sizes = members.sum(0) + 1e-12
    means = members.T @ scores / sizes[:, None]
    variance = ((scores - members @ means) ** 2).sum(1).mean() / (len(sizes) - 1) + 1e-30
    logits = np.log(sizes) + (scores @ means.T - (means**2).sum(1) / 2) / variance
    return softmax(logits, axis=1)[:, -targets.shape[1] :]


def held_out_trials(
    features: np.ndarray,
    targets: np.ndarray,
    speakers: np.ndarray,
    folds: list[Split],
    settings: list[dict[str, Any]],
) -> list[Trial]:
    """For each setting, the trial with its best ridge penalty."""
    scores = np.zeros((len(settings), len(RIDGES), *targets.shape))
    # With no bias and one centre for all folds, no score reveals its own fold's share of labels.
    centre = features.mean(0)
    for kept, held_out in folds:
        if not (len(kept) and len(held_out)):
            continue
        rows, centred = features[kept], features[held_out] - centre
        moments = LinearMoments(rows, targets[kept])
        statistics = SpeakerStatistics.of(rows, targets[kept], speakers[kept])
        for index, setting in enumerate(settings):
            effects = statistics.effects(setting["l1_strength"], adjust_for_label=True)
            noise = noise_covariance(effects, statistics.counts, setting["noise"])
            kernels = moments.kernels(setting["noise_scale"] ** 2 * noise, RIDGES)
            scores[index][:, held_out] = centred @ kernels
    return [
        _best(
            [
                Trial(setting | {"ridge": float(ridge)}, one, rescaled_errors(one, targets))
                for ridge, one in zip(RIDGES, path, strict=True)
            ][::-1]
        )
        for setting, path in zip(settings, scores, strict=True)
    ]


def _best(trials: list[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.errors.sum())


def _unless_beaten(simple: Trial, rivals: list[Trial], speakers: np.ndarray) -> Trial:
    best = _best([simple, *rivals])
    return best if clear_gain(simple.errors - best.errors, speakers) else simple


def sal_settings(speakers: np.ndarray) -> list[dict[str, Any]]:
    # This penalty takes a quarter of a standard deviation off a typical speaker's effects.
    sparse = len(speakers) / len(np.unique(speakers)) / 4
    kinds = [("dimensions", 0.0), ("dimensions", sparse), ("directions", 0.0)]
    return [
        {"noise": noise, "noise_scale": scale, "l1_strength": l1_strength}
        for (noise, l1_strength), scale in product(kinds, NOISE_SCALES)
    ]


def fit_expert(
    features: np.ndarray, present: np.ndarray, folds: list[Split], training: Training
) -> tuple[dict[str, Any], np.ndarray]:
    """Return the expert's weights and setting, and every row's held-out score (0 if absent)."""
    features, targets = features[present], training.targets[present]
    speakers, position = training.speakers[present], np.cumsum(present) - 1
    folds = [(position[a[present[a]]], position[b[present[b]]]) for a, b in folds]
    expert = input_cut(features, training.seed)
    standard = represent(features, expert)
    settings = [PLAIN, *(sal_settings(speakers) if training.sal else ())]
    plain, *noisy = held_out_trials(standard, targets, speakers, folds, settings)
    at_input = _unless_beaten(plain, noisy, speakers)

    deeper = expert | {"hidden": _hidden_layer(standard, training.seed)}
    settings = [PLAIN, *([_best(noisy).setting] if noisy else ())]
    plain, *noisy = held_out_trials(represent(features, deeper), targets, speakers, folds, settings)
    chosen = _unless_beaten(at_input, [_unless_beaten(plain, noisy, speakers)], speakers)
    expert = expert if chosen is at_input else deeper

    with training.strategy.scope():
        head = keras.layers.Dense(targets.shape[1])
        noise = {name: chosen.setting[name] for name in PLAIN}
        model = SALModel(_representation_model(expert), head, **noise)
    model.solve_head(features, targets, groups=speakers, ridge=chosen.setting["ridge"])
    kernel = head.get_weights()[0]
    scores = np.zeros(training.targets.shape)
    scores[present] = chosen.scores
    return expert | {
        "head": [kernel, -represent(features, expert).mean(0) @ kernel],
        "setting": {"cut": "input" if chosen is at_input else "hidden", **chosen.setting},
    }, scores
