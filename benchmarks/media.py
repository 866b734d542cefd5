"""The media extractor on real clips: pitch, the speech encoder, emotion recognition and video.

Time: about 3 minutes.
Data: emodb/, crema_d/, ravdess/ and mosi/ in KERAS_ZOO_DATA; transformers in the Python that
KERAS_ZOO_PEERS names.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.common import command_line, data_folder, mean_sd, print_table
from benchmarks.speech_corpora import SOUND_ONLY, emodb_clips, sound_of
from keras_zoo_core.media import ACOUSTIC_CHOICES, ExtractorSettings, extract_features
from keras_zoo_core.media.decoding import SAMPLE_RATE
from keras_zoo_core.media.sound.pitch import MAX_PITCH, MIN_PITCH, track_pitch
from keras_zoo_core.media.sound.spectra import FRAME_RATE
from keras_zoo_core.media.speech.checkpoint import WhisperCheckpoint
from keras_zoo_core.media.speech.encoder import WhisperEncoder
from keras_zoo_core.media.speech.features import BLOCKS, MODEL

SOUND_AND_FACE = ExtractorSettings(speech_model=None)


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


def small_videos(data: Path) -> list[Path]:
    return [*sorted(data.glob("crema_d/*.flv")), *data.glob("mosi/raw_samples/*.mp4")]


def pitch_table() -> pd.DataFrame:
    data = data_folder()
    corpora = {
        "EmoDB, every third clip": emodb_clips()["path"].tolist()[::3],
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


def in_transformers(
    model: str, sounds: Sequence[np.ndarray], *options: str
) -> dict[str, np.ndarray]:
    """Return what whisper_reference.py saves, run by the Python in KERAS_ZOO_PEERS."""
    python = os.environ.get("KERAS_ZOO_PEERS", sys.executable)
    script = Path(__file__).with_name("whisper_reference.py")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "in.npz"), *sounds)
        command = [python, script, model, "in.npz", "out.npz", *options]
        subprocess.run(list(map(str, command)), cwd=folder, check=True)
        return dict(np.load(Path(folder, "out.npz")))


def encoder_table() -> pd.DataFrame:
    """Compare every frame after every block with transformers', on 8 s of real speech."""
    sound = np.concatenate(list(map(sound_of, emodb_clips()["path"][:6])))[: 8 * SAMPLE_RATE]
    theirs = in_transformers(MODEL, [sound], "--own-length")["first"][1 : BLOCKS[-1] + 1]
    rows = []
    for number_format in ("float32", "int8"):
        encoder = WhisperEncoder(WhisperCheckpoint(MODEL), number_format)
        ours = np.array(encoder.hidden_states(sound, BLOCKS[-1]))
        lengths = np.linalg.norm(theirs, axis=-1)
        cosines = np.vecdot(ours, theirs) / (np.linalg.norm(ours, axis=-1) * lengths)
        errors = np.linalg.norm(ours - theirs, axis=-1) / lengths
        rows.append(
            {
                "numbers": number_format,
                "largest relative error": f"{errors.max():.1e}",
                "mean cosine": f"{cosines.mean():.4f}",
                "least cosine": f"{cosines.min():.4f}",
            }
        )
    return pd.DataFrame(rows)


def extraction(paths: list[Path], settings: ExtractorSettings) -> tuple[pd.DataFrame, float]:
    extract = partial(extract_features, settings=settings, workers=1, resume=False)
    extract(paths[:1])  # imports and downloads
    began = time.process_time()  # of all threads; other programs do not stretch it
    return extract(paths), time.process_time() - began


def emotion_hits(features: pd.DataFrame, clips: pd.DataFrame, classifier: object) -> pd.Series:
    """Say for each clip whether a model of the other speakers names its emotion."""
    model, labels = make_pipeline(StandardScaler(), classifier), clips["label"].to_numpy(str)
    predicted = cross_val_predict(
        model, features, labels, groups=clips["speaker"], cv=LeaveOneGroupOut()
    )
    return pd.Series(predicted == labels, index=clips["speaker"])


def emotion_table() -> pd.DataFrame:
    clips = emodb_clips()
    classifiers = {
        "majority class": DummyClassifier(),
        "logistic regression": LogisticRegression(max_iter=2000),
        "RBF SVM": SVC(),
    }
    rows = []
    for acoustic in ACOUSTIC_CHOICES:
        table, seconds = extraction(clips["path"].tolist(), replace(SOUND_ONLY, acoustic=acoustic))
        features = table.filter(like="acoustic_")
        row = {"acoustic": acoustic, "columns": features.shape[1], "CPU s": round(seconds)}
        for name, classifier in classifiers.items():
            by_speaker = emotion_hits(features, clips, classifier).groupby(level=0).mean()
            row[name] = mean_sd(by_speaker)
        rows.append(row)
    return pd.DataFrame(rows)


def video_table() -> pd.DataFrame:
    data, rows = data_folder(), []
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


TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    "pitch": pitch_table,
    "encoder": encoder_table,
    "emotion": emotion_table,
    "video": video_table,
}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    given = parser.parse_args()
    if given.quick:
        agreement = pitch_agreement(emodb_clips()["path"].tolist()[:3], praat_pitch)
        print_table("pitch", pd.DataFrame([agreement]))
    for name in () if given.quick else given.only:
        print_table(name, TABLES[name]())


if __name__ == "__main__":
    main()
