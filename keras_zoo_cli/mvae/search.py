"""What a command was told to find, and where: read and checked before TensorFlow loads."""

import logging
import os
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_zoo_cli.arguments import for_file, refuse_options
from keras_zoo_cli.inputs import open_input
from keras_zoo_cli.mvae.documents import LOCATION, Pile, example_labels, model_input
from keras_zoo_cli.mvae.review import sheet
from keras_zoo_cli.mvae.review.marks import LABELS, NO, YES, Mark, MarksFile
from keras_zoo_cli.mvae.wording import counted, excerpt
from keras_zoo_cli.outputs import check_paths
from keras_zoo_cli.running import untyped
from keras_zoo_core.tables import column_key
from keras_zoo_core.tables.source import STDIN

log = logging.getLogger(__name__)

_LONGEST_NAME_PART = 50


@dataclass(frozen=True)
class Search:
    examples_name: str | None
    examples: pd.DataFrame | None
    counter_examples: pd.DataFrame | None
    description: str | None
    pile: Pile | None
    marks: MarksFile | None

    @property
    def question(self) -> str:
        if self.description:
            return f"Does this text match “{excerpt(self.description, 120)}”?"
        return f"Is this text like those in {self.examples_name}?"

    @property
    def marks_in_pile(self) -> list[Mark]:
        if self.marks is None or self.pile is None:
            return []
        return [mark for key, mark in self.marks.current.items() if key in self.pile.row_of]

    def restore(self, review: Any, marks: list[Mark]) -> None:
        """Tell a review of stored marks, whose texts are in the pile."""
        assert self.pile is not None
        if marks:
            rows = [self.pile.row_of[mark.key] for mark in marks]
            review.restore(rows, [LABELS[m.mark] for m in marks], [m.ticket for m in marks])

    def example(self, row: Any) -> str:
        """The text that `explain` calls the nearest example, or "" if there is none."""
        if self.examples is None or pd.isna(row) or row < 0:
            return ""
        return self.examples["text"].iloc[int(row)]


def read_search(arguments: Namespace) -> Search:
    if "inputs" not in arguments:
        arguments = untyped(arguments)
    check_paths(arguments)
    _settle_files(arguments)
    examples, counter_examples = _read_examples(arguments)
    pile = marks = None
    if arguments.pile is not None:
        pile, has_location = _read_pile(arguments, examples)
        if not has_location:  # Having a location at all would tell the examples from the pile.
            examples, counter_examples = map(_without_location, (examples, counter_examples))
        marks = _open_marks(arguments, pile)
    if marks is not None and pile is not None and marks.current:
        absent = [mark for key, mark in marks.current.items() if key not in pile.row_of]
        log.info("Using the %s in %s.", counted(len(marks.current), "mark"), marks.path)
        if absent:
            log.warning(
                "%s of them are of texts that are not in %s. They are kept, and serve as examples "
                "and counter-examples.",
                *(f"{len(absent):,}", arguments.pile),
            )
        examples = _with_texts(examples, [mark.text for mark in absent if mark.mark == YES])
        counter_examples = _with_texts(counter_examples, [m.text for m in absent if m.mark == NO])
    name = arguments.interest and _name(arguments.interest)
    return Search(name, examples, counter_examples, arguments.describe, pile, marks)


def _settle_files(arguments: Namespace) -> None:
    """Work out which file is which, and refuse the options of a file that is not there."""
    if arguments.describe is not None and not arguments.describe.strip():
        raise ValueError("--describe is empty. Say in a few words what the texts are about.")
    if arguments.command != "fit" and arguments.pile is None:
        arguments.interest, arguments.pile = None, arguments.interest
    if arguments.interest is None:
        if arguments.describe is None:
            raise ValueError("Give a file of examples and a pile, or --describe and a pile.")
        names = [name for name in vars(arguments) if name.startswith("interest_")]
        refuse_options(arguments, [*names, "label_column"], "needs a file of examples.")
    if arguments.pile is None:
        names = [name for name in vars(arguments) if name.startswith("pile_")]
        refuse_options(arguments, [*names, "describe", "marks"], "needs --pile.")


