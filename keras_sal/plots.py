"""Matplotlib figures of an `Audit` or an `Evaluation`. None needs a display or pyplot.

Each takes a `width` in inches, and is laid out for it with its labels at full size.
"""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from keras_sal.diagnostics.auditing import Audit
from keras_sal.diagnostics.candidate import PLAIN
from keras_sal.diagnostics.evaluation import BASELINE, Evaluation
from keras_sal.metrics import MEASURES
from keras_sal.moods import label_colours
from keras_sal.networks.sal.model import SALModel
from keras_zoo_core.plots import (
    BLUE,
    LINE_HEIGHT,
    PAGE_WIDTH,
    add_legend,
    evenly_spaced,
    name_labels,
    new_figure,
    ranking_curves,
)

_MOST_NAMES, _MOST_SPEAKERS, _MOST_FEATURES = 40, 200, 100
_MAIN_MEASURES = ("accuracy", "f1", "auroc", "mae", "correlation", "acc2_without_zeros")
_ORANGE = "#e08214"
_COLOURS = {BASELINE: "0.5", PLAIN: _ORANGE}


def _spread_out(table: pd.DataFrame) -> pd.DataFrame:
    """At most as many speakers as can be seen, taken evenly from first to last."""
    return table.iloc[evenly_spaced(len(table), _MOST_SPEAKERS)]


def _height_for(names: pd.Index) -> float:
    """That of a panel with a row for each name."""
    if len(names) > _MOST_NAMES:
        return 4.0
    lines = max(label.count("\n") + 1 for label in name_labels(names))
    return 1.0 + LINE_HEIGHT * lines * len(names)


def _name_rows(axis: Axes, names: pd.Index) -> None:
    if len(names) > _MOST_NAMES:
        axis.set(yticks=[], ylabel="Speakers, too many to name")
    else:
        axis.set_yticks(range(len(names)), name_labels(names), fontsize=9)
    axis.set_ylim(len(names) - 0.5, -0.5)


def _percent_axis(axis: Axes, label: str) -> None:
    axis.set(xlabel=label, xlim=(0, 1), xticks=[0, 0.5, 1])
    axis.xaxis.set_major_formatter(PercentFormatter(1))


def label_by_speaker(audit: Audit, *, width: float = PAGE_WIDTH) -> Figure:
    """Each speaker's share of each label. Straight bands mean that the two are not tied."""
    shares = audit.label_by_speaker.div(audit.label_by_speaker.sum(axis=1), axis=0)
    shares = _spread_out(shares.sort_values(list(shares.columns)))
    figure, (axis,) = new_figure(1, (width, _height_for(shares.index)))
    starts = shares.cumsum(axis=1) - shares
    bars = [
        axis.barh(range(len(shares)), shares[label], 0.85, starts[label], color=colour)[0]
        for label, colour in zip(shares, label_colours(shares), strict=True)
    ]
    _name_rows(axis, shares.index)
    _percent_axis(axis, "Share of utterances")
    add_legend(figure, dict(zip(name_labels(shares.columns), bars, strict=True)))
    return figure


def speaker_identification(audit: Audit, *, width: float = PAGE_WIDTH) -> Figure:
    """Which modality gives the speaker away, and what a random split hides."""
    table, rows = audit.modalities, np.arange(len(audit.modalities))
    figure, (who, what) = new_figure(2, (width, _height_for(table.index) + 0.3 * len(table)))
    who.barh(rows, table.speaker_accuracy, 0.7, color="#7b4aa8")
    keys = {
        "known speakers": what.barh(rows - 0.18, table.random_split, 0.35, color=_ORANGE)[0],
        "new speakers": what.barh(rows + 0.18, table.speaker_split, 0.35, color=BLUE)[0],
    }
    panels = {"Who speaks": (who, table.speaker_chance), "The label": (what, table.majority)}
    for title, (axis, chance) in panels.items():
        keys["guessing"] = axis.vlines(chance, rows - 0.4, rows + 0.4, "black")
        axis.set_title(title)
        _name_rows(axis, table.index)
        _percent_axis(axis, "Answered correctly")
    add_legend(figure, keys)
    return figure


def _effects_of(model: SALModel) -> dict[str, pd.DataFrame]:
    if model.speaker_effects_ is None:
        raise ValueError("The model has no speaker effects to show. Call `select` or `fit` first.")
    effects, speakers = model.speaker_effects_, model.speakers_
    branches = effects if isinstance(effects, list) else [effects]
    titles = [f"Branch {n + 1}" for n in range(len(branches))] if len(branches) > 1 else [""]
    flat = (pd.DataFrame(branch.reshape(len(speakers), -1), speakers) for branch in branches)
    return dict(zip(titles, flat, strict=True))


