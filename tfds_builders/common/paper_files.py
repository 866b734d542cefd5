"""The pickled DataFrames that the MVAE paper's authors publish."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tfds_builders.common import archives
from tfds_builders.common.builder import TableConfig
from tfds_builders.common.errors import SourceError
from tfds_builders.common.pickles import load_frame
from tfds_builders.common.sources import Source
from tfds_builders.common.tables import (
    numbers,
    recode,
    require_columns,
    side_by_side,
    valid_text,
    vector_columns,
)

# Their notebooks, their READMEs and their three studies each spell the names differently.
_SPELLINGS = {
    "folds": "fold",
    "title": "text",
    "distilbert multilingua": "dbertml",
    "distilbert multilingual": "dbertml",
    "multilingual distilbert": "dbertml",
}
FAKE_NEWS_VECTORS = {
    "liwc": "features",
    "scaled_liwc": "features_normalized",
    "embedding": "dbertml",
    "bert": "bert",
    "distilbert": "distilbert",
    "roberta": "roberta",
}


def read_paper_frame(contents: bytes, where: object, columns: list[str]) -> pd.DataFrame:
    """Return the frame with lower-case column names in one spelling, and `text` as strings."""
    frame = load_frame(contents, where)
    names = [
        str(name).lower().removeprefix("news ").removeprefix("embeddings from ") for name in frame
    ]
    frame.columns = [_SPELLINGS.get(name, name) for name in names]
    require_columns(frame, ["text", *columns], where)
    return frame.assign(text=[valid_text(text) for text in frame["text"]])


def stored_vectors(frame: pd.DataFrame, vectors: Mapping[str, str], where: object) -> pd.DataFrame:
    """Spread out the columns whose cells are vectors; those that the frame lacks are left out."""
    parts = [pd.DataFrame(index=range(len(frame)))]
    for vector, column in vectors.items():
        if column in frame and len(frame):
            size = 4 * len(frame) * np.size(frame[column].iloc[0])
            archives.require_within(size, archives.MAX_FILE_BYTES, f"bytes of {column} in {where}")
            try:
                matrix = np.array(frame[column].tolist(), np.float32).reshape(len(frame), -1)
            except (TypeError, ValueError) as error:
                raise SourceError(
                    f"Each cell of {column} in {where} must hold the same number of numbers, "
                    f"but: {error}"
                ) from error
            parts.append(vector_columns(vector, matrix))
    return side_by_side(*parts)


def stored_folds(frame: pd.DataFrame, where: object) -> np.ndarray:
    """Return the authors' fold numbers, with -1 for a row that has none."""
    return np.nan_to_num(numbers(frame["fold"], f"fold in {where}"), nan=-1).astype(int)


def fake_news_config(file_name: str) -> TableConfig:
    """The "paper" config of a dataset in the authors' fake news archive."""
    url = "https://zenodo.org/record/5236636/files/News.zip"
    return TableConfig(
        name="paper",
        description="The MVAE authors' rows, with their folds, LIWC counts and embeddings.",
        sources={"archive": Source("News.zip", url, also=(file_name,))},
        read=partial(_read_fake_news, file_name=file_name),
        fields={"text": str, "label": int, "fold": int},
        vectors=dict.fromkeys(FAKE_NEWS_VECTORS),
    )


def _read_fake_news(archive: Path, file_name: str) -> pd.DataFrame:
    where = f"{file_name} in {archive}"
    frame = read_paper_frame(archives.read_member(archive, file_name), where, ["class", "fold"])
    classes = pd.Series(numbers(frame["class"], f"class in {where}"), name="class")
    table = frame[["text"]].assign(
        label=recode(classes, {1: 1, -1: 0}, where), fold=stored_folds(frame, where)
    )
    return side_by_side(table, stored_vectors(frame, FAKE_NEWS_VECTORS, where))
