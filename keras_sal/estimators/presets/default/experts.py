"""An expert: a linear SAL model for one modality, with settings chosen on held-out speakers."""

from dataclasses import asdict, dataclass, replace
from itertools import product

import numpy as np

from keras_sal.data.features import standard_features
from keras_sal.data.schema import is_present
from keras_sal.data.speakers import Split, clear_gain, folds_of_rows
from keras_sal.estimators.presets.base import Setting
from keras_sal.estimators.presets.default.trials import CrossValidation, HeadSetting, LinearHead
from keras_sal.estimators.task import SentimentTraining

NOISE_SCALES = (1.0, 3.0, 10.0)
_MAX_WIDTH = 1024


@dataclass(frozen=True)
class Expert:
    """The weights of a `Standardize` layer, and of the `Dense` layer after it."""

    modality: str
    scaling: list[np.ndarray]
    head: list[np.ndarray]


def fit_expert(
    modality: str,
    vectors: np.ndarray,
    folds: list[Split],
    training: SentimentTraining,
    pretrained: np.ndarray | None = None,
) -> tuple[Expert, Setting, np.ndarray]:
    """Return the expert, what was chosen, and every row's held-out score (0 if absent).

    `pretrained` is a kernel that gives a sentiment score from these vectors.
    """
    present, scores = is_present(vectors), np.zeros(training.targets.shape)
    training = training.of_rows(present)
    features, scaling, axes = standard_features(vectors[present], training.seed, _MAX_WIDTH)
    centre = np.average(features, 0, training.weights)
    features -= centre
    validation = CrossValidation(features, folds_of_rows(folds, present), training)
    chosen = validation.tuned(HeadSetting())
    # A remedy need not win clearly: it costs little where it is idle, and where speakers keep to
    # one label, a few held-out ones can hardly prove its gain.
    if training.reweight:
        chosen = validation.better(
            chosen, validation.tuned(replace(chosen.setting, reweighted=True))
        )
    kinds = ["uniform"] if training.sal == "uniform" else ["dimensions", "directions"]
    grid = product(kinds, NOISE_SCALES if training.sal else ())
    for noisy in [replace(chosen.setting, noise=kind, noise_scale=scale) for kind, scale in grid]:
        chosen = validation.better(chosen, validation.tuned(noisy))

    start = None if pretrained is None else _start(pretrained, scaling[1], features, training)
    if start is not None:
        both = validation.tuned(chosen.setting, features @ start)
        if clear_gain(both.errors - chosen.errors, training.speakers):
            start = None
        else:
            chosen = both
    kernel = LinearHead(features, training, chosen.setting.reweighted).kernel(chosen.setting)
    kernel += 0 if start is None else start
    head = [kernel if axes is None else axes @ kernel, -centre @ kernel]
    scores[present] = chosen.scores
    setting = asdict(chosen.setting) | {"pretrained": start is not None}
    return Expert(modality, scaling, head), setting, scores


def _start(
    pretrained: np.ndarray,
    inverse_spread: np.ndarray,
    features: np.ndarray,
    training: SentimentTraining,
) -> np.ndarray | None:
    """The pretrained kernel, fitted to these labels' order and scale; None if it is no guide."""
    kernel = pretrained / np.where(inverse_spread > 0, inverse_spread, np.inf)
    sentiment, weights = features @ kernel, training.weights
    targets = training.targets - np.average(training.targets, 0, weights)
    slopes = (sentiment * weights) @ targets / max(sentiment**2 @ weights, 1e-30)
    agreement = sentiment * weights * (targets @ slopes)
    return np.outer(kernel, slopes) if clear_gain(agreement, training.speakers, 3) else None
