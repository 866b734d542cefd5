"""The sentiment in long recordings: a summary for each speaker, and figures over time.

A timeline is a DataFrame with a row for each utterance: its recording's `path`, its `start` and
`end` in seconds, and optionally its `speaker`. Its predictions are, for the same rows, a DataFrame
with a column of probabilities for each class, named by the class, or one intensity a row.
"""

import warnings
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MultipleLocator
from numpy.typing import ArrayLike

from keras_sal.moods import NEGATIVE, POSITIVE, label_colours, mood_of
from keras_zoo_core.checks import require_same_length
from keras_zoo_core.plots import INK, PAGE_WIDTH, add_legend, name_labels, new_figure

Predictions: TypeAlias = pd.DataFrame | pd.Series | np.ndarray
EVERYONE = "everyone"
_PALE = 0.45
_MOST_CORNERS = 30
_TICK_SECONDS = 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600


def clock_time(seconds: float) -> str:
    """Such as 1:05, or 1:02:05 after the first hour."""
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def scored_utterances(timeline: pd.DataFrame, predictions: Predictions) -> pd.DataFrame:
    """The rows with times and a prediction, with their `sentiment` and any likeliest `label`.

    An intensity is its own sentiment. Of classes, it is the probability of the pleasant ones less
    that of the unpleasant ones, from -1 to 1. `keras_sal.moods` knows which are which.
    """
    require_same_length(timeline=timeline, predictions=predictions)
    rows, values = timeline.reset_index(drop=True), np.asarray(predictions, float)
    speakers = rows.get("speaker", pd.Series("", rows.index)).astype(object).fillna("")
    rows["speaker"] = speakers.astype(str).replace("", EVERYONE)
    rows[["start", "end"]] = rows[["start", "end"]].apply(pd.to_numeric, errors="coerce")
    is_scored = ~np.isnan(np.column_stack([rows.start, rows.end, values])).any(axis=1)
    if not isinstance(predictions, pd.DataFrame):
        return rows.assign(sentiment=values)[is_scored]
    moods = [mood_of(label) for label in predictions]
    valences = np.array([mood.valence if mood else 0 for mood in moods])
    rows["label"] = predictions.columns[values.argmax(axis=1)]
    rows["sentiment"] = values @ valences if valences.any() else np.nan
    return rows[is_scored]


def speaker_summary(timeline: pd.DataFrame, predictions: Predictions) -> pd.DataFrame:
    """A row for each speaker in each recording. Rows without a speaker belong to "everyone".

    Returns
    -------
    DataFrame
        `path` and `speaker`; the number of `utterances` that have a prediction, and their
        `talk_seconds`; `mean_sentiment`, in which each counts by its length; `lowest_sentiment`,
        and the second at which that utterance starts, `lowest_at`; the `final_sentiment`, of the
        speaker's last utterance, and with classes its label, `ended`. A recording in which
        nothing was scored has one row, of 0 utterances.

    Examples
    --------
    >>> call = pd.DataFrame({"path": "call.wav", "speaker": "Ana", "start": [0, 9], "end": [3, 10]})
    >>> chances = pd.DataFrame({"angry": [1.0, 0.0], "happy": [0.0, 1.0]})
    >>> speaker_summary(call, chances)[["talk_seconds", "mean_sentiment", "ended"]]
       talk_seconds  mean_sentiment  ended
    0           4.0            -0.5  happy
    """
    has_classes = isinstance(predictions, pd.DataFrame)
    if has_classes and (unknown := [str(label) for label in predictions if not mood_of(label)]):
        warnings.warn(
            f"The sentiment leaves out the labels {', '.join(unknown)}, which are not known to be "
            "good or bad. Give them names such as negative, happy or angry, or predict intensity.",
            stacklevel=2,
        )
    rows = scored_utterances(timeline, predictions).sort_values(["start", "end"])
    speakers = [
        {"path": path, "speaker": speaker, **_summary(own)}
        for (path, speaker), own in rows.groupby(["path", "speaker"], sort=False)
    ]
    columns = ["path", "speaker", "utterances", "talk_seconds", "mean_sentiment"]
    columns += ["lowest_sentiment", "lowest_at", "final_sentiment", *["ended"] * has_classes]
    recordings = timeline[["path"]].drop_duplicates()
    table = recordings.merge(pd.DataFrame(speakers, columns=columns), how="left")
    table = table.fillna({"speaker": "", "utterances": 0, "talk_seconds": 0})
    return table.astype({"utterances": int, **dict.fromkeys(columns[3:8], float)})


