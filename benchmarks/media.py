"""The media extractor on real clips: pitch, emotion recognition, speed and transcripts.

Run: KERAS_ZOO_DATA=FOLDER python -m benchmarks.media [--only pitch emotion speed speech growth]
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.common import data_folder, mean_sd, print_table
from keras_zoo_core.media import ExtractorSettings, extract_features
from keras_zoo_core.media.clips import Clip
from keras_zoo_core.media.decoding import SAMPLE_RATE, read_sound
from keras_zoo_core.media.sound.acoustic import AcousticFeatures
from keras_zoo_core.media.sound.pitch import MAX_PITCH, MIN_PITCH, track_pitch
from keras_zoo_core.media.sound.spectra import FRAME_RATE

SOUND_ONLY = ExtractorSettings(visual=None, speech_model=None)
SOUND_AND_FACE = ExtractorSettings(speech_model=None)


def sound_of(path: Path) -> np.ndarray:
    return read_sound(Clip(path), [])


def praat_pitch(sound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    import parselmouth

    track = parselmouth.Sound(sound, SAMPLE_RATE).to_pitch_ac(
        time_step=1 / FRAME_RATE, pitch_floor=MIN_PITCH, pitch_ceiling=MAX_PITCH
    )
    return track.xs(), track.selected_array["frequency"]


def opensmile_pitch(sound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    import opensmile

    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, "lld")
    semitones = smile.process_signal(sound, SAMPLE_RATE)["F0semitoneFrom27.5Hz_sma3nz"]
    # Its index holds the start of each 60 ms pitch window.
    times = semitones.index.get_level_values("start").total_seconds().to_numpy() + 0.03
    return times, np.where(semitones > 0, 27.5 * 2 ** (semitones / 12), 0)


def pitch_agreement(
    paths: list[Path], tracker: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
) -> dict[str, float]:
    """Compare each frame of another tracker with our frame nearest in time."""
    pairs = []
    for sound in map(sound_of, paths):
        times, reference = tracker(sound)
        pitch, _ = track_pitch(sound)
        nearest = np.minimum(np.rint(times * FRAME_RATE).astype(int), len(pitch) - 1)
        pairs.append([pitch[nearest], reference])
    ours, theirs = np.hstack(pairs)
    both = (ours > 0) & (theirs > 0)
    close = both & (np.abs(ours - theirs) <= 0.05 * theirs)
    return {
        "frames it calls voiced": np.count_nonzero(theirs),
        "within 5%, of those": close.sum() / np.count_nonzero(theirs),
        "within 5%, of frames both call voiced": close.sum() / both.sum(),
        "same voicing decision": np.mean((ours > 0) == (theirs > 0)),
    }


def emodb_clips(data: Path) -> list[Path]:
    return sorted((data / "emodb" / "wav").glob("*.wav"))


def small_videos(data: Path) -> list[Path]:
    return [*sorted(data.glob("crema_d/*.flv")), *data.glob("mosi/raw_samples/*.mp4")]


def pitch_table(data: Path) -> pd.DataFrame:
    corpora = {
        "EmoDB, every third clip": emodb_clips(data)[::3],
        "CREMA-D": sorted(data.glob("crema_d/*.wav")),
        "RAVDESS, MOSI": [
            *data.glob("ravdess/*.mp4"),
            *data.glob("mosi/raw_samples/*.wav"),
            *data.glob("mosi/raw_samples/*.mp4"),
        ],
    }
    return pd.DataFrame(
        {"clips": corpus, "tracker": name, **pitch_agreement(paths, tracker)}
        for corpus, paths in corpora.items()
        for name, tracker in (("Praat", praat_pitch), ("openSMILE", opensmile_pitch))
    )


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """Return the result and the CPU seconds of all threads, which other programs do not stretch."""
    began = time.process_time()
    return work(), time.process_time() - began


def extraction(paths: list[Path], settings: ExtractorSettings) -> tuple[pd.DataFrame, float]:
    extract = partial(extract_features, settings=settings, workers=1, resume=False)
    extract(paths[:1])  # imports and downloads
    return timed(partial(extract, paths))


def emotion_hits(features: pd.DataFrame, paths: list[Path], classifier: object) -> pd.Series:
    """Say for each EmoDB clip whether a model of the other speakers names its emotion."""
    speakers, emotions = [path.name[:2] for path in paths], [path.name[5] for path in paths]
    model = make_pipeline(StandardScaler(), classifier)
    predicted = cross_val_predict(model, features, emotions, groups=speakers, cv=LeaveOneGroupOut())
    return pd.Series(predicted == emotions, index=speakers)


def emotion_table(data: Path) -> pd.DataFrame:
    import opensmile

    paths = emodb_clips(data)
    ours, our_seconds = extraction(paths, SOUND_ONLY)
    # openSMILE runs through its own interface, so that our decoding cannot slow it.
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, "func")
    smile.process_file(str(paths[0]))
    theirs, their_seconds = timed(partial(smile.process_files, list(map(str, paths))))
    classifiers = {
        "majority class": DummyClassifier(),
        "logistic regression": LogisticRegression(max_iter=2000),
        "RBF SVM": SVC(),
    }
    rows = []
    for name, features, seconds in (
        ("built-in", ours.filter(like="acoustic_"), our_seconds),
        ("eGeMAPS v02", theirs, their_seconds),
    ):
        for classifier_name, classifier in classifiers.items():
            hits = emotion_hits(features, paths, classifier)
            rows.append(
                {
                    "features": f"{name} ({features.shape[1]})",
                    "CPU s": seconds,
                    "classifier": classifier_name,
                    "accuracy": hits.mean(),
                    "by speaker": mean_sd(hits.groupby(level=0).mean()),
                }
            )
    return pd.DataFrame(rows)


def speed_table(data: Path) -> pd.DataFrame:
    rows = []
    for name, paths, settings in (
        ("480x360, sound and face", small_videos(data), SOUND_AND_FACE),
        ("1280x720, sound and face", sorted(data.glob("ravdess/*.mp4")), SOUND_AND_FACE),
        ("480x360, sound, face and transcript", small_videos(data), ExtractorSettings()),
    ):
        features, seconds = extraction(paths, settings)
        length = sum(len(sound_of(path)) for path in paths) / SAMPLE_RATE
        rows.append(
            {
                "work": name,
                "recorded s": length,
                "CPU s": seconds,
                "times real time": length / seconds,
                "frames with a face": features["visual_face_share"].mean(),
            }
        )
    return pd.DataFrame(rows)


def speech_table(data: Path) -> pd.DataFrame:
    """Transcribe the clips whose script is published."""
    paths = [*sorted(data.glob("crema_d/*_DFA_*.wav")), *sorted(data.glob("ravdess/*.mp4"))]
    scripts = [
        "dont forget a jacket" if "_DFA_" in path.name else "kids are talking by the door"
        for path in paths
    ]
    rows = []
    for model in ("openai/whisper-tiny", "openai/whisper-base"):
        settings = ExtractorSettings(acoustic=None, visual=None, speech_model=model)
        features, seconds = extraction(paths, settings)
        heard = features["text"].str.lower().str.replace(r"[^\w ]", "", regex=True)
        rows.append(
            {
                "model": model,
                "clips": len(paths),
                "word for word": (heard == scripts).sum(),
                "CPU s a clip": seconds / len(paths),
            }
        )
    return pd.DataFrame(rows)


def growth_table(data: Path) -> pd.DataFrame:
    """Measure ever longer stretches of speech as one utterance."""
    speech = np.concatenate([sound_of(path) for path in emodb_clips(data)])
    rows = []
    for length in (6, 60, 600):
        work = partial(AcousticFeatures(), speech[: length * SAMPLE_RATE], [])
        _, seconds = timed(work)
        tracemalloc.start()
        work()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        rows.append({"recorded s": length, "CPU s": seconds, "peak MB": round(peak / 1e6)})
    return pd.DataFrame(rows)


TABLES = {
    "pitch": pitch_table,
    "emotion": emotion_table,
    "speed": speed_table,
    "speech": speech_table,
    "growth": growth_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    for name in parser.parse_args().only:
        print_table(name, TABLES[name](data_folder()))


if __name__ == "__main__":
    main()
