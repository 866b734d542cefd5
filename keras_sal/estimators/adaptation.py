"""Estimates a new speaker's imprint on the scores from their unlabelled rows, and takes it off.

A row's scores are modelled as its class's mean, plus its speaker's imprint, plus noise. The means
and variances come from training speakers while they were held out. A speaker's mean score
alone cannot tell a cheerful voice from a cheerful mood, so the imprint and the rows' classes are
estimated together, under several guesses at the speaker's mix of classes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import logsumexp, softmax

from keras_sal.data.speakers import clear_gain
from keras_sal.estimators.task import SentimentTraining
from keras_sal.networks.sal.closed_form import SpeakerStatistics

STRENGTHS = (0.25, 0.5, 0.75, 1.0)
_ROUNDS = 12
_USUAL_ODDS = 8.0
_ONE_MOOD_LIMIT = 1.05  # the most by which adapting may multiply the squared error of such speakers


@dataclass(frozen=True)
class ScoreModel:
    """The class means and the imprint's variance, along axes on which the noise has variance 1."""

    axes: np.ndarray
    means: np.ndarray
    variance: float
    shares: np.ndarray  # of the classes, in training

    @classmethod
    def of(cls, scores: np.ndarray, classes: np.ndarray, speakers: np.ndarray) -> Self:
        members = np.eye(classes.max() + 1)[classes]
        statistics = SpeakerStatistics.of(scores, members, speakers)
        slope, offset = statistics.label_model()
        means, effects = slope + offset, statistics.effects(0, adjust_for_label=True)
        noise, counts = scores - means[classes] - effects[speakers], statistics.counts
        variances, axes = np.linalg.eigh(noise.T @ noise / max(len(scores) - len(counts), 1))
        axes /= np.sqrt(variances + 1e-4 * scores.var(0).mean())
        # One variance for all axes: a few dozen speakers do not show how it differs between them.
        excess = ((effects @ axes) ** 2).mean(1) - 1 / counts
        variance = max(np.average(excess, weights=counts / (counts + 10)), 1e-6)
        return cls(axes, means @ axes, variance, members.mean(0))

    def imprints(self, scores: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        """For each row, the expected imprint of its speaker. Speakers are numbered from 0."""
        estimates, evidence = self.estimates(scores @ self.axes, speakers)
        expected = np.einsum("gs,gsd->sd", softmax(evidence, axis=0), estimates)
        return (expected @ np.linalg.inv(self.axes))[speakers]

    def estimates(self, rows: np.ndarray, speakers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Under each guess at a speaker's mix of classes: their imprint, and its log evidence.

        The speaker has the usual mix, that of the training rows; leans towards one class; or stays
        in that one mood.
        """
        means, guesses = self.means, [(self.shares, _USUAL_ODDS)]
        for mood, share in zip(np.eye(len(means)), self.shares, strict=True):
            guesses += [(part * mood + (1 - part) * self.shares, share) for part in (0.5, 0.99)]
        sum_by_speaker = sparse.csr_array((np.ones(len(rows)), (speakers, np.arange(len(rows)))))
        counts, totals = sum_by_speaker.sum(1)[:, None], sum_by_speaker @ rows
        log_likelihoods = rows @ means.T - (means**2).sum(1) / 2
        precisions = counts + 1 / self.variance
        estimates, evidence = [], []
        for mix, odds in guesses:
            class_counts = counts * mix
            for _ in range(_ROUNDS):  # expectation-maximisation
                imprint = (totals - class_counts @ means) / precisions
                logits = log_likelihoods + (np.log(mix) - imprint @ means.T)[speakers]
                class_counts = sum_by_speaker @ softmax(logits, axis=1)
            fit = sum_by_speaker @ logsumexp(logits, axis=1)
            fit += (imprint * (totals - precisions * imprint / 2)).sum(1)
            estimates.append(imprint)
            evidence.append(np.log(odds) + fit)
        return np.array(estimates), np.array(evidence)


@dataclass(frozen=True)
class Adaptation:
    """Takes `strength` times each speaker's imprint off their scores."""

    strength: float = 0.0
    model: ScoreModel | None = None

    def __call__(self, scores: np.ndarray, speakers: np.ndarray) -> np.ndarray:
        """Rows whose speaker is -1 stay as they are."""
        known, scores = speakers >= 0, scores.copy()
        if self.model and known.any():
            scores[known] -= self.strength * self.model.imprints(scores[known], speakers[known])
        return scores


def fit_adaptation(scores: np.ndarray, training: SentimentTraining) -> Adaptation:
    """The adaptation that did best on these held-out `scores`.

    Its strength is 0 unless the gain is clear, and speakers in one mood lose next to nothing.
    """
    speakers, classes = np.unique(training.speakers, return_inverse=True)[1], training.classes
    seen, moods = np.unique(np.stack([speakers, classes], 1), axis=0, return_inverse=True)
    # Only speakers who were heard in several moods show what is imprint and what is mood.
    varied = np.bincount(seen[:, 0]) > 1
    if varied.sum() < max(2, len(varied) / 3) or scores.std(0).max() < 1e-6:
        return Adaptation()
    model, before = ScoreModel.of(scores, classes, speakers), training.errors(scores)
    whole, in_one_mood = (model.imprints(scores, groups) for groups in (speakers, moods))
    limit = _ONE_MOOD_LIMIT * before.sum()
    safe = [s for s in STRENGTHS if training.errors(scores - s * in_one_mood).sum() <= limit]
    gains = {s: before - training.errors(scores - s * whole) for s in (0.0, *safe)}
    best = max(gains, key=lambda strength: gains[strength].sum())
    return Adaptation(best, model) if clear_gain(gains[best], speakers) else Adaptation()
