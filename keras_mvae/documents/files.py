"""Users' files as the tables that a review takes, read as the commands read them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from keras_mvae.documents.reading import Texts
from keras_zoo_core.tables import (
    find_text_columns,
    joined_texts,
    read_sources,
    record_fields,
    screening_labels,
)

FilePath = str | os.PathLike[str]
TextsOrFiles: TypeAlias = Texts | FilePath | Sequence[os.PathLike[str]]


def _is_meant_as_path(text: str) -> bool:
    """A plain word is a text, even where a folder has that name."""
    return bool(Path(text).suffix or os.path.dirname(text)) and os.path.exists(text)


def _paths(data: TextsOrFiles | None) -> list[Path]:
    """The files that `data` names, if any. Strings in a list are texts, and never opened."""
    if isinstance(data, str | os.PathLike):
        return [Path(data)]
    if not isinstance(data, list | tuple):
        return []
    if all(isinstance(item, os.PathLike) for item in data):
        return list(map(Path, data))
    if all(isinstance(item, str) and _is_meant_as_path(item) for item in data):
        raise ValueError(
            f"A list of strings is a list of texts, but {data[0]!r} names a file or folder. To "
            "read those, pass each as a `pathlib.Path`."
        )
    return []


def _read(paths: list[Path]) -> tuple[pd.DataFrame, list[bool | None] | None]:
    table = read_sources(paths)
    rows = table.read()
    texts = joined_texts(table, rows[find_text_columns(table)])
    records = rows.assign(**record_fields(table, rows), text=texts)
    return records.reset_index(drop=True), screening_labels(table, rows)


def read_pile(pile: TextsOrFiles) -> Texts:
    paths = _paths(pile)
    return _read(paths)[0] if paths else pile


def read_examples(
    interest: TextsOrFiles | None, counter_examples: TextsOrFiles | None
) -> tuple[Texts | None, Texts | None]:
    """The excluded records of a screened file join the counter-examples."""
    wrong = None if counter_examples is None else read_pile(counter_examples)
    if not (paths := _paths(interest)):
        return interest, wrong
    records, labels = _read(paths)
    if labels is None:
        return records, wrong
    if wrong is not None and not isinstance(wrong, pd.DataFrame):
        wrong = pd.DataFrame({"text": list(wrong)})
    known = np.array(labels, float)
    return records[known == 1], pd.concat([wrong, records[known == 0]])
