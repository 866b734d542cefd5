"""What a command was told to find, and where: read and checked before TensorFlow loads."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from keras_zoo_cli.inputs import open_input
from keras_zoo_cli.mvae.documents import LOCATION, example_labels, identity, model_input
from keras_zoo_cli.mvae.options import FinderOptions
from keras_zoo_cli.mvae.pile import PileTable, file_name
from keras_zoo_cli.mvae.question import RecordedQuestion
from keras_zoo_cli.mvae.wording import counted
from keras_zoo_cli.outputs import check_paths
from keras_zoo_core.tables import column_key
from keras_zoo_core.tables.source import STDIN

log = logging.getLogger(__name__)

_LONGEST_NAME_PART = 50


@dataclass(frozen=True)
class Search:
    examples_name: str | None
    examples: pd.DataFrame | None
    counter_examples: pd.DataFrame | None
    descriptions: tuple[str, ...]
    exclusions: tuple[str, ...]
    question: RecordedQuestion
    pile: PileTable
    marks_path: Path
    may_write_marks: bool

    def example(self, row: float) -> str:
        """The text that `explain` calls the nearest example, or "" if there is none."""
        if self.examples is None or pd.isna(row) or row < 0:
            return ""
        return self.examples["text"].iloc[int(row)]


def read_search(options: FinderOptions) -> Search:
    examples, counter_examples = read_examples(options)
    pile = PileTable.read(options, location=examples is not None and LOCATION[0] in examples)
    if LOCATION[0] not in pile.documents:  # Having one at all would tell the examples from it.
        examples, counter_examples = map(_without_location, (examples, counter_examples))
    words = tuple(options.describe), tuple(options.describe_not)
    question = RecordedQuestion.of([] if examples is None else examples["text"], *words)
    name = file_name(options.interest) if options.interest else None
    return Search(name, examples, counter_examples, *words, question, pile, *_marks_path(options))


def read_examples(options: FinderOptions) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    """The examples and the counter-examples."""
    check_paths(options)
    if options.interest is None:
        names = [name for name in options.given if name.startswith("interest_")]
        options.refuse([*names, "label_column"], "needs a file of examples.")
        return None, None
    own = options.for_file("interest")
    table = open_input(options.interest, own)
    location = False if own.no_location else None
    source, rows = model_input(table, own, own.numeric_columns, location=location), table.read()
    labels = example_labels(table, rows, own)
    frame, keep = source.training_rows(rows, {"label": labels})
    frame, is_example = frame.assign(**identity(table, rows)), np.array(labels, object).astype(bool)
    examples, others = frame[keep & is_example], frame[keep & ~is_example]
    if len(others):
        found = counted(len(examples), "example"), counted(len(others), "counter-example")
        log.info("%s: %s and, going by the labels, %s.", table.path, *found)
    return examples if len(examples) else None, others if len(others) else None


def _without_location(table: pd.DataFrame | None) -> pd.DataFrame | None:
    return None if table is None else table.drop(columns=list(LOCATION), errors="ignore")


def _marks_path(options: FinderOptions) -> tuple[Path, bool]:
    """Where the marks are kept, and whether that can be written."""
    will_mark = bool(options.marked) or options.command == "review"
    path = options.marks or _usual_marks_path(options)
    if path is None:
        if will_mark:
            raise ValueError("With standard input, name a file for the marks with --marks.")
        return Path(os.devnull), False
    if options.marks and not (path.exists() or will_mark or options.to_read):
        raise FileNotFoundError(f"There is no file of marks at {path}. Check --marks.")
    if path.resolve() in [file.resolve() for file in options.tables_written if file]:
        raise ValueError(f"The output {path} is the file of marks. Give it another name.")
    places = [path.resolve().parent, *([path] if path.exists() else [])]
    is_writable = all(os.access(place, os.W_OK) for place in places)
    if will_mark and not is_writable:
        raise ValueError(f"Cannot save marks in {path}. Name a writable file with --marks.")
    return path, is_writable


def _usual_marks_path(options: FinderOptions) -> Path | None:
    """Marks answer a question, so they are named after the examples, or else the description."""
    details: list[str | None]
    if options.interest is None:
        source, details = options.pile[0], list(options.describe[:1])
    else:
        source, sheet = options.interest, options.for_file("interest").sheet
        details = [sheet, options.label_column, options.interest_label]
    if source == STDIN:
        return None
    source = Path(os.path.abspath(source))
    parts = [column_key(detail)[:_LONGEST_NAME_PART] for detail in details if detail]
    return source.with_name(".".join([source.stem, *parts, "marks", "jsonl"]))
