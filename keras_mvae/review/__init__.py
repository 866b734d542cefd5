"""A person marks a few well-chosen texts, and the classifier learns from each."""

from keras_mvae.review.marks import Counts
from keras_mvae.review.review import Review
from keras_mvae.review.stopping import Stopping

__all__ = ["Counts", "Review", "Stopping"]