def speaker_effects(source: Audit | SALModel, *, width: float = PAGE_WIDTH) -> Figure:
    """The heat map of h(Z), as in the paper's Figure 4: speakers by the first 100 features.

    It has a panel for each modality of an audit, or for each branch of a model that gets noise.
    """
    tables = source.speaker_effects if isinstance(source, Audit) else _effects_of(source)
    tables = {name: _spread_out(t.iloc[:, :_MOST_FEATURES]) for name, t in tables.items()}
    limit = max(np.quantile(table.abs(), 0.99) for table in tables.values()) or 1.0
    height = max(_height_for(table.index) for table in tables.values()) + 0.5
    figure, axes = new_figure(len(tables), (width, height), narrowest=4)
    for axis, title, table in zip(axes, name_labels(tables), tables.values(), strict=True):
        image = axis.imshow(
            table, "PuOr_r", aspect="auto", interpolation="nearest", vmin=-limit, vmax=limit
        )
        _name_rows(axis, table.index)
        axis.set(title=title, xlabel="Feature")
        axis.xaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
    scale = figure.colorbar(image, ax=axes, location="bottom", pad=0.02, aspect=6 * width)
    scale.ax.set_xlabel("The speaker's shift")
    scale.ax.locator_params(nbins=4)
    return figure


def accuracy_by_speaker(source: Audit | Evaluation, *, width: float = PAGE_WIDTH) -> Figure:
    """Each speaker's accuracy, or mean error, worst first.

    An audit gives a dot for each modality, and an evaluation one for each model.
    """
    table, is_audit = source.by_speaker, isinstance(source, Audit)
    is_error = isinstance(source, Evaluation) and source.classes is None
    order = table.mean(axis=1) if is_audit else table.iloc[:, -1]
    table = _spread_out(table.loc[order.sort_values(ascending=not is_error).index])
    figure, (axis,) = new_figure(1, (width, _height_for(table.index)))
    dots = []
    for name, marker in zip(table, cycle("osD^v")):
        colour = None if is_audit else _COLOURS.get(name, BLUE)
        dots += axis.plot(table[name], range(len(table)), marker, color=colour, clip_on=False)
    _name_rows(axis, table.index)
    axis.grid(axis="y", color="0.92")
    if is_error:
        axis.set(xlabel="Mean error", xlim=0)
    else:
        _percent_axis(axis, "Right label")
    add_legend(figure, dict(zip(name_labels(table.columns), dots, strict=True)))
    return figure


def before_and_after(evaluation: Evaluation, *, width: float = PAGE_WIDTH) -> Figure:
    """The main scores of each model, with 95% intervals from resampling speakers."""
    defined = evaluation.scores.dropna(subset="value")
    metrics = [name for name in _MAIN_MEASURES if name in defined.index.unique("metric")]
    figure, axes = new_figure(len(metrics), (width, 0.7 + 0.45 * len(evaluation.outputs)))
    for axis, metric in zip(axes, metrics, strict=True):
        scores = defined.xs(metric, level="metric")
        rows, colours = range(len(scores)), [_COLOURS.get(model, BLUE) for model in scores.index]
        axis.hlines(rows, scores.low, scores.high, colours, linewidth=2)
        axis.scatter(scores.value, rows, color=colours)
        for row, value in enumerate(scores.value):
            axis.annotate(f"{value:.3f}", (value, row - 0.17), ha="center", fontsize=9)
        axis.set_yticks(rows, name_labels(scores.index), fontsize=9)
        axis.set(title=MEASURES[metric].name, ylim=(len(scores) - 0.5, -0.7), xmargin=0.2)
        axis.xaxis.set_major_locator(MaxNLocator(3))
        axis.ticklabel_format(axis="x", useOffset=False)
    return figure


def curves(evaluation: Evaluation, *, width: float = PAGE_WIDTH) -> Figure:
    """ROC and precision-recall: of the second class, or of all classes pooled if more than two."""
    classes = evaluation.classes
    if classes is None:
        raise ValueError("`evaluation` must be a classifier's. Received: a regressor's.")
    columns = slice(1, None) if len(classes) == 2 else slice(None)
    truth = (evaluation.predictions.label.to_numpy()[:, None] == classes)[:, columns].ravel()
    outputs = evaluation.outputs.items()
    scores = {model: output[:, columns].ravel() for model, output in outputs if model != BASELINE}
    figure = ranking_curves(truth, scores, [_COLOURS.get(model, BLUE) for model in scores], width)
    figure.suptitle(f"Finding {name_labels(classes)[1] if len(classes) == 2 else 'each label'}")
    return figure
