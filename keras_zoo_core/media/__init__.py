"""Recordings to verbal, acoustic and visual features. Importing this needs no extra."""

from keras_zoo_core.media.clips import MEDIA_SUFFIXES
from keras_zoo_core.media.extraction import extract_features
from keras_zoo_core.media.settings import ACOUSTIC_CHOICES, ENCODER_PREFIX, ExtractorSettings
from keras_zoo_core.media.sound.voice_change import VoiceChange
from keras_zoo_core.media.timeline import durations, split_at_pauses

__all__ = [
    "ACOUSTIC_CHOICES",
    "ENCODER_PREFIX",
    "MEDIA_SUFFIXES",
    "ExtractorSettings",
    "VoiceChange",
    "durations",
    "extract_features",
    "split_at_pauses",
]
