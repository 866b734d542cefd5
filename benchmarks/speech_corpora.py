"""The speech corpora as tables of features, which the extractor's own cache keeps."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import data_folder
from keras_zoo_core.media import ExtractorSettings, extract_features
from keras_zoo_core.media.clips import Clip
from keras_zoo_core.media.decoding import read_sound

SOUND_ONLY = ExtractorSettings(visual=None, speech_model=None)
_EMODB_LETTERS = {"W": "angry", "F": "happy", "N": "neutral", "T": "sad"}


def sound_of(path: Path) -> np.ndarray:
    return read_sound(Clip(path), [])


def emodb_clips() -> pd.DataFrame:
    paths = sorted((data_folder() / "emodb" / "wav").glob("*.wav"))
    return pd.DataFrame({"path": p, "speaker": p.name[:2], "label": p.name[5]} for p in paths)


def speech_clips(corpus: str) -> pd.DataFrame:
    """Return path, speaker and label of "ravdess", "ased" or "urdu"."""
    return pd.read_csv(data_folder() / "speech" / corpus / "clips.csv")


def speech_table(corpus: str) -> pd.DataFrame:
    """`speech_clips`, or those of "emodb", with the columns acoustic_*."""
    if corpus == "emodb":
        clips = emodb_clips().replace({"label": _EMODB_LETTERS})
    else:
        clips = speech_clips(corpus)
    return extract_features(clips, SOUND_ONLY, root=data_folder() / "speech" / corpus, verbose=True)
