"""Estimates a new speaker's imprint on the scores from their unlabelled rows, and takes it off.

A row's scores are modelled as its class's mean, plus its speaker's imprint, plus noise. The means
and variances come from training speakers while they were held out. A speaker's mean score
alone cannot tell a cheerful voice from a cheerful mood, so the imprint and the rows' classes are
estimated together, under several guesses at the speaker's mix of classes.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logsumexp, softmax

from keras_sal.data.speakers import clear_gain
from keras_sal.estimators.base import Task, Training
from keras_sal.networks.sal.closed_form import SpeakerStatistics

STRENGTHS = (0.25, 0.5, 0.75, 1.0)
_INTENSITY_LEVELS = 5
_ROUNDS = 12
_USUAL_ODDS = 8.0
_ONE_MOOD_LIMIT = 1.05  # the most by which adapting may multiply the squared error of such speakers


def _classes(task: Task, targets: np.ndarray) -> np.ndarray:
    """Each row's class, numbered without gaps. Intensities are cut into levels."""
    if task.classes > 2:
        classes = targets.argmax(1)
    elif task.classes:
        classes = targets[:, 0]
    else:
        low, high = np.quantile(targets, [0.01, 0.99])
        edges = np.linspace(low, high, _INTENSITY_LEVELS + 1)
        classes = np.digitize(targets[:, 0], edges[1:-1])
    return np.unique(classes, return_inverse=True)[1]


def _score_model(scores: np.ndarray, classes: np.ndarray, speakers: np.ndarray) -> dict[str, Any]:
    """The class means and the imprint's variance, along axes on which the noise has variance 1."""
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
    return {"axes": axes, "means": means @ axes, "variance": variance, "shares": members.mean(0)}


def _guesses(shares: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Guesses at a speaker's mix of classes, with their prior odds.

    The speaker has the usual mix, that of the training rows; leans towards one class; or stays in
    that one mood.
    """
    guesses = [(shares, _USUAL_ODDS)]
    for mood, share in zip(np.eye(len(shares)), shares, strict=True):
        guesses += [(part * mood + (1 - part) * shares, share) for part in (0.5, 0.99)]
    return guesses


def imprints(scores: np.ndarray, speakers: np.ndarray, model: dict[str, Any]) -> np.ndarray:
    """For each row, the expected imprint of its speaker. Speakers are numbered from 0."""
    means, rows = model["means"], scores @ model["axes"]
    sum_by_speaker = sparse.csr_array((np.ones(len(rows)), (speakers, np.arange(len(rows)))))
    counts, totals = sum_by_speaker.sum(1)[:, None], sum_by_speaker @ rows
    closeness = rows @ means.T - (means**2).sum(1) / 2
    precisions = counts + 1 / model["variance"]
    estimates, evidence = [], []
    for mix, odds in _guesses(model["shares"]):
        class_counts = counts * mix
        for _ in range(_ROUNDS):  # expectation-maximisation
            imprint = (totals - class_counts @ means) / precisions
            logits = closeness + (np.log(mix) - imprint @ means.T)[speakers]
            class_counts = sum_by_speaker @ softmax(logits, axis=1)
        fit = sum_by_speaker @ logsumexp(logits, axis=1)
        estimates.append(imprint)
        evidence.append(np.log(odds) + fit + (imprint * (totals - precisions * imprint / 2)).sum(1))
    if model["exact_mix"]:  # a speaker with the usual mix has just that, as in a scripted corpus
        estimates[0] = (totals - counts * model["shares"] @ means) / precisions
    expected = np.einsum("gs,gsd->sd", softmax(evidence, axis=0), estimates)
    return (expected @ np.linalg.inv(model["axes"]))[speakers]


def adapted(scores: np.ndarray, speakers: np.ndarray, model: dict[str, Any]) -> np.ndarray:
    """`scores` less each speaker's imprint. Rows whose speaker is -1 stay as they are."""
    known, scores = speakers >= 0, scores.copy()
    if model["strength"] and known.any():
        scores[known] -= model["strength"] * imprints(scores[known], speakers[known], model)
    return scores


def fit_adaptation(scores: np.ndarray, task: Task, training: Training) -> dict[str, Any]:
    """The model of held-out `scores`, with the "strength" of adaptation that did best on them.

    That is 0 unless the gain is clear, and speakers in one mood lose next to nothing.
    """
    speakers = np.unique(training.speakers, return_inverse=True)[1]
    classes = _classes(task, training.targets)
    seen, moods = np.unique(np.stack([speakers, classes], 1), axis=0, return_inverse=True)
    # Only speakers who were heard in several moods show what is imprint and what is mood.
    varied = np.bincount(seen[:, 0]) > 1
    if varied.sum() < max(2, len(varied) / 3) or scores.std(0).max() < 1e-6:
        return {"strength": 0.0}
    model = _score_model(scores, classes, speakers)

    def errors(shift: Any) -> np.ndarray:
        predicted = scores - shift
        if task.classes:
            predicted = task.predictions(predicted)[:, -task.outputs :]
        return ((predicted - training.targets) ** 2).sum(1) * training.weights

    best = before = errors(0.0)
    chosen: dict[str, Any] = {}
    for candidate in (model | {"exact_mix": exact} for exact in (False, True)):
        whole, in_one_mood = (imprints(scores, groups, candidate) for groups in (speakers, moods))
        for strength in STRENGTHS:
            after = errors(strength * whole)
            is_safe = errors(strength * in_one_mood).sum() <= _ONE_MOOD_LIMIT * before.sum()
            if is_safe and after.sum() < best.sum():
                best, chosen = after, candidate | {"strength": strength}
    return chosen if clear_gain(before - best, speakers) else {"strength": 0.0}
