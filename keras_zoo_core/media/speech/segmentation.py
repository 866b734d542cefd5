"""Where there is speech, and where the speaker changes, by pyannote's segmentation model."""

import os
import threading
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from keras_zoo_core.huggingface import SEGMENTATION, find_model
from keras_zoo_core.media.decoding import SAMPLE_RATE
from keras_zoo_core.media.extras import import_extra
from keras_zoo_core.media.sound.spectra import cut_at_quietest

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

MAX_UTTERANCE_SECONDS = 15

# The model reads 10 s at a time. It gives each frame a class: 0 for no speech, 1 to 3 for one
# speaker alone, and 4 to 6 for two at once. Its numbers for speakers hold only within a window.
FRAME, _WINDOW = 270, 10 * SAMPLE_RATE
_FRAME_RATE = SAMPLE_RATE / FRAME
_FIRST_FRAME = 360  # samples before the first frame that the model describes
_CONTEXT, _STEP = 59, 471  # frames: a window's first and last second are left to its neighbours

# In seconds, but for the last. Chosen on the development part of `python -m benchmarks.turns`.
_PAUSE, _MIN_SPEECH, _MIN_TURN, _MIN_OVERLAP = 0.5, 0.15, 0.25, 1.0
_BREAK, _BREAK_REACH, _MIN_PHRASE, _BREAK_DECIBELS = 0.22, 0.5, 1.3, 25

_loading = threading.Lock()


def speech_spans(blocks: Iterable[np.ndarray], is_one_speaker: bool) -> list[tuple[int, int]]:
    """Return the first and the end sample of each utterance in 16 kHz mono sound."""
    speech, changes, power = [], [], []
    for window, own in _windows(blocks):
        classes = _classes(window)
        speech.append(classes[own] > 0)
        changes.append(speaker_changes(classes)[own])
        power.append(window[: len(classes) * FRAME].reshape(-1, FRAME)[own].var(axis=1))
    is_speech, is_change, powers = map(np.concatenate, (speech, changes, power))
    spans = utterance_frames(is_speech, is_change, powers, at_breaks=not is_one_speaker)
    return [(first * FRAME, end * FRAME) for first, end in spans]


def speaker_changes(classes: np.ndarray) -> np.ndarray:
    """Mark the frames where a turn begins. Brief sounds and brief overlaps are not turns."""
    edges = np.flatnonzero(np.diff(classes, prepend=-1, append=-1))
    turns = [
        (classes[first], first, end)
        for first, end in pairwise(edges)
        if classes[first]
        and end - first >= (_MIN_TURN if classes[first] <= 3 else _MIN_OVERLAP) * _FRAME_RATE
    ]
    changes = np.zeros(len(classes), bool)
    for (one, _, end), (another, first, _) in pairwise(turns):
        pause = end + np.flatnonzero(classes[end:first] == 0)
        changes[pause[len(pause) // 2] if len(pause) else (end + first) // 2] = one != another
    return changes


def utterance_frames(
    speech: np.ndarray, changes: np.ndarray, power: np.ndarray, at_breaks: bool
) -> list[tuple[int, int]]:
    """Return the first and the end frame of each utterance, with some of the pause around it.

    The model misses about one change in four between like voices, so `at_breaks` also cuts at
    each brief silence. A needless cut does less harm than two people in one row.
    """
    margin, longest = round(_PAUSE * _FRAME_RATE / 2), int(MAX_UTTERANCE_SECONDS * _FRAME_RATE)
    runs, count = ndimage.label(ndimage.maximum_filter1d(speech, 2 * margin + 1))
    calm = ndimage.uniform_filter1d(power, round(_FRAME_RATE / 5))
    breaks, spans = _breaks(power) & at_breaks, []
    for (run,) in ndimage.find_objects(runs) if count else ():
        moved = {_nearest_break(breaks[run], at) for at in np.flatnonzero(changes[run]).tolist()}
        cuts = [run.start + at for at in sorted(moved)]
        for first, end in pairwise([run.start, *cuts, run.stop]):
            if speech[first:end].sum() >= _MIN_SPEECH * _FRAME_RATE:
                for phrase in _phrases(breaks, first, end):
                    spans += cut_at_quietest(calm, *phrase, longest)
    return spans


def _breaks(power: np.ndarray) -> np.ndarray:
    """Mark the middle of each stretch that is far quieter than the second on either side."""
    during = ndimage.maximum_filter1d(power, round(_BREAK * _FRAME_RATE))
    around = ndimage.maximum_filter1d(power, round(2 * _FRAME_RATE))
    is_quiet = during < around / 10 ** (_BREAK_DECIBELS / 10)
    edges = np.flatnonzero(np.diff(is_quiet, prepend=False, append=False))
    return np.isin(np.arange(len(power)), (edges[::2] + edges[1::2]) // 2)


def _nearest_break(breaks: np.ndarray, change: int) -> int:
    """A silence close by places a change of speaker more exactly than the model does."""
    reach = int(_BREAK_REACH * _FRAME_RATE)
    first = max(change - reach, 0)
    near = first + np.flatnonzero(breaks[first : change + reach + 1])
    return int(near[np.abs(near - change).argmin()]) if len(near) else change


def _phrases(breaks: np.ndarray, first: int, end: int) -> Iterator[tuple[int, int]]:
    cuts = [first]
    for cut in (first + np.flatnonzero(breaks[first:end])).tolist():
        if min(cut - cuts[-1], end - cut) >= _MIN_PHRASE * _FRAME_RATE:
            cuts.append(cut)
    return pairwise([*cuts, end])


def _windows(blocks: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, slice]]:
    """Yield overlapping windows, each with the frames that it answers for."""
    sound, first = np.zeros(_FIRST_FRAME, np.float32), 0
    for block in blocks:
        sound = np.concatenate([sound, block])
        while len(sound) > _WINDOW:
            yield sound[:_WINDOW], slice(first, _CONTEXT + _STEP)
            sound, first = sound[_STEP * FRAME :], _CONTEXT
    yield sound, slice(first, None)


def _classes(window: np.ndarray) -> np.ndarray:
    # Given a second or two, the model hears speech in any noise, and silence after it hides
    # faint speech. Repeating the sound does neither.
    repeated = np.resize(window, max(len(window), _WINDOW // 2))
    with _loading:
        session = _session()
    ((log_probabilities,),) = session.run(None, {"input_values": repeated[None, None]})
    is_speech = log_probabilities[:, 0] < np.log(0.5)
    classes = np.where(is_speech, 1 + log_probabilities[:, 1:].argmax(axis=1), 0)
    return classes[: (len(window) - _FIRST_FRAME) // FRAME]


@cache
def _session() -> "InferenceSession":
    # Otherwise ONNX Runtime reports its use to Microsoft, from the moment it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    onnxruntime = import_extra("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    path = find_model(SEGMENTATION, argument="speech detector").path("onnx/model.onnx")
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
