"""A figure of the sentiment in a long recording."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from keras_zoo_core.plots import new_figure

_COLOURS = {"negative": "C1", "neutral": "0.75", "positive": "C0"}


def clock_time(seconds: float) -> str:
    """Such as 1:05, or 1:02:05 after the first hour."""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def plot_timeline(start: Any, end: Any, predictions: Any) -> Figure:
    """A bar for each utterance, from its `start` to its `end` in seconds.

    `predictions` is a DataFrame with a column of probabilities for each class, which are stacked,
    or one intensity for each utterance.
    """
    figure, (axis,) = new_figure(1, (9, 3))
    # One shape for each class, broken by NaN between utterances, is quick to draw for hours.
    times = np.column_stack([start, end, np.full(len(start), np.nan)]).astype(float).ravel()

    def fill(low: np.ndarray, high: np.ndarray, colour: str) -> Any:
        return axis.fill_between(times, low.repeat(3), high.repeat(3), color=colour, linewidth=0)

    values = np.asarray(predictions, float)
    if isinstance(predictions, pd.DataFrame):
        names = [str(name).replace("$", r"\$") for name in predictions.columns]
        is_polar = set(names) <= _COLOURS.keys()
        shapes = [
            fill(top - own, top, _COLOURS[name] if is_polar else f"C{number}")
            for number, (name, own, top) in enumerate(
                zip(names, values.T, values.cumsum(axis=1).T, strict=True)
            )
        ]
        figure.legend(shapes[::-1], names[::-1], loc="outside right center", frameon=False)
        axis.set(ylabel="Probability", ylim=(0, 1))
    else:
        fill(np.zeros(len(values)), values.clip(min=0), _COLOURS["positive"])
        fill(values.clip(max=0), np.zeros(len(values)), _COLOURS["negative"])
        axis.axhline(0, color="0.4", linewidth=0.8)
        axis.set(ylabel="Intensity")
    axis.xaxis.set_major_locator(MaxNLocator(steps=[1, 1.2, 3, 6, 10], integer=True))
    axis.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: clock_time(seconds)))
    axis.set(xlabel="Time", xlim=(0, None))
    return figure
