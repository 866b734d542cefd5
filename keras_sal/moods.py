"""What the usual names of classes mean: how pleasant each is, and its colour in a figure."""

from collections.abc import Iterable
from itertools import cycle
from typing import NamedTuple


class Mood(NamedTuple):
    valence: int  # -1 for unpleasant, 0 for neither, 1 for pleasant
    colour: str


NEGATIVE, NEUTRAL, POSITIVE = Mood(-1, "#c62828"), Mood(0, "#9aa3ad"), Mood(1, "#1a9c78")
_NAMES = {
    NEGATIVE: "negative neg angry anger ang",
    Mood(-1, "#e8702a"): "frustrated frustration fru annoyed",
    Mood(-1, "#2f5fb3"): "sad sadness",
    Mood(-1, "#7b4aa8"): "fear fearful afraid anxious anxiety",
    Mood(-1, "#7a5a2b"): "disgust disgusted contempt",
    Mood(-1, "#55606b"): "bored boredom",
    NEUTRAL: "neutral neu",
    Mood(0, "#8cc7d9"): "calm",
    Mood(0, "#e3b81f"): "surprise surprised",
    POSITIVE: "positive pos happy happiness hap joy",
    Mood(1, "#7cc24a"): "excited excitement exc",
}
_MOODS = {name: mood for mood, names in _NAMES.items() for name in names.split()}
_WITHOUT_MEANING = ["#4c78a8", "#f2a541", "#b279a2", "#72b7b2", "#9d755d", "#ff9da6", "#bab0ac"]


def mood_of(label: object) -> Mood | None:
    return _MOODS.get(str(label).strip().lower())


def label_colours(labels: Iterable[object]) -> list[str]:
    """Red and green are kept for labels that are known to mean something bad or good."""
    others = cycle(_WITHOUT_MEANING)
    return [mood.colour if (mood := mood_of(label)) else next(others) for label in labels]
