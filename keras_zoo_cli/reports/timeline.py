"""The page of `keras-sal predict --timeline`."""

import io
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from keras_sal.moods import label_colours, mood_of
from keras_sal.timeline import (
    EVERYONE,
    Predictions,
    clock_time,
    plot_speakers,
    scored_utterances,
    speaker_summary,
)
from keras_zoo_cli.mvae.wording import counted
from keras_zoo_cli.reports.page import Markup, Page, coloured, player
from keras_zoo_core.media.clips import ClipError, parse_clip
from keras_zoo_core.media.decoding import SAMPLE_RATE, read_sound
from keras_zoo_core.media.extras import import_extra

_MOST_RECORDINGS, _MOST_MOMENTS = 20, 5
_BIT_RATE = 32_000


def timeline_report(
    source: str, timeline: pd.DataFrame, predictions: Predictions, root: Path
) -> Page:
    """The paths in `timeline` start from `root`."""
    page = Page("Who spoke, and how they felt", f"keras-sal predict --timeline, on {source}")
    rows = scored_utterances(timeline, predictions)
    if rows.empty:
        page.verdict("No utterance could be scored.", "The table's problem column says why.")
        return page
    labels = list(predictions) if isinstance(predictions, pd.DataFrame) else []
    colours = zip(labels, label_colours(labels), strict=True)
    tags = {label: coloured(str(label), colour) for label, colour in colours}
    with warnings.catch_warnings(action="ignore"):  # The page says which labels count.
        speakers = speaker_summary(timeline, predictions)
    speakers = speakers.sort_values("mean_sentiment", kind="stable")
    page.verdict(_headline(speakers), _scale(labels))
    note = "The mean counts each utterance by its length. The end is the speaker's last utterance."
    if speakers.speaker.eq(EVERYONE).any():
        note += f" Where voices were not told apart, the speaker is “{EVERYONE}”."
    page.section("The speakers", note)
    page.table(_speaker_table(speakers, tags))
    paths = speakers.path[speakers.utterances > 0].unique()
    if len(paths) > _MOST_RECORDINGS:
        page.paragraph(f"The first {_MOST_RECORDINGS} of these {len(paths):,} recordings follow.")
    for path in paths[:_MOST_RECORDINGS]:
        page.section(str(path), "Each band is an utterance, and its dot is its sentiment.")
        chosen = (timeline.path == path).to_numpy()
        drawn = timeline[chosen], predictions[chosen]
        page.figure(f"Each speaker's sentiment over time in {path}", plot_speakers, *drawn)
        own = rows[rows.path == path].sort_values("start")
        _add_worst_moments(page, own, tags, root)
        page.table(_listing(own, tags), folded_under=f"All of it: {counted(len(own), 'utterance')}")
    return page


def _headline(speakers: pd.DataFrame) -> str:
    worst = speakers.iloc[0]
    if np.isnan(worst.mean_sentiment):
        return f"These are the labels of {counted(speakers.path.nunique(), 'recording')}."
    mean = f"{worst.mean_sentiment:z.2f}"
    if (speakers.utterances > 0).sum() == 1:
        return f"The mean sentiment in {worst.path} is {mean}."
    return f"The lowest mean sentiment, {mean}, is that of {worst.speaker} in {worst.path}."


def _scale(labels: list[object]) -> str:
    if not labels:
        return "Sentiment is the model's score, on the scale of the labels that it learned from."
    unknown = ", ".join(str(label) for label in labels if not mood_of(label))
    ends = [
        f"{valence} means surely {' or '.join(names)}"
        for valence in (-1, 1)
        if (names := [str(label) for label in labels if _valence(label) == valence])
    ]
    scale = f"Sentiment is the model's estimate: {', and '.join(ends)}. " * bool(ends)
    left_out = f"These labels are not known to be good or bad, and do not count: {unknown}."
    return scale + left_out * bool(unknown)


def _valence(label: object) -> int:
    return mood.valence if (mood := mood_of(label)) else 0


def _speaker_table(speakers: pd.DataFrame, tags: dict[object, Markup]) -> pd.DataFrame:
    columns = {
        "Recording": speakers.path,
        "Speaker": speakers.speaker.where(speakers.utterances > 0, "no speech scored"),
        "Talk time": speakers.talk_seconds.map(clock_time),
        "Mean sentiment": speakers.mean_sentiment,
        "Lowest": speakers.lowest_sentiment,
        "At the end": speakers.ended.map(tags) if tags else speakers.final_sentiment,
    }
    return pd.DataFrame(columns).dropna(axis=1, how="all")


def _listing(rows: pd.DataFrame, tags: dict[object, Markup]) -> pd.DataFrame:
    columns = {
        "Time": rows.start.map(clock_time),
        "Speaker": rows.speaker,
        "Label": rows.label.map(tags) if tags else None,
        "Sentiment": rows.sentiment,
        "Words": rows.get("text"),
    }
    return pd.DataFrame(columns).dropna(axis=1, how="all")


def _add_worst_moments(
    page: Page, rows: pd.DataFrame, tags: dict[object, Markup], root: Path
) -> None:
    if rows.sentiment.isna().all():
        return
    unpleasant = rows[rows.label.map(_valence) < 0] if tags else rows
    worst = unpleasant.nsmallest(_MOST_MOMENTS, "sentiment")
    advice = "Click one to hear it." if len(worst) else "No utterance got an unpleasant label."
    page.section("Worst moments", advice, "h3")
    players = [_player(row, root) for _, row in worst.iterrows()]
    page.table(_listing(worst, tags).assign(Listen=players))


def _player(row: pd.Series, root: Path) -> Markup | str:
    try:
        samples = read_sound(parse_clip(row.to_dict(), root), [])
    except ClipError as error:
        return str(error)
    return player(_mp3(samples), f"{row.speaker} at {clock_time(row.start)}")


def _mp3(samples: np.ndarray) -> bytes:
    """Browsers cannot play every recording, and a report is sent without them."""
    av, file = import_extra("av"), io.BytesIO()
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "fltp", "mono")
    frame.sample_rate = SAMPLE_RATE
    with av.open(file, "w", "mp3") as container:
        stream = container.add_stream("libmp3lame", SAMPLE_RATE, layout="mono", bit_rate=_BIT_RATE)
        container.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()
