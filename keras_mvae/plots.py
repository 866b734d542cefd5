"""Matplotlib figures of a detector's scores and latent space. None needs a display or pyplot."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from keras_zoo_core.checks import require_finite, require_same_length
from keras_zoo_core.plots import evenly_spaced, new_figure, ranking_curves

MOST_POINTS = 4_000
_MATCH, _OTHER, _EXAMPLE = "C0", "0.7", "C1"
_SIZE = 4.8, 3.5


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
    figure, (axis,) = new_figure(1, _SIZE)
    axis.hist(
        [shown[chosen], shown[~chosen]], edges, stacked=True, color=[_MATCH, _OTHER], label=names
    )
    axis.axvline(0, color="black", linestyle="--", linewidth=1, label="threshold")
    axis.set(title="Scores", xlabel="Score", ylabel="Texts")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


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
    rows = evenly_spaced(len(latent), MOST_POINTS)
    latent, is_match = np.asarray(latent)[rows], np.asarray(scores)[rows] > 0
    examples = latent[:0] if examples is None else np.asarray(examples)
    examples = examples[evenly_spaced(len(examples), MOST_POINTS)]
    points = np.vstack([latent, examples]) - latent.mean(axis=0)
    along = _unit(points[: len(latent)].T @ (is_match - is_match.mean()))
    across = np.linalg.svd(points - np.outer(points @ along, along), full_matrices=False).Vh[0]
    plane = points @ np.column_stack([along, across])
    documents, known = plane[: len(latent)], plane[len(latent) :]
    figure, (axis,) = new_figure(1, _SIZE)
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
    colours = {name: f"C{number}" for number, name in enumerate(scores)}
    figure = ranking_curves(truth, scores, colours)
    roc, precision = figure.axes
    for name, values in scores.items():
        if (accepted := np.asarray(values) > 0).any():
            recall = accepted[truth].mean()
            roc.plot(accepted[~truth].mean(), recall, "o", color=colours[name])
            precision.plot(recall, truth[accepted].mean(), "o", color=colours[name])
    return figure
