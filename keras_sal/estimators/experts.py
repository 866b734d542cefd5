"""An expert: one SAL model for one modality, with its settings chosen on held-out speakers."""

from itertools import product
from typing import Any

import keras
import numpy as np
from sklearn.utils.extmath import randomized_svd

from keras_sal.data.speakers import Split, clear_gain, folds_of_rows
from keras_sal.estimators.base import Training, full_precision, with_weights
from keras_sal.estimators.trials import (
    PLAIN,
    CrossValidation,
    best_of,
    selected_speakers,
    unless_beaten,
)
from keras_sal.networks.sal.model import SALModel
from keras_sal.networks.standardizing import Standardize
from keras_zoo_core.layers.fusion import MergeFusion
from keras_zoo_core.standardizing import scaling_of

NOISE_SCALES = (1.0, 3.0, 10.0)
HIDDEN_WIDTHS: tuple[int, ...] = (256,)
_MAX_WIDTH = 1024


def representation(inputs: Any, expert: dict[str, Any], ignore_wild: bool = True) -> Any:
    """g: standard scores, their main components if very many, and perhaps a hidden layer."""
    features = with_weights(Standardize(ignore_wild), inputs, expert["scaling"])
    if (projection := expert.get("projection")) is not None:
        dense = keras.layers.Dense(projection.shape[1], use_bias=False)
        features = with_weights(dense, features, [projection])
    if (hidden := expert.get("hidden")) is not None:
        units = with_weights(keras.layers.Dense(len(hidden[1]), "tanh"), features, hidden)
        features = MergeFusion("concatenate")([features, units])
    return features


@full_precision()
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


def _hidden_layer(features: np.ndarray, units: int, seed: int) -> list[np.ndarray]:
    """Random units: they let a linear head follow a curved boundary, and need no training."""
    rng = np.random.default_rng(seed)
    length = max(np.sqrt((features**2).sum(1).mean()), 1.0)
    kernel = rng.normal(0, 1.5 / length, (features.shape[1], units))
    return [kernel.astype(np.float32), rng.normal(size=units).astype(np.float32)]


def sal_settings(training: Training) -> list[dict[str, Any]]:
    kinds = ["uniform"] if training.sal == "uniform" else ["dimensions", "directions"]
    grid = product(kinds, NOISE_SCALES if training.sal else ())
    return [PLAIN | {"noise": noise, "noise_scale": scale} for noise, scale in grid]


def fit_expert(
    features: np.ndarray,
    present: np.ndarray,
    folds: list[Split],
    training: Training,
    pretrained: np.ndarray | None = None,
) -> tuple[dict[str, Any], np.ndarray]:
    """Return the expert's weights and setting, and every row's held-out score (0 if absent).

    `pretrained` is a kernel that gives a sentiment score from these features.
    """
    scores, folds = np.zeros(training.targets.shape), folds_of_rows(folds, present)
    features, training = features[present], training.of_rows(present)
    expert, speakers = input_cut(features, training.seed), training.speakers
    standard = represent(features, expert)
    validation = CrossValidation(standard, folds, training)
    plain = validation.tuned(PLAIN)
    noisy = [validation.tuned(one, plain.setting["ridge"]) for one in sal_settings(training)]
    # Noise need not win clearly: it costs nothing where it is idle, and where speakers keep to one
    # label, a few held-out ones can hardly prove its gain.
    at_input = best_of([plain, *noisy])

    setting, ridge = at_input.setting, at_input.setting["ridge"]
    chosen, shallow = at_input, expert
    for units in HIDDEN_WIDTHS:
        deeper = shallow | {"hidden": _hidden_layer(standard, units, training.seed)}
        curved = CrossValidation(represent(features, deeper), folds, training).tuned(setting, ridge)
        if unless_beaten(chosen, [curved], speakers) is curved:
            chosen, expert = curved, deeper

    own = chosen
    start = None if pretrained is None else _start(pretrained, validation.centred, expert, training)
    if start is not None:
        both = validation.tuned(setting, ridge, validation.centred @ start)
        chosen = unless_beaten(both, [own], speakers)
    expert = expert if chosen is own else shallow
    kernel, bias = _solved_head(features, expert, chosen.setting, training)
    if chosen is not own:
        kernel += start
        bias -= np.average(standard, 0, training.weights) @ start
    scores[present] = chosen.scores
    setting = {"cut": "hidden" if "hidden" in expert else "input", **chosen.setting}
    if pretrained is not None:
        setting["pretrained"] = chosen is not own
    return expert | {"head": [kernel, bias], "setting": setting}, scores


def _start(
    pretrained: np.ndarray, centred: np.ndarray, expert: dict[str, Any], training: Training
) -> np.ndarray | None:
    """The pretrained kernel, fitted to these labels' order and scale; None if it is no guide."""
    inverse = expert["scaling"][1]
    kernel = np.divide(pretrained, inverse, np.zeros(len(inverse)), where=inverse > 0)
    sentiment, weights = centred @ kernel, training.weights
    targets = training.targets - np.average(training.targets, 0, weights)
    slopes = (sentiment * weights) @ targets / max(sentiment**2 @ weights, 1e-30)
    agreement = sentiment * weights * (targets @ slopes)
    return np.outer(kernel, slopes) if clear_gain(agreement, training.speakers, 3) else None


def _solved_head(
    features: np.ndarray, expert: dict[str, Any], setting: dict[str, Any], training: Training
) -> list[np.ndarray]:
    """The head for all rows. Like the held-out scores, its scores average 0."""
    with training.strategy.scope():
        head = keras.layers.Dense(training.targets.shape[1])
        noise = {name: setting[name] for name in PLAIN}
        model = SALModel(_representation_model(expert), head, **noise)
    groups = selected_speakers(training)
    if len(np.unique(groups)) < 2:  # nothing was held out, so this expert will not be used
        return [np.zeros((model.representation.output.shape[1], head.units)), np.zeros(head.units)]
    model.solve_head(
        features,
        training.targets,
        groups=groups,
        sample_weight=training.weights,
        ridge=setting["ridge"],
    )
    kernel, bias = head.get_weights()
    return [kernel, bias - np.average(training.targets, 0, training.weights).astype(np.float32)]
