"""TensorFlow Datasets builders for the sentiment and one-class papers. Importing registers them."""

from tfds_builders.common.errors import SourceError
from tfds_builders.loading import load_table, prepare

__all__ = ["SourceError", "load_table", "prepare"]
