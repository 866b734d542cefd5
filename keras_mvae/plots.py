"""Matplotlib figures of a classifier's scores and of a pile. None needs a display or pyplot.

Each takes a `width` in inches, and is laid out for it with its labels at full size.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from keras_mvae.decision.results import BLANK_SCORE
from keras_mvae.topics import find_topics, topic_names, topic_places
from keras_zoo_core.checks import require_finite, require_same_length
from keras_zoo_core.plots import (
    BLUE,
    GREY,
    INK,
    PAGE_WIDTH,
    add_legend,
    evenly_spaced,
    new_figure,
    ranking_curves,
)

MOST_POINTS = 3_000
_DECISIONS = "the rest", "accepted as matches"
_HEIGHT = 3.0
_BINS = 40
_CELL = np.array([2.9, 2.9])  # the room for a group and its name, in radii of the largest
_NARROWEST_GROUP = 1.9  # inches
_LONGEST_NAME = 22
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def score_distribution(
    scores: ArrayLike, is_interest: ArrayLike | None = None, *, width: float = PAGE_WIDTH
) -> Figure:
    """A histogram of `decision_function` values, with the threshold at 0. Blank texts are left out.

    Bars are coloured by `is_interest` where the truth is known, and otherwise by the decision.
    """
    scores = np.asarray(scores, float)
    require_finite(scores, "scores")
    chosen = scores > 0 if is_interest is None else np.asarray(is_interest) > 0
    require_same_length(scores=scores, is_interest=chosen)
    names = _DECISIONS if is_interest is None else ("other", "of interest")
    scores, chosen = scores[scores != BLANK_SCORE], chosen[scores != BLANK_SCORE]
    low, high = scores.min(initial=0), scores.max(initial=0)
    step = (high - low) / _BINS or 1.0
    edges = (step * np.arange(np.floor(low / step) - 1, np.ceil(high / step) + 2)).tolist()
    figure, (axis,) = new_figure(1, (width, _HEIGHT))
    rest = np.max(axis.hist(scores[~chosen], edges, color=GREY)[0])
    few = np.max(axis.hist(scores[chosen], edges, color=BLUE, alpha=0.8)[0])
    keys = {name: bars[0] for name, bars in zip(names, axis.containers, strict=True)}
    keys["threshold"] = axis.axvline(0, color="black", linestyle="--", linewidth=1)
    axis.set(xlabel="Score", ylabel="Texts")
    if 0 < 20 * few < rest:  # Rare matches would not show at all.
        axis.set(yscale="log", ylim=(0.7, 2 * rest), ylabel="Texts (logarithmic scale)")
        axis.yaxis.set_major_formatter("{x:,.0f}")
    add_legend(figure, keys)
    return figure


def latent_map(
    latent: ArrayLike,
    scores: ArrayLike,
    examples: ArrayLike | None = None,
    *,
    texts: Sequence[str] | None = None,
    width: float = PAGE_WIDTH,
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
    latent, scores = np.asarray(latent), np.asarray(scores)
    require_same_length(latent=latent, scores=scores, texts=texts)
    rows = evenly_spaced(len(latent), MOST_POINTS)
    latent, is_match = latent[rows], scores[rows] > 0
    topics, centres = find_topics(latent, is_match)
    names = [[] for _ in centres] if texts is None else topic_names(_take(texts, rows), topics)
    nearest = np.zeros(0, int) if examples is None else _nearest(np.asarray(examples), centres)
    places = _folded(topic_places(centres), max(int(width // _NARROWEST_GROUP), 1)) * _CELL
    sizes = np.bincount(topics)
    span = np.ptp(places, axis=0) + _CELL
    inches = min(0.75, width / span[0])  # to a radius
    figure, (axis,) = new_figure(1, (width, span[1] * inches + 0.1))
    spacing = 0.85 / np.sqrt(max(sizes.max(), 30))
    dots = np.zeros((len(rows), 2))
    for topic, (place, words) in enumerate(zip(places, names, strict=True)):
        own = np.flatnonzero(topics == topic)
        matches, radius = is_match[own].sum(), spacing * np.sqrt(len(own))
        dots[own[np.argsort(~is_match[own], kind="stable")]] = place + spacing * _disc(len(own))
        write = partial(axis.text, ha="center", va="top", parse_math=False)
        x, y = place[0], place[1] - radius - 0.12
        colour = BLUE if matches > len(own) / 2 else INK
        write(x, y, _name(words) or f"Group {topic + 1}", size=10, color=colour)
        note = f"{_percent(matches / len(own))} accepted" if matches else "none accepted"
        if count := (nearest == topic).sum():
            note += f"\n{count:,} example{'s' * int(count > 1)}"
        write(x, y - 0.19 / inches, note, size=9, color="#556070")
    area = (1.45 * spacing * inches * 72) ** 2
    keys = {}
    for drawn, colour, label in zip((~is_match, is_match), (GREY, BLUE), _DECISIONS, strict=True):
        axis.scatter(dots[drawn, 0], dots[drawn, 1], s=area, color=colour, linewidths=0)
        keys[label] = axis.plot([], "o", color=colour)[0]
    corner = places.min(axis=0) - [_CELL[0] / 2, 1.85]
    axis.set(xlim=(corner[0], corner[0] + span[0]), ylim=(corner[1], corner[1] + span[1]))
    axis.set_aspect("equal")
    axis.set_axis_off()
    add_legend(figure, keys)
    return figure


def _folded(cells: np.ndarray, columns: int) -> np.ndarray:
    """The same grid with at most this many columns. The others go below."""
    block, column = np.divmod(cells[:, 0], columns)
    rows = np.unique(np.c_[block, -cells[:, 1]], axis=0, return_inverse=True)[1]
    return np.c_[column, -rows]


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


def matches_found(
    curve: Sequence[int] | np.ndarray, unread: int = 0, *, width: float = PAGE_WIDTH
) -> Figure:
    """Matches found against texts read, from `Review.curve`, beside the texts still `unread`."""
    figure, (axis,) = new_figure(1, (width, _HEIGHT))
    axis.plot([0, *curve], color=BLUE)
    total = len(curve) + unread
    if unread:
        add_legend(figure, {"not read": axis.axvspan(len(curve), total, color="0.93")})
    axis.set(xlabel="Texts read", ylabel="Matches found", xlim=(0, total or 1), ylim=0)
    axis.set_ylim(top=max(axis.get_ylim()[1], 1))
    for ticks in (axis.xaxis, axis.yaxis):
        ticks.set_major_locator(MaxNLocator(4, integer=True))
    return figure


def curves(
    is_interest: ArrayLike, scores: Mapping[str, ArrayLike], *, width: float = PAGE_WIDTH
) -> Figure:
    """ROC and precision-recall curves of each named set of scores. Dots mark the threshold."""
    truth = np.asarray(is_interest) > 0
    colours = [f"C{number}" for number in range(len(scores))]
    figure = ranking_curves(truth, scores, colours, width)
    roc, precision = figure.axes
    for values, colour in zip(scores.values(), colours, strict=True):
        if (accepted := np.asarray(values) > 0).any():
            recall = accepted[truth].mean()
            roc.plot(accepted[~truth].mean(), recall, "o", color=colour)
            precision.plot(recall, truth[accepted].mean(), "o", color=colour)
    return figure
