"""What both packages' figures share. None needs a display or pyplot."""

import math
import os
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from unicodedata import east_asian_width

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from numpy.typing import ArrayLike
from sklearn.metrics import precision_recall_curve, roc_curve

PAGE_WIDTH, PHONE_WIDTH = 9.0, 3.8  # inches, of 96 pixels each in a browser
BLUE, GREY, INK = "#1b66a8", "#bcc4ce", "#1c2430"
LINE_HEIGHT = 0.21  # inches
_LETTER_WIDTH, _KEY_WIDTH = 0.08, 0.6
_LETTERS_IN_A_LINE = 18


def new_figure(
    panels: int, size: tuple[float, float], narrowest: float = 2.8
) -> tuple[Figure, list[Axes]]:
    """`size` is that of a row of panels. Those that do not fit in it go on further rows."""
    width, height = size
    columns = min(max(int(width // narrowest), 1), panels)
    rows = math.ceil(panels / columns)
    figure = Figure(figsize=(width, height * rows), layout=ConstrainedLayoutEngine(h_pad=0.08))
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(panels)]
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def add_legend(figure: Figure, keys: Mapping[str, Artist]) -> None:
    """Below the figure, which grows by as many lines as its width needs."""
    lines = [name.split("\n") for name in keys]
    widest = _LETTER_WIDTH * max(len(line) for own in lines for line in own) + _KEY_WIDTH
    columns = max(int(figure.get_figwidth() // widest), 1)
    height = math.ceil(len(keys) / columns) * max(map(len, lines)) * LINE_HEIGHT
    figure.set_figheight(figure.get_figheight() + height)
    place = {"ncols": columns, "columnspacing": 1, "handlelength": 1.4}
    figure.legend(keys.values(), keys, loc="outside lower center", frameon=False, **place)


def name_labels(names: Iterable[object]) -> list[str]:
    """Users' names for a figure. Long ones lose the words that all begin with, and are wrapped.

    Nothing else is cut, so that different names stay different.
    """
    texts = [str(name) for name in names]
    shared = re.sub(r"[^\W_]*\Z", "", os.path.commonprefix([text[:-1] for text in texts]))
    if shared and len(texts) > 1 and max(map(len, texts)) > _LETTERS_IN_A_LINE:
        texts = [f"…{text.removeprefix(shared)}" for text in texts]
    return [_wrapped(text).replace("$", r"\$") for text in texts]


def _wrapped(text: str) -> str:
    has_wide_letters = any(east_asian_width(letter) == "W" for letter in text)
    return textwrap.fill(text, _LETTERS_IN_A_LINE // 2 if has_wide_letters else _LETTERS_IN_A_LINE)


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """At most `most` row numbers below `count`, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def ranking_curves(
    truth: np.ndarray, scores: Mapping[str, ArrayLike], colours: Sequence[str], width: float
) -> Figure:
    """The ROC and the precision-recall curve of each named set of scores."""
    figure, (roc, precision) = new_figure(2, (width, 3.2))
    keys = {"guessing": roc.plot([0, 1], [0, 1], "--", color="0.6")[0]}
    precision.axhline(truth.mean(), linestyle="--", color="0.6")
    for (name, values), colour in zip(scores.items(), colours, strict=False):
        keys[name] = roc.plot(*roc_curve(truth, values)[:2], color=colour)[0]
        precision.step(*precision_recall_curve(truth, values)[1::-1], color=colour, where="post")
    found = "Share found (recall)"
    roc.set(title="False alarms (ROC curve)", xlabel="Share of the rest let through", ylabel=found)
    precision.set(title="Precision", xlabel=found, ylabel="Share of finds that are right")
    precision.set_ylim(0, 1.03)
    add_legend(figure, keys)
    return figure