def _summary(own: pd.DataFrame) -> dict[str, object]:
    """Of one speaker's utterances, in the order of time."""
    # Subtitles may overlap, and the time that they share was spoken once.
    spoken = (own.end - np.fmax(own.start, own.end.cummax().shift())).clip(lower=0)
    lengths, lowest = (own.end - own.start).clip(lower=1e-9), own.nsmallest(1, "sentiment").iloc[0]
    return {
        "utterances": len(own),
        "talk_seconds": round(spoken.sum(), 3),
        "mean_sentiment": np.average(own.sentiment, weights=lengths),
        "lowest_sentiment": lowest.sentiment,
        "lowest_at": np.nan if np.isnan(lowest.sentiment) else lowest.start,
        "final_sentiment": own.sentiment.iloc[-1],
        "ended": own.iloc[-1].get("label"),
    }


def plot_speakers(
    timeline: pd.DataFrame, predictions: Predictions, *, width: float = PAGE_WIDTH
) -> Figure:
    """A line for each speaker of one recording, over bands in the colours of their labels.

    From 30 utterances of a speaker on, the line is their running mean.
    """
    rows = scored_utterances(timeline, predictions).sort_values("start")
    if rows.path.nunique() != 1:
        raise ValueError(
            f"`timeline` must hold scored utterances of one recording. Received: those of "
            f"{rows.path.nunique()}. Draw each recording by itself."
        )
    if isinstance(predictions, pd.DataFrame):
        colours, limits = dict(zip(predictions, label_colours(predictions), strict=True)), (-1, 1)
    else:
        colours = {"below 0": NEGATIVE.colour, "0 or above": POSITIVE.colour}
        rows["label"] = np.where(rows.sentiment < 0, *colours)
        limits = min(np.floor(rows.sentiment.min()), -1), max(np.ceil(rows.sentiment.max()), 1)
    speakers = dict(list(rows.groupby("speaker", sort=False)))
    figure = Figure(figsize=(width, 0.5 + 1.45 * len(speakers)), layout="constrained")
    axes = figure.subplots(len(speakers), sharex=True, squeeze=False)[:, 0]
    for axis, name, own in zip(axes, name_labels(speakers), speakers.values(), strict=True):
        bands, place = np.c_[own.start, own.end - own.start], axis.get_xaxis_transform()
        axis.broken_barh(
            bands, (0, 1), facecolors=own.label.map(colours), alpha=_PALE, transform=place
        )
        middles, window = (own.start + own.end) / 2, 1 + 2 * (len(own) // _MOST_CORNERS)
        trend = own.sentiment.rolling(window, min_periods=1, center=True).mean()
        axis.plot(middles, trend, color=INK, linewidth=1.4)
        axis.plot(middles, own.sentiment, ".", color=INK, markersize=7 if window == 1 else 2)
        axis.axhline(0, color="0.6", linewidth=0.8)
        axis.set_title(name, loc="left", size=11)
        axis.set(ylabel="Sentiment", ylim=np.multiply(limits, 1.15), yticks=sorted({*limits, 0}))
        axis.yaxis.set_visible(own.sentiment.notna().any())
        axis.spines[["top", "right"]].set_visible(False)
    _time_axis(axes[-1], width)
    patches = [Patch(facecolor=colour, alpha=_PALE) for colour in colours.values()]
    add_legend(figure, dict(zip(name_labels(colours), patches, strict=True)))
    return figure


def plot_timeline(
    start: ArrayLike, end: ArrayLike, predictions: Predictions, *, width: float = PAGE_WIDTH
) -> Figure:
    """A bar for each utterance, of its stacked probabilities or of its intensity."""
    figure, (axis,) = new_figure(1, (width, 3))
    # One shape for each class, broken by NaN between utterances, is quick to draw for hours.
    times = np.column_stack([start, end, np.full(np.size(start), np.nan)]).astype(float).ravel()

    def fill(low: np.ndarray, high: np.ndarray, colour: str) -> Artist:
        return axis.fill_between(times, low.repeat(3), high.repeat(3), color=colour, linewidth=0)

    values = np.asarray(predictions, float)
    if isinstance(predictions, pd.DataFrame):
        tops = values.cumsum(axis=1).T
        shapes = map(fill, tops - values.T, tops, label_colours(predictions))
        add_legend(figure, dict(zip(name_labels(predictions), shapes, strict=True)))
        axis.set(ylabel="Probability", ylim=(0, 1))
    else:
        fill(np.zeros(len(values)), values.clip(min=0), POSITIVE.colour)
        fill(values.clip(max=0), np.zeros(len(values)), NEGATIVE.colour)
        axis.axhline(0, color="0.4", linewidth=0.8)
        axis.set(ylabel="Intensity")
    _time_axis(axis, width)
    return figure


def _time_axis(axis: Axes, width: float) -> None:
    shortest = axis.get_xlim()[1] / width
    step = next((seconds for seconds in _TICK_SECONDS if seconds >= shortest), shortest)
    axis.xaxis.set_major_locator(MultipleLocator(step))
    axis.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: clock_time(seconds)))
    axis.set(xlabel="Time", xlim=(0, None))
