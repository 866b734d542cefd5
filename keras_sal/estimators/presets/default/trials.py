"""Tries settings of a linear SAL head on held-out speakers.

Each trial solves Eq. 2 as `SALModel.solve_head` does, from sums that are gathered only once, so
dozens cost less than an epoch.
"""

from dataclasses import dataclass, replace

import numpy as np

from keras_sal.data.speakers import Split, balancing_weights
from keras_sal.estimators.presets.default.calibration import calibrate
from keras_sal.estimators.task import SentimentTraining
from keras_sal.networks.sal.closed_form import LinearMoments, SpeakerStatistics, noise_covariance

RIDGES = np.logspace(-3, 2, 11).tolist()


@dataclass(frozen=True)
class HeadSetting:
    noise: str = "dimensions"
    noise_scale: float = 0.0
    ridge: float = 1.0
    reweighted: bool = False


@dataclass(frozen=True)
class Trial:
    """A setting, and each row's score and error under it while its speaker was held out."""

    setting: HeadSetting
    scores: np.ndarray
    errors: np.ndarray


class LinearHead:
    """The sums over some rows from which their head follows, under any setting."""

    def __init__(self, features: np.ndarray, training: SentimentTraining, reweighted: bool) -> None:
        targets, speakers, weights = training.targets, training.speakers, training.weights
        if reweighted:
            weights = balancing_weights(speakers, training.classes, weights)
        if training.sal == "shuffled":
            speakers = np.random.default_rng(training.seed).permutation(speakers)
        statistics = SpeakerStatistics.of(features, targets, speakers, weights)
        self.effects, self.counts = statistics.effects(0, adjust_for_label=True), statistics.counts
        self.moments = LinearMoments(features, targets, weights)

    def kernel(self, setting: HeadSetting) -> np.ndarray:
        effects = setting.noise_scale * self.effects
        noise = noise_covariance(effects, self.counts, setting.noise) if effects.any() else 0.0
        return self.moments.kernel(noise, setting.ridge)


class CrossValidation:
    """One modality's centred features, in folds by speaker.

    With no bias and one centre for all folds, no score reveals its own fold's labels.
    """

    def __init__(
        self, features: np.ndarray, folds: list[Split], training: SentimentTraining
    ) -> None:
        self.features, self.training = features, training
        self.folds = [(kept, held_out) for kept, held_out in folds if len(kept) and len(held_out)]
        self.heads = {
            reweighted: [
                LinearHead(features[kept], training.of_rows(kept), reweighted)
                for kept, _ in self.folds
            ]
            for reweighted in {False, training.reweight}
        }

    def tuned(self, setting: HeadSetting, given: np.ndarray | float = 0.0) -> Trial:
        """The trial with the best ridge penalty, found by walking downhill from the setting's.

        The `given` scores are added to the head's.
        """
        start = RIDGES.index(setting.ridge)
        best = first = self._trial(setting, given)
        for path in RIDGES[start + 1 :], RIDGES[:start][::-1]:
            for ridge in path if best is first else ():
                trial = self._trial(replace(setting, ridge=ridge), given)
                if self.better(best, trial) is best:
                    break
                best = trial
        return best

    def better(self, earlier: Trial, later: Trial) -> Trial:
        gain = (earlier.errors - later.errors).mean()
        return later if gain > self.training.negligible else earlier

    def _trial(self, setting: HeadSetting, given: np.ndarray | float) -> Trial:
        scores = np.zeros(self.training.targets.shape) + given
        for (_, held_out), head in zip(self.folds, self.heads[setting.reweighted], strict=True):
            scores[held_out] += self.features[held_out] @ head.kernel(setting)
        return Trial(setting, scores, calibrate(scores[None], self.training).errors)
