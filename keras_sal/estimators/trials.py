"""Tries settings of a linear SAL head on held-out speakers.

Each trial is a ridge regression on sums that are gathered once, so dozens cost less than an epoch.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from keras_sal.data.speakers import Split, clear_gain
from keras_sal.estimators.base import Training
from keras_sal.networks.sal.closed_form import LinearMoments, SpeakerStatistics, noise_covariance

RIDGES = np.logspace(-3, 2, 11).tolist()
PLAIN: dict[str, Any] = {"noise": "dimensions", "noise_scale": 0.0, "l1_strength": 0.0}


@dataclass(frozen=True)
class Trial:
    """A setting, and the score that each row got under it while its speaker was held out."""

    setting: dict[str, Any]
    scores: np.ndarray
    errors: np.ndarray


def best_of(trials: list[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.errors.sum())


def unless_beaten(simple: Trial, rivals: list[Trial], speakers: np.ndarray) -> Trial:
    best = best_of([simple, *rivals])
    return best if clear_gain(simple.errors - best.errors, speakers) else simple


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


def selected_speakers(training: Training) -> np.ndarray:
    """The speakers whose effects give the noise: the true ones, unless shuffled as a control."""
    if training.sal == "shuffled":
        return np.random.default_rng(training.seed).permutation(training.speakers)
    return training.speakers


class CrossValidation:
    """One modality's features, in folds by speaker."""

    def __init__(self, features: np.ndarray, folds: list[Split], training: Training) -> None:
        self.training = training
        # With no bias and one centre for all folds, no score reveals its own fold's labels.
        self.centred = features - np.average(features, 0, training.weights)
        speakers, self.folds = selected_speakers(training), []
        for kept, held_out in folds:
            if len(kept) and len(held_out):
                rows, own = features[kept], training.of_rows(kept)
                moments = LinearMoments(rows, own.targets, own.weights)
                statistics = SpeakerStatistics.of(rows, own.targets, speakers[kept], own.weights)
                self.folds.append((held_out, moments, statistics))

    def tuned(self, setting: dict[str, Any], ridge: float = 1.0, given: Any = 0.0) -> Trial:
        """The trial with the best ridge penalty, found by walking downhill from `ridge`.

        The `given` scores are added to the head's.
        """
        covariances = [
            moments.covariance + self._noise(statistics, setting)
            for _, moments, statistics in self.folds
        ]
        start = int(np.abs(np.log(RIDGES) - np.log(ridge)).argmin())
        best = first = self._trial(covariances, setting | {"ridge": RIDGES[start]}, given)
        for path in RIDGES[start + 1 :], RIDGES[:start][::-1]:
            for penalty in path if best is first else ():
                trial = self._trial(covariances, setting | {"ridge": penalty}, given)
                if trial.errors.sum() >= best.errors.sum():
                    break
                best = trial
        return best

    @staticmethod
    def _noise(statistics: SpeakerStatistics, setting: dict[str, Any]) -> Any:
        if not setting["noise_scale"]:
            return 0.0
        effects = statistics.effects(setting["l1_strength"], adjust_for_label=True)
        covariance = noise_covariance(effects, statistics.counts, setting["noise"])
        return setting["noise_scale"] ** 2 * covariance

    def _trial(self, covariances: list[np.ndarray], setting: dict[str, Any], given: Any) -> Trial:
        targets = self.training.targets
        scores = np.zeros(targets.shape) + given
        for (held_out, moments, _), covariance in zip(self.folds, covariances, strict=True):
            matrix = covariance.copy()
            matrix[np.diag_indices_from(matrix)] += setting["ridge"]
            factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
            scores[held_out] += self.centred[held_out] @ cho_solve(factor, moments.cross)
        return Trial(setting, scores, rescaled_errors(scores, targets) * self.training.weights)
