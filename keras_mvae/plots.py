"""Matplotlib figures of a classifier's scores and of a pile. None needs a display or pyplot."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from keras_mvae.classifier import BLANK_SCORE
from keras_mvae.topics import find_topics, topic_names, topic_places
from keras_zoo_core.checks import require_finite, require_same_length
from keras_zoo_core.plots import evenly_spaced, new_figure, ranking_curves

MOST_POINTS = 3_000
_MATCH, _OTHER = "#1b66a8", "#bcc4ce"
_DECISIONS = "the rest", "accepted as matches"
_SIZE = 4.8, 3.3
_BINS = 40
_CELL = np.array([2.9, 2.75])  # the room for a group and its name, in radii of the largest
_LONGEST_NAME = 26
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def score_distribution(scores: Any, is_interest: Any = None) -> Figure:
    """A histogram of `decision_function` values, with the threshold at 0. Blank texts are left out.

    Bars are coloured by `is_interest` where the truth is known, and otherwise by the decision.
    """
    scores = np.asarray(scores, float)
    require_finite(scores, "scores")
    require_same_length(scores=scores, is_interest=is_interest)
    chosen = scores > 0 if is_interest is None else np.asarray(is_interest) > 0
    names = _DECISIONS if is_interest is None else ("other", "of interest")
    scores, chosen = scores[scores != BLANK_SCORE], chosen[scores != BLANK_SCORE]
    low, high = scores.min(initial=0), scores.max(initial=0)
    width = (high - low) / _BINS or 1.0
    edges = width * np.arange(np.floor(low / width) - 1, np.ceil(high / width) + 2)
    figure, (axis,) = new_figure(1, _SIZE)
    rest = axis.hist(scores[~chosen], edges, color=_OTHER, label=names[0])[0]
    few = axis.hist(scores[chosen], edges, color=_MATCH, alpha=0.8, label=names[1])[0]
    axis.axvline(0, color="black", linestyle="--", linewidth=1, label="threshold")
    axis.set(xlabel="Score", ylabel="Texts")
    if 0 < 20 * few.max() < rest.max():  # Rare matches would not show at all.
        axis.set(yscale="log", ylim=(0.7, 2 * rest.max()), ylabel="Texts (logarithmic scale)")
        axis.yaxis.set_major_formatter("{x:,.0f}")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def latent_map(
    latent: Any, scores: Any, examples: Any = None, *, texts: Sequence[str] | None = None
) -> Figure:
    """A pile sorted into groups of similar texts, with a dot for each text.

    Similar groups lie near each other, and each group has its matches at its centre.

    Parameters
    ----------
    latent, scores : array-like
        `transform` and `decision_function` of the pile. At most 3,000 rows are drawn.
    examples : array-like, optional
        `transform` of the examples. Each group says how many of them are nearest to it.
    texts : sequence of str, optional
        The pile's texts. With them, each group is named by the words that set it apart.
    """
    require_same_length(latent=latent, scores=scores, texts=texts)
    rows = evenly_spaced(len(latent), MOST_POINTS)
    latent, is_match = np.asarray(latent)[rows], np.asarray(scores)[rows] > 0
    topics, centres = find_topics(latent, is_match)
    names = [[] for _ in centres] if texts is None else topic_names(_take(texts, rows), topics)
    nearest = np.zeros(0, int) if examples is None else _nearest(np.asarray(examples), centres)
    places = topic_places(centres) * _CELL
    sizes = np.bincount(topics)
    span = np.ptp(places, axis=0) + _CELL
    inches = 0.72  # to a radius
    figure, (axis,) = new_figure(1, (max(span[0] * inches, _SIZE[0]), span[1] * inches + 0.4))
    spacing = 0.85 / np.sqrt(max(sizes.max(), 30))
    dots = np.zeros((len(rows), 2))
    for topic, (place, words) in enumerate(zip(places, names, strict=True)):
        own = np.flatnonzero(topics == topic)
        matches, radius = is_match[own].sum(), spacing * np.sqrt(len(own))
        dots[own[np.argsort(~is_match[own], kind="stable")]] = place + spacing * _disc(len(own))
        style = {"ha": "center", "va": "top", "parse_math": False}
        x, y = place[0], place[1] - radius - 0.12
        colour = _MATCH if matches > len(own) / 2 else "#1c2430"
        axis.text(x, y, _name(words) or f"Group {topic + 1}", size=10, color=colour, **style)
        note = f"{_percent(matches / len(own))} accepted" if matches else "none accepted"
        if count := (nearest == topic).sum():
            note += f"; {count:,} example{'s' * int(count > 1)}"
        axis.text(x, y - 0.26, note, size=8.5, color="#556070", **style)
    area = (1.45 * spacing * inches * 72) ** 2
    for drawn, colour, label in zip(
        (~is_match, is_match), (_OTHER, _MATCH), _DECISIONS, strict=True
    ):
        axis.scatter(*dots[drawn].T, s=area, color=colour, linewidths=0, label=label)
    corner = places.min(axis=0) - [_CELL[0] / 2, 1.6]
    axis.set(xlim=(corner[0], corner[0] + span[0]), ylim=(corner[1], corner[1] + span[1] - 0.2))
    axis.set_aspect("equal")
    axis.set_axis_off()
    figure.legend(loc="outside lower center", ncols=2, frameon=False, markerscale=7 / area**0.5)
    return figure


def _take(texts: Sequence[str], rows: np.ndarray) -> list[str]:
    return np.array(list(texts), object)[rows].tolist()


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.argmin((centres**2).sum(axis=1) - 2 * points @ centres.T, axis=1)


def _disc(count: int) -> np.ndarray:
    """Evenly spread points from the centre outwards, like a sunflower's seeds."""
    turns = np.arange(count) * _GOLDEN_ANGLE
    return np.sqrt(np.arange(count) + 0.5)[:, None] * np.c_[np.cos(turns), np.sin(turns)]


def _name(words: Sequence[str]) -> str:
    names = (", ".join(words[:count]) for count in range(len(words), 0, -1))
    return next((name for name in names if len(name) <= _LONGEST_NAME), "")


def _percent(share: float) -> str:
    return "under 1%" if share < 0.005 else f"{share:.0%}"


def matches_found(curve: Any) -> Figure:
    """Matches found against texts read, from `Review.curve`."""
    figure, (axis,) = new_figure(1, _SIZE)
    axis.plot([0, *curve], color=_MATCH)
    axis.set(xlabel="Texts read", ylabel="Matches found", xlim=0, ylim=0)
    for ticks in (axis.xaxis, axis.yaxis):
        ticks.set_major_locator(MaxNLocator(6, integer=True))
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
