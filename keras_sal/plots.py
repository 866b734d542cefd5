"""Matplotlib figures of an `Audit` or an `Evaluation`. None needs a display or pyplot."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from keras_sal.diagnostics.auditing import Audit
from keras_sal.diagnostics.evaluation import BASELINE, OTHER, PLAIN, WITH_SAL, Evaluation
from keras_sal.networks.sal.model import SALModel
from keras_zoo_core.plots import evenly_spaced, new_figure, ranking_curves

_MOST_NAMES = 40
_MOST_SPEAKERS = 200
_MOST_FEATURES = 100
_COLOURS = {BASELINE: "0.6", PLAIN: "C1", WITH_SAL: "C0", OTHER: "C0"}
_TITLES = {
    "accuracy": "Accuracy",
    "f1": "Weighted F1",
    "auroc": "AUROC",
    "mae": "Mean absolute error",
    "correlation": "Correlation",
    "acc2_without_zeros": "Acc-2 without zeros",
}


def _figure(columns: int = 1, height: float = 3.4, **sharing: Any) -> tuple[Figure, list[Any]]:
    return new_figure(columns, (max(8, 2.5 * columns), height), **sharing)


def _plain(names: Iterable[Any]) -> list[str]:
    """Users' names, shortened, and kept from being read as formulas."""
    return [f"{name!s:.20}".replace("$", r"\$") for name in names]


def _spread_out(table: pd.DataFrame) -> pd.DataFrame:
    """At most as many speakers as can be seen, taken evenly from first to last."""
    return table.iloc[evenly_spaced(len(table), _MOST_SPEAKERS)]


def _name_speakers(axis: Any, names: pd.Index, **style: Any) -> None:
    shown = names if len(names) <= _MOST_NAMES else names[:0]
    axis.set_ticks(range(len(shown)), _plain(shown), fontsize=7, **style)
    axis.set_label_text("Speaker")


def label_by_speaker(audit: Audit) -> Figure:
    """Each speaker's share of each label. Level bands mean that the two are not tied."""
    shares = audit.label_by_speaker.div(audit.label_by_speaker.sum(axis=1), axis=0)
    shares = _spread_out(shares.sort_values(list(shares.columns)))
    figure, (axis,) = _figure()
    bottoms = shares.cumsum(axis=1) - shares
    bars = [axis.bar(range(len(shares)), shares[c], 0.9, bottoms[c]) for c in shares.columns]
    figure.legend(bars, _plain(shares.columns), loc="outside right upper")
    _name_speakers(axis.xaxis, shares.index, rotation=90)
    axis.set(title="Label by speaker", ylabel="Share of the speaker's rows", ylim=(0, 1))
    return figure


def speaker_identification(audit: Audit) -> Figure:
    """Which modality gives the speaker away, and what a random split hides."""
    table, rows = audit.modalities, np.arange(len(audit.modalities))
    figure, (who, what) = _figure(2, 2 + 0.45 * len(table), sharey=True)
    who.barh(rows, table.speaker_accuracy, 0.7, color="C4")
    who.vlines(table.speaker_chance, rows - 0.4, rows + 0.4, "black", label="best constant guess")
    who.set_yticks(rows, _plain(table.index))
    who.set(title="Identifying the speaker", xlabel="Accuracy", xlim=(0, 1))
    who.invert_yaxis()
    what.barh(rows - 0.18, table.random_split, 0.35, color="C1", label="random split")
    what.barh(rows + 0.18, table.speaker_split, 0.35, color="C0", label="new speakers")
    what.vlines(table.majority, rows - 0.4, rows + 0.4, "black")
    what.set(title="Predicting the label", xlabel="Accuracy", xlim=(0, 1))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def speaker_effects(source: Audit | SALModel) -> Figure:
    """The heat map of h(Z), as in the paper's Figure 4: speakers by the first 100 features."""
    if isinstance(source, Audit):
        tables = source.speaker_effects
    elif source.speaker_effects_ is None:
        raise ValueError("The model has no h(Z) to show. Call `select` or `fit` first.")
    else:
        flat = source.speaker_effects_.reshape(len(source.speakers_), -1)
        tables = {"g(X)": pd.DataFrame(flat, source.speakers_)}
    tables = {name: _spread_out(t.iloc[:, :_MOST_FEATURES]) for name, t in tables.items()}
    limit = max(np.quantile(table.abs(), 0.99) for table in tables.values()) or 1.0
    figure, axes = _figure(len(tables), 4.6)
    for axis, title, table in zip(axes, _plain(tables), tables.values(), strict=True):
        image = axis.imshow(
            table, "RdBu_r", aspect="auto", interpolation="nearest", vmin=-limit, vmax=limit
        )
        _name_speakers(axis.yaxis, table.index)
        axis.set(title=title, xlabel="Feature")
    figure.colorbar(image, ax=axes, label="Speaker effect h(Z)")
    return figure


def accuracy_by_speaker(audit: Audit) -> Figure:
    """Each speaker's accuracy while held out, worst first."""
    table = audit.by_speaker
    table = _spread_out(table.loc[table.mean(axis=1).sort_values().index])
    figure, (axis,) = _figure()
    dots = axis.plot(range(len(table)), table.to_numpy(), "o", markersize=4)
    figure.legend(dots, _plain(table.columns), loc="outside right upper")
    _name_speakers(axis.xaxis, table.index, rotation=90)
    axis.set(title="Accuracy on each held-out speaker", ylabel="Accuracy", ylim=(-0.03, 1.03))
    return figure


def before_and_after(evaluation: Evaluation) -> Figure:
    """The main scores of each model, with 95% intervals from resampling speakers."""
    metrics = [name for name in _TITLES if name in evaluation.scores.index.unique("metric")]
    figure, axes = _figure(len(metrics), 2.4, sharey=True)
    for axis, metric in zip(axes, metrics, strict=True):
        scores = evaluation.scores.xs(metric, level="metric")
        rows, colours = range(len(scores)), [_COLOURS[model] for model in scores.index]
        axis.hlines(rows, scores.low, scores.high, colours, linewidth=2)
        axis.scatter(scores.value, rows, color=colours)
        for row, value in enumerate(scores.value):
            axis.annotate(f"{value:.3f}", (value, row - 0.15), ha="center", fontsize=8)
        axis.set_yticks(rows, scores.index)
        axis.set(title=_TITLES[metric], ylim=(len(scores) - 0.5, -0.6))
    return figure


def curves(evaluation: Evaluation) -> Figure:
    """ROC and precision-recall: of the second class, or of all classes pooled if more than two."""
    classes = evaluation.classes
    if classes is None:
        raise ValueError("`evaluation` must be a classifier's. Received: a regressor's.")
    columns = slice(1, None) if len(classes) == 2 else slice(None)
    truth = (evaluation.predictions.label.to_numpy()[:, None] == classes)[:, columns].ravel()
    outputs = evaluation.outputs.items()
    scores = {model: output[:, columns].ravel() for model, output in outputs if model != BASELINE}
    figure = ranking_curves(truth, scores, _COLOURS)
    subject = _plain(classes[1:])[0] if len(classes) == 2 else "all classes"
    figure.axes[0].set_title(f"ROC: {subject}")
    return figure
