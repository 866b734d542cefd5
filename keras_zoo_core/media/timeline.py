"""Long recordings cut into utterances at their pauses."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import ndimage

from keras_zoo_core.media.clips import (
    Clip,
    ClipError,
    ClipSource,
    PathLike,
    clip_table,
    parse_clip,
    places_of,
)
from keras_zoo_core.media.decoding import RESTARTS, SILENCE, declared_seconds, stream_sound
from keras_zoo_core.media.sound.spectra import (
    FRAME_RATE,
    HOP,
    cut_at_quietest,
    decibels,
    frequencies,
    power_spectra,
)

PAUSE_SECONDS = 0.5
MAX_UTTERANCE_SECONDS = 15
MAX_RECORDING_SECONDS = 24 * 3600

_MIN_SPEECH_SECONDS = 0.15
_SPEECH_BAND = (200, 4000)  # Hz; hum and hiss lie outside it
_ABOVE_NOISE, _BELOW_PEAK = 8, 35  # decibels


def split_at_pauses(clips: ClipSource, root: PathLike | None = None) -> pd.DataFrame:
    """Cut recordings into utterances, as a table that `extract_features` takes.

    An utterance ends at a pause of half a second. One that would pass 15 s is cut at its quietest
    moment. The sound is read a second at a time, so a long recording needs little memory.

    Parameters
    ----------
    clips, root
        As in `extract_features`. A row with `start` or `end` is cut within those times.

    Returns
    -------
    DataFrame
        A row for each utterance, with `start` and `end` in seconds from the start of its file and
        the recording's other columns. A recording's `text` is blanked if it has several
        utterances. A recording with none keeps its row, and `extract_features` says what is wrong.
    """
    table, folder = clip_table(clips, root)
    rows, spans = [], []
    for row, place in enumerate(places_of(table)):
        found = [(place.get("start", np.nan), place.get("end", np.nan))]
        with suppress(ClipError):
            found = _utterances(parse_clip(place, folder)) or found
        rows += [row] * len(found)
        spans += found
    times = pd.DataFrame(spans, columns=["start", "end"])
    result = table.iloc[rows].reset_index(drop=True).assign(start=times["start"], end=times["end"])
    if "text" in result:
        result["text"] = result["text"].mask(pd.Series(rows).duplicated(keep=False))
    return result


def durations(clips: ClipSource, root: PathLike | None = None) -> np.ndarray:
    """Return each clip's length in seconds, by its file's header; NaN where that cannot be read."""
    table, folder = clip_table(clips, root)
    seconds = np.full(len(table), np.nan)
    for row, place in enumerate(places_of(table)):
        with suppress(ClipError):
            seconds[row] = declared_seconds(parse_clip(place, folder))
    return seconds


def _utterances(clip: Clip) -> list[tuple[float, float]]:
    notes: list[str] = []
    power = _band_power(stream_sound(clip, notes, MAX_RECORDING_SECONDS))
    if RESTARTS in notes:  # A time would then stand for several places in the file.
        return []
    seconds = clip.start + np.array(find_utterances(power)) / FRAME_RATE
    return [(start, end) for start, end in seconds.round(3).tolist()]


def _band_power(pieces: Iterable[np.ndarray]) -> np.ndarray:
    """Return the mean square of the sound within the band of speech, for every 10 ms."""
    band = slice(*np.searchsorted(frequencies(HOP), _SPEECH_BAND))
    rest = np.empty(0, np.float32)
    powers = [rest]
    for piece in pieces:
        sound = np.concatenate([rest, piece])
        whole, rest = np.split(sound, [len(sound) // HOP * HOP])
        if len(whole):
            powers.append(power_spectra(whole.reshape(-1, HOP), HOP)[:, band].sum(axis=1))
    return np.concatenate(powers) * 16 / (3 * HOP**2)  # Hann's window keeps 3/8 of the power


def find_utterances(power: np.ndarray) -> list[tuple[int, int]]:
    """Return the first and the end frame of each utterance, with some of the pause around it."""
    if not power.any():
        return []
    levels = decibels(ndimage.uniform_filter1d(power, FRAME_RATE // 20))
    speech = levels > _threshold(levels)
    margin = round(PAUSE_SECONDS * FRAME_RATE / 2)
    runs, _ = ndimage.label(ndimage.maximum_filter1d(speech, 2 * margin + 1))
    calm = ndimage.uniform_filter1d(levels, FRAME_RATE // 5)
    return [
        span
        for (run,) in ndimage.find_objects(runs)
        if speech[run].sum() >= _MIN_SPEECH_SECONDS * FRAME_RATE
        for span in cut_at_quietest(calm, run.start, run.stop, MAX_UTTERANCE_SECONDS * FRAME_RATE)
    ]


def _threshold(levels: np.ndarray) -> np.ndarray:
    """The level of speech at each moment, which follows the noise and the voices around it."""
    silence = decibels(np.array(SILENCE**2, np.float32)) - 10
    steady = ndimage.maximum_filter1d(levels, FRAME_RATE // 10)
    # Stretches that an editor or a codec emptied say nothing about the room's noise.
    emptied = ndimage.minimum_filter1d(levels, FRAME_RATE // 10) <= silence
    noise = ndimage.minimum_filter1d(np.where(emptied, np.inf, steady), 8 * FRAME_RATE)
    peak = ndimage.maximum_filter1d(levels, 2 * FRAME_RATE)
    threshold = np.maximum(noise + _ABOVE_NOISE, peak - _BELOW_PEAK)
    # The loudest sound always counts, even if it is as steady as noise.
    return np.maximum(np.minimum(threshold, np.percentile(levels, 99) - 6), silence)
