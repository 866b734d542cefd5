"""What both packages' figures share. None needs a display or pyplot."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve


def new_figure(columns: int, size: tuple[float, float], **sharing: Any) -> tuple[Figure, list[Any]]:
    figure = Figure(figsize=size, layout="constrained")
    axes = list(figure.subplots(1, columns, squeeze=False, **sharing)[0])
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """At most `most` row numbers below `count`, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def ranking_curves(
    truth: np.ndarray, scores: Mapping[str, Any], colours: Mapping[str, str]
) -> Figure:
    """The ROC and the precision-recall curve of each named set of scores, side by side."""
    figure, (roc, precision) = new_figure(2, (9, 3.7))
    roc.plot([0, 1], [0, 1], "--", color="0.7", label="chance")
    precision.axhline(truth.mean(), linestyle="--", color="0.7")
    for name, values in scores.items():
        roc.plot(*roc_curve(truth, values)[:2], color=colours[name], label=name)
        precision.step(*precision_recall_curve(truth, values)[1::-1], colours[name], where="post")
    roc.set(title="ROC", xlabel="False positive rate", ylabel="Recall")
    precision.set(title="Precision and recall", xlabel="Recall", ylabel="Precision", ylim=(0, 1.03))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
