"""
Title: From recordings to a timeline
Description: Train on short clips, then follow each speaker's mood through a call.
Accelerator: None
Requires: media
"""

"""
## Introduction

A long recording seldom has one mood. Here we train a model on short labelled clips, cut a call
into its speakers' turns, and score each turn. Reading recordings needs the `media` extra:
`pip install ".[media]"`.

The voices are made up, and far easier than real ones: a cheerful one is high and rises, and a
gloomy one is low and falls. With your own files, the same job takes three commands:

```sh
keras-sal extract clips.csv -o features.csv
keras-sal fit features.csv -o model.keras
keras-sal predict model.keras calls/ --timeline --summary speakers.csv --report calls.html
```
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import wavfile

from keras_sal import SentimentClassifier
from keras_sal.timeline import plot_speakers, speaker_summary
from keras_zoo_core.media import ExtractorSettings, extract_features, split_at_pauses

"""
## Make up some recordings

Six speakers, each with a pitch of their own, record six clips each.
"""

RATE = 16_000
rng = np.random.default_rng(0)
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)


def speak(pitch: float, label: str, seconds: float) -> np.ndarray:
    """A hummed utterance with a short silence on both sides."""
    glide = (1.2, 1.5) if label == "positive" else (0.95, 0.8)
    pitches = pitch * rng.uniform(0.95, 1.05) * np.linspace(*glide, round(seconds * RATE))
    phase = 2 * np.pi * np.cumsum(pitches) / RATE
    voice = 0.1 * sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 12))
    sound = np.pad(voice, RATE // 3)
    return (sound + rng.normal(0, 0.001, len(sound))).astype("float32")


rows = []
for speaker, pitch in enumerate([120, 130, 140, 150, 160, 170]):
    for number, label in enumerate(["negative", "positive"] * 3):
        name = f"{speaker}-{number}.wav"
        wavfile.write(folder / name, RATE, speak(pitch, label, rng.uniform(0.8, 1.6)))
        rows.append({"path": name, "speaker": speaker, "label": label})

"""
## Extract features and train

To stay quick we use only the built-in measures of pitch, loudness and timbre. The default settings
add a speech encoder, a transcript and the face, and do much better on real speech.
"""

settings = ExtractorSettings(acoustic="builtin", visual=None, speech_model=None)
features = extract_features(pd.DataFrame(rows), settings, root=folder, resume=False)
model = SentimentClassifier().fit(features, "label", groups="speaker")

"""
## Cut a call into turns

An agent stays cheerful, and a caller is gloomy until the last turn. In real speech,
`split_at_pauses` finds the utterances by itself, and takes each channel with a voice of its own for
a speaker. Our humming is not speech, so we give it the turns in an RTTM file, as a diarization tool
would write them.
"""

moods = ["positive", "negative", "positive", "negative", "positive", "positive"]
sounds, lines, time = [], [], 0.0
for (name, pitch), mood in zip([("agent", 135), ("caller", 155)] * 3, moods, strict=True):
    sounds.append(speak(pitch, mood, rng.uniform(0.8, 1.6)))
    seconds = len(sounds[-1]) / RATE
    lines.append(f"SPEAKER call 1 {time:.2f} {seconds:.2f} <NA> <NA> {name} <NA> <NA>")
    time += seconds
wavfile.write(folder / "call.wav", RATE, np.concatenate(sounds))
(folder / "call.rttm").write_text("\n".join(lines))

utterances = split_at_pauses("call.wav", root=folder, turns=folder / "call.rttm")

"""
## Score each turn

The model remembers how its features were extracted, so we ask it for the settings.
"""

settings = ExtractorSettings.from_dict(model.extractor_)
timeline = extract_features(utterances, settings, root=folder, resume=False)
timeline["prediction"] = model.predict(timeline)
print(timeline[["speaker", "start", "end", "prediction"]])
assert timeline["prediction"].tolist() == moods

"""
## How did the caller feel?

The summary has a row for each speaker, and the figure a line.
"""

chances = pd.DataFrame(model.predict_proba(timeline), columns=model.classes_)
summary = speaker_summary(timeline, chances).set_index("speaker")
print(summary[["talk_seconds", "mean_sentiment", "lowest_sentiment", "ended"]])
assert summary["mean_sentiment"]["caller"] < summary["mean_sentiment"]["agent"]
plot_speakers(timeline, chances).savefig("timeline.png")
scratch.cleanup()
