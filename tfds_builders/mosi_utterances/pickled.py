"""The pickles of MMSA and MultiBench: for each split, a dict of zero-padded arrays."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tfds_builders.common.archives import read_file
from tfds_builders.common.errors import SourceError
from tfds_builders.common.pickles import load_pickle
from tfds_builders.common.tables import side_by_side
from tfds_builders.common.utterances import (
    KEY,
    SPLIT_NAMES,
    join_labels,
    read_mmsa_labels,
    utterances,
)
from tfds_builders.common.vectors import sequence_columns

_Arrays = dict[str, ArrayLike]
MODALITIES = {"acoustic": "audio", "visual": "vision"}


def read_mmsa(pickled: Path) -> pd.DataFrame:
    def describe(part: _Arrays) -> _Arrays:
        texts = [_as_text(text) for text in np.ravel(part["raw_text"])]
        return {"text": texts, "label": np.ravel(part["regression_labels"])}

    return utterances(_read(pickled, describe, MODALITIES))


def read_multibench(pickled: Path, labels: Path) -> pd.DataFrame:
    """These hold word vectors but no words, so the text comes from the label file."""
    table = _read(
        pickled, lambda part: {"label": np.ravel(part["labels"])}, {**MODALITIES, "verbal": "text"}
    )
    return utterances(
        join_labels(table, read_mmsa_labels(labels)[[*KEY, "label", "text"]], pickled)
    )


def parse_id(stored: ArrayLike) -> tuple[str, int]:
    """Read "<video>$_$<clip>", "<video>_<clip>" or "<video>[<clip - 1>]", alone or in a row."""
    name = _as_text(np.ravel(stored)[0])
    if match := re.fullmatch(r"(.+)\[(\d+)\]", name):
        return match[1], int(match[2]) + 1
    if match := re.fullmatch(r"(.+)(?:\$_\$|_)(\d+)", name):
        return match[1], int(match[2])
    raise ValueError(f"{name!r} does not name a video and a clip")


def _read(
    path: Path, describe: Callable[[_Arrays], _Arrays], modalities: dict[str, str]
) -> pd.DataFrame:
    stored = load_pickle(read_file(path), path)
    tables = []
    try:
        for stored_name, split in SPLIT_NAMES.items():
            part = stored[stored_name]
            table = pd.DataFrame([parse_id(each) for each in part["id"]], columns=KEY)
            frames = [
                sequence_columns(vector, _unpadded(part[key], len(table)))
                for vector, key in modalities.items()
            ]
            tables.append(side_by_side(table.assign(split=split, **describe(part)), *frames))
    except (LookupError, TypeError, ValueError) as error:
        raise SourceError(
            f"{path} must map train, valid and test to dicts of ids, labels and "
            f"{list(modalities.values())}, but: {error!r}. The dataset's card describes the layout."
        ) from error
    return pd.concat(tables, ignore_index=True)


def _as_text(stored: object) -> str:
    return stored.decode() if isinstance(stored, bytes) else str(stored)


def _unpadded(stored: ArrayLike, rows: int) -> list[np.ndarray]:
    padded = np.asarray(stored)
    if padded.ndim != 3 or len(padded) != rows:
        raise ValueError(f"an array for {rows} utterances has the shape {padded.shape}")
    return [steps[steps.any(axis=1)] for steps in padded]
