"""From what a user names, or a model file stores, to an encoder."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from keras_zoo_core.encoders.base import CallableEncoder, TextEncoder
from keras_zoo_core.encoders.checkpoint import Checkpoint, find_checkpoint
from keras_zoo_core.encoders.hub import HubEncoder
from keras_zoo_core.encoders.transformer import TransformerEncoder

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@lru_cache(maxsize=2)
def _shared_transformer(checkpoint: Checkpoint) -> TransformerEncoder:
    return TransformerEncoder(checkpoint)


def load_encoder(spec: Any = DEFAULT_ENCODER, revision: str | None = None) -> TextEncoder:
    """Return the encoder that `spec` names.

    Parameters
    ----------
    spec : str, path, callable or TextEncoder
        A Hugging Face name or a local folder (BERT, DistilBERT, RoBERTa or XLM-R with
        safetensors weights); a TensorFlow Hub URL, a SavedModel folder or "tfhub:HANDLE"; or a
        function from a list of texts to an array.
    revision : str, optional
        A Hugging Face commit or branch. For a function, a name under which to cache its vectors.
    """
    if isinstance(spec, TextEncoder):
        return spec
    if callable(spec):
        return CallableEncoder(spec, revision)
    if not isinstance(spec, str | os.PathLike):
        raise TypeError(
            "`encoder` must be a model name, a folder, a Hub handle or a function. "
            f"Received: {type(spec).__name__}."
        )
    name = os.fspath(spec)
    if re.match("tfhub:|https?://", name) or Path(name, "saved_model.pb").is_file():
        return HubEncoder(name.removeprefix("tfhub:"))
    return _shared_transformer(find_checkpoint(name, revision))


def restore_encoder(reference: dict[str, Any], given: Any = None) -> TextEncoder:
    """Return the encoder that a model file names.

    A function or a Hub graph is code, so a file cannot ask for one: the caller must give it.
    """
    kind, name, revision = reference["kind"], reference["name"], reference["revision"]
    if given is not None:
        encoder = load_encoder(given, revision if kind == "transformer" else None)
    elif kind == "transformer":
        encoder = _shared_transformer(find_checkpoint(name, revision))
    else:
        raise ValueError(
            f"This model was trained with the {kind} encoder {name!r}. That is code, which a "
            "model file may not run. If you trust it, pass it again as `encoder`."
        )
    found = encoder.reference()
    if "callable" not in (kind, found["kind"]) and found["revision"] != revision:
        raise ValueError(
            f"`encoder` must be the one that the model was trained with, {name!r} at revision "
            f"{revision}. Received: {found['name']!r} at revision {found['revision']}."
        )
    return encoder
