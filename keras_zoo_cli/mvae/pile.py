"""The pile as its files have it. A row is a position in it, here and in a `Review`."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from keras_zoo_cli.inputs import open_input
from keras_zoo_cli.mvae.documents import identity, model_input
from keras_zoo_cli.mvae.marks import Mark, record_key
from keras_zoo_cli.mvae.options import FinderOptions
from keras_zoo_core.tables import Table
from keras_zoo_core.tables.columns import record_names
from keras_zoo_core.tables.source import STDIN

log = logging.getLogger(__name__)


def file_name(path: Path) -> str:
    return "standard input" if path == STDIN else Path(os.path.abspath(path)).name


@dataclass(frozen=True)
class PileTable:
    name: str
    table: Table
    rows: pd.DataFrame  # as the files have them
    problems: np.ndarray  # why each row cannot be scored, or ""
    documents: pd.DataFrame  # what the model reads; blank where there is a problem
    text_columns: Sequence[str]

    @classmethod
    def read(cls, options: FinderOptions, *, location: bool) -> Self:
        own = replace(options.for_file("pile"), label_column=None)  # That is the examples'.
        table, name = open_input(options.pile, own), ", ".join(map(file_name, options.pile))
        source, rows = model_input(table, own, own.numeric_columns, location=location), table.read()
        frame, problems = source.of_all(rows)
        if (problems != "").all():
            raise ValueError(f"{name} has no usable row: {problems[0]}. Check its columns.")
        usable = frame.drop(columns=list(source.blank)).assign(**identity(table, rows))[
            problems == ""
        ]
        blank = dict.fromkeys(usable.select_dtypes(exclude="number"), "")
        documents = usable.reindex(rows.index).fillna(blank)
        return cls(name, table, rows, problems, documents, source.text)

    @cached_property
    def identities(self) -> list[tuple[str, str, str]]:
        """Each row's text, DOI and PubMed id."""
        columns = self.documents.reindex(columns=["text", "doi", "pmid"], fill_value="")
        return list(columns.itertuples(index=False, name=None))

    @cached_property
    def keys(self) -> list[str]:
        return [record_key(*one) for one in self.identities]

    @cached_property
    def row_of(self) -> dict[str, int]:
        """The first row with each key. A mark without identifiers finds the first with its text."""
        rows = np.flatnonzero(self.problems == "")[::-1].tolist()
        by_text = {record_key(self.identities[row][0]): row for row in rows}
        return by_text | {self.keys[row]: row for row in rows}

    @cached_property
    def shared_texts(self) -> set[str]:
        """The keys of texts that several records have."""
        pairs = zip(self.identities, self.records.tolist(), strict=True)
        counts = Counter(key for key, _ in {(record_key(one[0]), record) for one, record in pairs})
        return {key for key, count in counts.items() if count > 1}

    @cached_property
    def records(self) -> np.ndarray:
        """For each row, the row that stands for its record."""
        return _records(self.documents)

    def find(self, marks: Sequence[Mark]) -> list[int | None]:
        """For marks whose keys no row has, a row of the same record, as in a newer export."""
        columns = ["text", "doi", "pmid"]
        marked = pd.DataFrame([(m.text, m.doi, m.pmid) for m in marks], columns=columns)
        both = pd.concat([self.documents.filter([*columns, "title"]), marked]).fillna("")
        records = _records(both).tolist()
        rows = {record: row for row, record in enumerate(records[: len(self.rows)])}
        return [rows.get(record) for record in records[len(self.rows) :]]

    @cached_property
    def fields(self) -> dict[str, str]:
        """The column of `rows` for each of the title, authors, year and so on that they have."""
        return {field: column for column, field in record_names(self.table.columns).items()}

    @property
    def sources(self) -> np.ndarray:
        """The file that each row came from."""
        if self.table.has_sources:
            return self.rows["source"].to_numpy()
        return np.full(len(self.rows), self.name, object)

    def warn_of_problems(self) -> None:
        if len(rows := np.flatnonzero(self.problems != "")):
            first = self.place(rows[0]), self.problems[rows[0]]
            log.warning("Skipping %s row(s). The first is %s: %s.", len(rows), *first)

    def place(self, row: int) -> str:
        position = self.rows.index[row]
        return position if self.table.has_sources else f"{self.name}, {self.table.unit} {position}"


def _records(documents: pd.DataFrame) -> np.ndarray:
    from keras_mvae.documents.duplicates import duplicate_of

    others = duplicate_of(documents)
    return np.where(others < 0, np.arange(len(others)), others)
