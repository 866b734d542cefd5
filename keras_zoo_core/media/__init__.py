"""Recordings to verbal, acoustic and visual features. Importing this needs no extra."""

from keras_zoo_core.media.clips import MEDIA_SUFFIXES
from keras_zoo_core.media.extraction import extract_features
from keras_zoo_core.media.settings import ExtractorSettings

__all__ = ["MEDIA_SUFFIXES", "ExtractorSettings", "extract_features"]
