"""The per-utterance files of Poria et al. (2017)."""

from pathlib import Path

import numpy as np
import pandas as pd

from tfds_builders.common.archives import read_file
from tfds_builders.common.errors import SourceError
from tfds_builders.common.tables import (
    csv_rows,
    numbers,
    read_csv,
    side_by_side,
    vector_columns,
    whole_numbers,
)
from tfds_builders.common.utterances import join_utterances, read_mmsa_labels, split_ids

COVAREP_NAMES = [
    *("F0", "VUV", "NAQ", "QOQ", "H1H2", "PSP", "MDQ", "peakSlope", "Rd", "Rd_conf", "creak"),
    *(f"MCEP_{i}" for i in range(25)),
    *(f"HMPDM_{i}" for i in range(25)),
    *(f"HMPDD_{i}" for i in range(13)),
]


def read_covarep(labels: Path, **files: Path) -> pd.DataFrame:
    """COVAREP means on the standard split."""
    features = _read_features(files).drop(columns="split")
    return join_utterances(read_mmsa_labels(labels), features, files["transcripts"])


def read_poria(labels: Path, **files: Path) -> pd.DataFrame:
    """All three modalities, on the split that the learned features were trained on."""
    table = read_mmsa_labels(labels).drop(columns="split")
    return join_utterances(table, _read_features(files), files["transcripts"])


def _read_features(files: dict[str, Path]) -> pd.DataFrame:
    transcripts = read_csv(files["transcripts"], header=["id", "text", "speaker", "binary"])
    parts = []
    for split in ("train", "test"):
        # The first column of the text features is the only key to the audio and video rows.
        key_file = files[f"text_{split}"]
        keys = _matrix(key_file)
        rows = whole_numbers(keys[:, 0], key_file)
        if not np.isin(rows, transcripts.index).all():
            raise SourceError(f"{key_file} names rows that {files['transcripts']} does not have.")
        keyed = transcripts.iloc[rows]
        columns = [
            split_ids(keyed["id"], files["transcripts"]).assign(split=split),
            vector_columns("verbal", keys[:, 1:]),
        ]
        for vector, kind in (("acoustic", "audio"), ("visual", "video")):
            if path := files.get(f"{kind}_{split}"):
                values = _without_label(path, numbers(keyed["binary"], files["transcripts"]))
                names = COVAREP_NAMES[: values.shape[1]] if kind == "audio" else ()
                columns.append(vector_columns(vector, values, names))
        parts.append(side_by_side(*columns))
    return pd.concat(parts, ignore_index=True)


def _matrix(path: Path) -> np.ndarray:
    return numbers(pd.DataFrame(csv_rows(read_file(path), path) or [[""]]), path)


def _without_label(path: Path, labels: np.ndarray) -> np.ndarray:
    values = _matrix(path)
    if not np.array_equal(values[:, -1], labels):
        raise SourceError(
            f"The last column of {path} must repeat the labels of its {len(labels)} utterances, "
            f"but its {len(values)} rows do not. Use the original file, in its original order."
        )
    return values[:, :-1]
