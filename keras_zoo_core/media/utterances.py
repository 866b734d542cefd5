"""Who speaks when in one clip: the utterances of each voice that has channels of its own."""

import json
from dataclasses import replace

import numpy as np

from keras_zoo_core.huggingface import PINNED, SEGMENTATION
from keras_zoo_core.media.clips import Clip
from keras_zoo_core.media.decoding import SAMPLE_RATE, compare_channels, stream_channels
from keras_zoo_core.media.resume import Outcome, OutcomeStore
from keras_zoo_core.media.speech.segmentation import speech_spans

NO_SPEECH = "no speech recognised"


def find_utterances(
    clip: Clip, store: OutcomeStore, max_seconds: float
) -> tuple[list[Clip], list[str]]:
    """Return the clip's utterances in order of time, and what was amiss with its sound."""
    found, notes = store.fetch(
        [clip], ["utterances", PINNED[SEGMENTATION]], lambda: _listen(clip, max_seconds)
    )
    return [
        replace(clip, start=start, end=end, channels=tuple(channels))
        for start, end, channels in (json.loads(str(found)) if found.size else [])
    ], notes


def _listen(clip: Clip, max_seconds: float) -> Outcome:
    notes: list[str] = []
    channels, found = compare_channels(clip, max_seconds), []
    voices = channels.voices()
    for voice in voices:
        weights, is_apart = channels.weights(voice), len(voices) > 1
        blocks = map(weights.dot, stream_channels(clip, notes, max_seconds))
        if is_apart:
            blocks = map(np.multiply, blocks, ~channels.crosstalk(voice))
        for span in speech_spans(blocks, is_one_speaker=is_apart):
            start, end = (round(clip.start + sample / SAMPLE_RATE, 3) for sample in span)
            found.append((start, end, voice if is_apart else clip.channels))
    return Outcome(np.array(json.dumps(sorted(found))), notes)
