"""Matplotlib figures of a detector's scores and latent space. None needs a display or pyplot."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from keras_zoo_core.checks import require_finite, require_same_length

MOST_POINTS = 4_000
_MATCH, _OTHER, _EXAMPLE = "C0", "0.7", "C1"


def _figure(columns: int = 1) -> tuple[Figure, Any]:
    figure = Figure(figsize=(4.8 * columns, 3.5), layout="constrained")
    axes = figure.subplots(1, columns)
    for axis in figure.axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def score_distribution(scores: Any, is_interest: Any = None) -> Figure:
    """A histogram of `decision_function` values, with the threshold at 0.

    Bars are coloured by `is_interest` where the truth is known, and otherwise by the decision.
    """
    scores = np.asarray(scores, float)
    require_finite(scores, "scores")
    require_same_length(scores=scores, is_interest=is_interest)
    chosen = scores > 0 if is_interest is None else np.asarray(is_interest) > 0
    names = ["matches", "the rest"] if is_interest is None else ["of interest", "other"]
    # A few far-off texts would squeeze all the others into one bar, so they join the outer ones.
    low, high = np.quantile(scores, [0.005, 0.995])
    width = (max(high, 0) - min(low, 0)) / 40 or 1.0
    edges = width * np.arange(np.floor(min(low, 0) / width) - 1, np.ceil(max(high, 0) / width) + 2)
    shown = scores.clip(min(low, 0) - width / 2, max(high, 0) + width / 2)
    figure, axis = _figure()
    axis.hist(
        [shown[chosen], shown[~chosen]], edges, stacked=True, color=[_MATCH, _OTHER], label=names
    )
    axis.axvline(0, color="black", linestyle="--", linewidth=1, label="threshold")
    axis.set(title="Scores", xlabel="Score", ylabel="Texts")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def evenly_spaced(count: int) -> np.ndarray:
    """At most `MOST_POINTS` row numbers below `count`."""
    return np.linspace(0, count - 1, min(count, MOST_POINTS)).round().astype(int)


def _unit(direction: np.ndarray) -> np.ndarray:
    """With no direction to follow, as when nothing matches, take the first axis."""
    length = np.linalg.norm(direction)
    return direction / length if length else np.eye(len(direction))[0]


def latent_map(latent: Any, scores: Any, examples: Any = None) -> Figure:
    """Latent means on a plane: towards the matches, and along the widest other direction.

    Parameters
    ----------
    latent, scores : array-like
        `transform` and `decision_function` of the documents. At most 4,000 are drawn.
    examples : array-like, optional
        `transform` of the interest documents.
    """
    require_same_length(latent=latent, scores=scores)
    rows = evenly_spaced(len(latent))
    latent, is_match = np.asarray(latent)[rows], np.asarray(scores)[rows] > 0
    examples = (
        latent[:0] if examples is None else np.asarray(examples)[evenly_spaced(len(examples))]
    )
    points = np.vstack([latent, examples]) - latent.mean(axis=0)
    along = _unit(points[: len(latent)].T @ (is_match - is_match.mean()))
    across = np.linalg.svd(points - np.outer(points @ along, along), full_matrices=False).Vh[0]
    plane = points @ np.column_stack([along, across])
    documents, known = plane[: len(latent)], plane[len(latent) :]
    figure, axis = _figure()
    axis.scatter(*documents[~is_match].T, s=9, color=_OTHER, linewidths=0, label="the rest")
    axis.scatter(*documents[is_match].T, s=9, color=_MATCH, linewidths=0, label="matches")
    if len(known):
        axis.scatter(
            *known.T, s=16, color=_EXAMPLE, marker="x", linewidths=1, label="your examples"
        )
    axis.set(title="Map of the latent space", xticks=[], yticks=[])
    axis.set(xlabel="Towards the matches", ylabel="Widest other direction")
    figure.legend(loc="outside lower center", ncols=3, frameon=False, markerscale=1.5)
    return figure


def curves(is_interest: Any, scores: Mapping[str, Any]) -> Figure:
    """ROC and precision-recall curves of each named set of scores. Dots mark the threshold."""
    truth = np.asarray(is_interest) > 0
    figure, (roc, precision) = _figure(2)
    roc.plot([0, 1], [0, 1], "--", color=_OTHER, label="chance")
    precision.axhline(truth.mean(), linestyle="--", color=_OTHER)
    for number, (name, values) in enumerate(scores.items()):
        colour, accepted = f"C{number}", np.asarray(values) > 0
        roc.plot(*roc_curve(truth, values)[:2], color=colour, label=name)
        precision.step(*precision_recall_curve(truth, values)[1::-1], color=colour, where="post")
        if accepted.any():
            recall = accepted[truth].mean()
            roc.plot(accepted[~truth].mean(), recall, "o", color=colour)
            precision.plot(recall, truth[accepted].mean(), "o", color=colour)
    roc.set(title="ROC", xlabel="False positive rate", ylabel="Recall")
    precision.set(title="Precision and recall", xlabel="Recall", ylabel="Precision", ylim=(0, 1.03))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
