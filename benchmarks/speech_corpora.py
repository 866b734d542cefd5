"""The speech corpora as tables of features, which the extractor's own cache keeps."""

import pandas as pd

from benchmarks.common import data_folder
from keras_zoo_core.media import ExtractorSettings, VoiceChange, extract_features

SOUND_ONLY = ExtractorSettings(visual=None, speech_model=None)


def speech_clips(corpus: str) -> pd.DataFrame:
    """Return path, speaker and label of "ravdess", "ased" or "urdu"."""
    return pd.read_csv(data_folder() / "speech" / corpus / "clips.csv")


def speech_table(
    corpus: str,
    clips: pd.DataFrame | None = None,
    settings: ExtractorSettings = SOUND_ONLY,
    voice: VoiceChange | None = None,
) -> pd.DataFrame:
    """Add acoustic_* to `clips`, which are by default all those of the corpus."""
    clips = speech_clips(corpus) if clips is None else clips
    root = data_folder() / "speech" / corpus
    return extract_features(clips, settings, root=root, voice=voice, verbose=True)
