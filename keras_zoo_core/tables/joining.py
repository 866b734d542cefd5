"""Several tables as one, with their columns lined up."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from keras_zoo_core.tables.columns import (
    OTHER_NAMES,
    column_key,
    distinct_names,
    matching_columns,
    missing_column,
)
from keras_zoo_core.tables.records import standard_names
from keras_zoo_core.tables.table import Table


def joined_tables(path: Path, parts: Sequence[Table], expected: Sequence[str]) -> Table:
    """`expected` names the columns that the user asked for, which keep their names."""
    names = [list(standard_names(part.columns).values()) for part in parts]
    text = "abstract" if any("abstract" in own for own in names) else "text"
    spellings: dict[str, str] = {}
    for part, own in zip(parts, names, strict=True):
        renamed = {"source": "original_source"}
        for role, name in (("text", text), ("latitude", "latitude"), ("longitude", "longitude")):
            found = matching_columns(own, [role]) or matching_columns(own, OTHER_NAMES[role])
            if len(found) == 1 and name not in own and not matching_columns(found, expected):
                renamed[column_key(found[0])] = name
        if text == "abstract":
            renamed.setdefault("text", "original_text")  # or it would be taken for every row's
        own[:] = [renamed.get(column_key(name), name) for name in own]
        if not matching_columns(own, [text, "title", *expected]):
            raise missing_column(part, "text", "Name the right one with --text-column.")
        own[:] = distinct_names([spellings.setdefault(column_key(name), name) for name in own])
    columns = list(dict.fromkeys(name for own in [["source"], *names] for name in own))

    def chunks() -> Iterator[pd.DataFrame]:
        for part, own, source in zip(parts, names, _short_names(parts), strict=True):
            is_empty = True
            for chunk in part.chunks():
                is_empty = False
                index = [f"{source}, {part.unit} {position}" for position in chunk.index]
                lined_up = chunk.set_axis(own, axis=1).set_axis(index).assign(source=source)
                yield lined_up.reindex(columns=columns).astype(object)
            if is_empty:
                raise part.no_rows()

    return Table(
        path,
        columns,
        chunks,
        unit="file",
        delimiter=";" if any(part.delimiter == ";" for part in parts) else None,
        has_sources=True,
        unused_options=tuple(set.intersection(*(set(part.unused_options) for part in parts))),
    )


def _short_names(parts: Sequence[Table]) -> list[str]:
    """Each file's name, with as many of its folders as tell it from the others."""
    paths = [Path(os.path.abspath(part.path)).parts for part in parts]

    def shortest(path: tuple[str, ...]) -> tuple[str, ...]:
        ends = (path[-length:] for length in range(1, len(path)))
        return next((e for e in ends if sum(p[-len(e) :] == e for p in paths) == 1), path)

    return ["/".join(shortest(path)) for path in paths]
