"""From what a user names, or a model file stores, to an encoder."""

import os
import re
from dataclasses import fields
from functools import lru_cache
from pathlib import Path

from keras_zoo_core.checks import require_choice
from keras_zoo_core.encoders.base import CallableEncoder, Reference, TextEncoder, TextFunction
from keras_zoo_core.encoders.checkpoint import TextCheckpoint, find_checkpoint
from keras_zoo_core.encoders.entailment import EntailmentReader
from keras_zoo_core.encoders.hub import HubEncoder
from keras_zoo_core.encoders.migrations import format_1_encoder
from keras_zoo_core.encoders.settings import PRECISIONS, EncodingSettings, read_settings
from keras_zoo_core.encoders.transformer import TransformerEncoder
from keras_zoo_core.huggingface import DEBERTA_ZERO_SHOT, MINILM

DEFAULT_ENCODER = MINILM
EncoderSpec = str | os.PathLike[str] | TextFunction | TextEncoder


@lru_cache(maxsize=2)
def _shared_transformer(
    checkpoint: TextCheckpoint, settings: EncodingSettings
) -> TransformerEncoder:
    return TransformerEncoder(checkpoint, settings)


def _open(
    spec: EncoderSpec, revision: str | None, prefix: str | None
) -> TextEncoder | TextCheckpoint:
    """An encoder, or a checkpoint whose settings are yet to be decided."""
    if isinstance(spec, TextEncoder):
        return spec
    if callable(spec):
        return CallableEncoder(spec, revision, prefix or "")
    if not isinstance(spec, str | os.PathLike):
        raise TypeError(
            "`encoder` must be a model name, a folder, a Hub handle or a function. "
            f"Received: {type(spec).__name__}."
        )
    name = os.fspath(spec)
    if re.match("tfhub:|https?://", name) or Path(name, "saved_model.pb").is_file():
        return HubEncoder(name.removeprefix("tfhub:"), prefix or "")
    return find_checkpoint(name, revision)


def _with_prefix(encoder: TextEncoder, prefix: str | None) -> TextEncoder:
    own = encoder.reference().get("prefix", "")
    if prefix not in (None, own):
        raise ValueError(
            f"`encoder` must have the prefix {prefix!r}. Received: an encoder that was loaded with "
            f"{own!r}. Give the prefix to the `load_encoder` call that makes it."
        )
    return encoder


def load_encoder(
    spec: EncoderSpec = DEFAULT_ENCODER,
    revision: str | None = None,
    *,
    precision: str = "float32",
    prefix: str | None = None,
) -> TextEncoder:
    """Return the encoder that `spec` names.

    Parameters
    ----------
    spec : str, path, callable or TextEncoder
        A Hugging Face name or a local folder (BERT, DistilBERT, RoBERTa, XLM-R or DeBERTa-v3
        with safetensors weights); a TensorFlow Hub URL, a SavedModel folder or "tfhub:HANDLE";
        or a function from a list of texts to an array. An encoder is returned as it is.
    revision : str, optional
        A Hugging Face commit or branch. For a function, a name under which to cache its vectors.
    precision : "float32" or "fast"
        "fast" runs a checkpoint in 8-bit integers on a CPU and in half precision on a GPU.
        Functions and Hub modules compute in their own way.
    prefix : str, optional
        Put before every text, such as "query: " for the e5 models. By default it is the
        checkpoint's default prompt, if it has one.
    """
    require_choice(precision, PRECISIONS, "precision")
    if not isinstance(prefix, str | None):
        raise TypeError(f"`prefix` must be a text. Received: {type(prefix).__name__}.")
    found = _open(spec, revision, prefix)
    if isinstance(found, TextCheckpoint):
        return _shared_transformer(found, read_settings(found, precision, prefix))
    return _with_prefix(found, prefix)


@lru_cache(maxsize=1)
def _shared_reader(checkpoint: TextCheckpoint, precision: str) -> EntailmentReader:
    return EntailmentReader(checkpoint, read_settings(checkpoint, precision, ""))


def load_reader(
    name: str | os.PathLike[str] = DEBERTA_ZERO_SHOT,
    revision: str | None = None,
    precision: str = "fast",
) -> EntailmentReader:
    """Return the entailment model of this Hugging Face name or folder. See `load_encoder`."""
    return _shared_reader(find_checkpoint(os.fspath(name), revision), precision)


def _as_recorded(reference: Reference, checkpoint: TextCheckpoint) -> TransformerEncoder:
    if reference["kind"] != "transformer":
        settings = read_settings(checkpoint, "float32", reference.get("prefix"))
    elif reference.get("dense_options"):
        settings = EncodingSettings(*(reference[field.name] for field in fields(EncodingSettings)))
    else:
        return format_1_encoder(checkpoint)
    return _shared_transformer(checkpoint, settings)


def restore_encoder(reference: Reference, given: EncoderSpec | None = None) -> TextEncoder:
    """Return the encoder that a model file names, with the settings that it records.

    A function or a Hub graph is code, so a file cannot ask for one: the caller must give it.
    """
    kind, name, revision = reference["kind"], reference["name"], reference["revision"]
    found: TextEncoder | TextCheckpoint
    if given is not None:
        found = _open(given, revision if kind == "transformer" else None, reference.get("prefix"))
    elif kind == "transformer":
        found = find_checkpoint(name, revision)
    else:
        raise ValueError(
            f"This model was trained with the {kind} encoder {name!r}. That is code, which a "
            "model file may not run. If you trust it, pass it again as `encoder`."
        )
    if kind == "transformer" and isinstance(found, TransformerEncoder):
        found = found.checkpoint
    if isinstance(found, TextCheckpoint):
        found = _as_recorded(reference, found)
    actual = found.reference()
    # A snapshot that was copied from Hugging Face's cache is a folder named after its commit.
    is_same = revision in (actual["revision"], Path(actual["name"]).name)
    if not is_same and "callable" not in (kind, actual["kind"]):
        raise ValueError(
            f"`encoder` must be the one that the model was trained with, {name!r} at revision "
            f"{revision}. Received: {actual['name']!r} at revision {actual['revision']}. A copy "
            "of a model from huggingface.co must be in a folder named after its commit."
        )
    return _with_prefix(found, reference.get("prefix"))
