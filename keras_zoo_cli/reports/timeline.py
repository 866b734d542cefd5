"""The page of `keras-sal predict --timeline`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from keras_sal.timeline import clock_time, plot_timeline
from keras_zoo_cli.reports.page import Page

_MOST_RECORDINGS = 20


def timeline_report(
    source: str, clips: pd.DataFrame, results: pd.DataFrame, classes: Sequence[Any]
) -> Page:
    """`results` holds the score, the prediction and any probabilities, in that order."""
    page = Page("Sentiment over time", f"keras-sal predict --timeline, on {source}")
    score, prediction = results.iloc[:, 0], results.iloc[:, 1]
    is_timed = pd.to_numeric(clips["end"], errors="coerce").notna()
    recordings = list(clips[is_timed & score.notna()].groupby("path", sort=False))
    if not recordings:
        page.verdict("No utterance could be scored. The table's problem column says why.")
    if len(recordings) > _MOST_RECORDINGS:
        page.verdict(
            f"This page shows the first {_MOST_RECORDINGS} of {len(recordings)} recordings."
        )
    values: pd.DataFrame | pd.Series = score
    meaning = "Its height is the intensity."
    if classes:
        chances = results.iloc[:, 2:] if len(classes) > 2 else pd.concat([1 - score, score], axis=1)
        values = chances.set_axis(classes, axis=1)
        meaning = "Its colours show how likely each label is."
    for path, own in recordings[:_MOST_RECORDINGS]:
        page.section(str(path), f"Each bar is an utterance. {meaning}")
        figure = plot_timeline(own["start"], own["end"], values.loc[own.index])
        page.figures({f"The sentiment of each utterance in {path}, over time": figure})
        listed = {"from": own["start"].map(clock_time), "to": own["end"].map(clock_time)}
        if "text" in own:
            listed["words"] = own["text"].fillna("")
        if classes:
            listed["prediction"] = prediction[own.index]
            listed["probability"] = values.loc[own.index].max(axis=1)
        else:
            listed["intensity"] = score[own.index]
        page.table(pd.DataFrame(listed))
    return page
