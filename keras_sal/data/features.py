"""From what `Schema.read` gives to one vector for each row."""

import sys
from collections.abc import Callable

import numpy as np
from sklearn.utils.extmath import randomized_svd

from keras_sal.data.schema import Values, is_present
from keras_zoo_core.encoders import TextEncoder, TransformerEncoder, load_encoder
from keras_zoo_core.encoders.loading import EncoderSpec
from keras_zoo_core.huggingface import MPNET
from keras_zoo_core.standardizing import scaling_of, standardize


def sentiment_encoder(spec: EncoderSpec | None = None, prefix: str | None = None) -> TextEncoder:
    return load_encoder(MPNET if spec is None else spec, precision="fast", prefix=prefix)


def for_present_texts(
    texts: Values, width: int, compute: Callable[[list[str]], np.ndarray]
) -> np.ndarray:
    """`compute`'s vector for each text, and NaN for the empty ones; `width` is for when all are."""
    present = is_present(texts)
    vectors = compute([text for text in texts if text]) if present.any() else np.zeros((0, width))
    filled = np.full((len(texts), vectors.shape[1]), np.nan, np.float32)
    filled[present] = vectors
    return filled


def as_vectors(
    values: Values, encoder: TextEncoder | None, width: int = 0, verbose: int = 0
) -> np.ndarray:
    """One modality as (rows, features), NaN where a row lacks it.

    A text that is too long for a transformer becomes the mean of all its passages' vectors.
    """
    if not isinstance(values, list):
        return values.reshape(len(values), -1)

    def encode(texts: list[str]) -> np.ndarray:
        assert encoder is not None
        if not isinstance(encoder, TransformerEncoder):
            return encoder.encode(texts, bool(verbose))
        return encoder.encode_documents(texts, encoder.max_length, sys.maxsize, bool(verbose))[0]

    return for_present_texts(values, width, encode)


def standard_features(
    vectors: np.ndarray, seed: int, max_width: int
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray | None]:
    """Standard scores and their scaling. If they are too wide, their main components and axes."""
    scaling = scaling_of(vectors)
    features = standardize(vectors, scaling).astype(float)
    if features.shape[1] <= max_width:
        return features, scaling, None
    axes = randomized_svd(features, min(max_width, len(features)), random_state=seed)[2].T
    return features @ axes, scaling, axes