def _read_examples(arguments: Namespace) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    if arguments.interest is None:
        return None, None
    own = for_file(arguments, "interest")
    table = open_input(arguments.interest, own)
    location = False if own.no_location else None
    source, rows = model_input(table, own, own.numeric_columns, location=location), table.read()
    labels = example_labels(table, rows, own)
    frame, keep = source.training_rows(rows, {"label": labels})
    is_example = np.array(labels, object).astype(bool)
    examples, others = frame[keep & is_example], frame[keep & ~is_example]
    if len(others):
        found = counted(len(examples), "example"), counted(len(others), "counter-example")
        log.info("%s: %s and, going by the labels, %s.", table.path, *found)
    return examples if len(examples) else None, others if len(others) else None


def _read_pile(arguments: Namespace, examples: pd.DataFrame | None) -> tuple[Pile, bool]:
    own = for_file(arguments, "pile")
    own.label_column = None  # It names a column of the examples.
    table = open_input(arguments.pile, own)
    location = examples is not None and LOCATION[0] in examples
    source, rows = model_input(table, own, own.numeric_columns, location=location), table.read()
    frame, problems = source.of_all(rows)
    if (problems != "").all():
        raise ValueError(f"{arguments.pile} has no usable row: {problems[0]}. Check its columns.")
    documents = _without_location(frame) if source.blank else frame
    name = _name(arguments.pile)
    pile = Pile(name, table.unit, rows, problems, documents[problems == ""], source.text)
    return pile, location and not source.blank


def _name(path: Path) -> str:
    return "standard input" if path == STDIN else Path(os.path.abspath(path)).name


def _without_location(table: Any) -> Any:
    return None if table is None else table.drop(columns=list(LOCATION), errors="ignore")


def _with_texts(table: pd.DataFrame | None, texts: list[str]) -> pd.DataFrame | None:
    return pd.concat([table, pd.DataFrame({"text": texts})]) if texts else table


def _open_marks(arguments: Namespace, pile: Pile) -> MarksFile | None:
    marked, to_read = getattr(arguments, "marked", []), getattr(arguments, "to_read", None)
    will_write = bool(marked) or arguments.command == "review"
    path = arguments.marks or _usual_marks_path(arguments)
    if path is None:
        if will_write:
            raise ValueError("With standard input, name a file for the marks with --marks.")
        return None
    if arguments.marks and not (path.exists() or will_write or to_read):
        raise FileNotFoundError(f"There is no file of marks at {path}. Check --marks.")
    outputs = [file for file in (to_read, getattr(arguments, "output", None)) if file]
    if path.resolve() in [file.resolve() for file in outputs]:
        raise ValueError(f"The output {path} is the file of marks. Give it another name.")
    places = [path.resolve().parent, *([path] if path.exists() else [])]
    if will_write and not all(os.access(place, os.W_OK) for place in places):
        raise ValueError(f"Cannot save marks in {path}. Name a writable file with --marks.")
    marks = MarksFile(path)
    if marked:
        sheet.take_in(marked, pile, marks)
    for output in filter(Path.is_file, outputs):
        sheet.refuse_to_overwrite(output, pile, marks)
    return marks


def _usual_marks_path(arguments: Namespace) -> Path | None:
    """Marks answer a question, so they are named after the examples, or else the description."""
    if arguments.interest is None:
        source, details = arguments.pile, [arguments.describe]
    else:
        source = arguments.interest
        sheet_name = for_file(arguments, "interest").sheet
        details = [sheet_name, arguments.label_column, arguments.interest_label]
    if source == STDIN:
        return None
    source = Path(os.path.abspath(source))
    parts = [column_key(detail)[:_LONGEST_NAME_PART] for detail in details if detail]
    return source.with_name(".".join([source.stem, *parts, "marks", "jsonl"]))
