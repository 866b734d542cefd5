"""Reading texts with kinds: examples, and sorted tables in which someone has corrected rows.

A sorted table has the model's guess twice, in `kind` and in `guess`. A row is the user's decision
only where the two differ, so a guess never comes back as an example.
"""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from keras_zoo_cli.inputs import open_earlier_output, open_input
from keras_zoo_cli.mvae.documents import model_input
from keras_zoo_cli.mvae.options import FinderOptions
from keras_zoo_cli.mvae.pile import PileTable
from keras_zoo_cli.mvae.wording import counted, excerpt, indented_list
from keras_zoo_core.tables import Table, TableError, column_key, read_texts
from keras_zoo_core.tables.cells import joined_texts
from keras_zoo_core.tables.columns import find_text_columns, matching_columns, require_column

log = logging.getLogger(__name__)

_RESULTS = ("kind", "guess", "probability", "group", "group_words", "problem")


def result_columns(table: Table) -> dict[str, str]:
    """Those that `sort` added, if it wrote this table. It puts "model_" before a name in use."""
    names = {re.sub("^(model_)*", "", column_key(name)): name for name in table.columns}
    is_sorted = {"kind", "guess"} <= names.keys() or {"probability", "group_words"} <= names.keys()
    if is_sorted and (lost := {"kind", "guess"} - names.keys()):
        raise TableError(
            f"{table.path} has lost its column {min(lost)!r}, so your corrections cannot be told "
            "from the model's guesses. Put the column back."
        )
    return {role: names[role] for role in _RESULTS if is_sorted and role in names}


def texts_with_kinds(table: Table, rows: pd.DataFrame, options: FinderOptions) -> pd.DataFrame:
    """The `text` and `kind` of the rows that a person has decided."""
    source, results = model_input(table, options, (), location=False), result_columns(table)
    usual = results.get("kind") or next(iter(matching_columns(table.columns, ["kind"])), None)
    column = require_column(table, "label", options.label_column or usual)
    if column == results.get("kind"):
        if options.command == "evaluate":
            raise TableError(
                f"{table.path}: column {column!r} holds the model's guesses. Name the right kinds "
                "with --label-column."
            )
        kinds = _corrected_kinds(table, rows)
        is_own = kinds != ""
        log.info("%s: you have corrected %s.", table.path, counted(is_own.sum(), "row"))
        return source.of_all(rows)[0].assign(kind=kinds)[is_own]
    kinds = _cells(table, rows[column])
    frame, keep = source.training_rows(rows, {"kind": kinds.where(kinds != "").tolist()})
    return frame.assign(kind=kinds)[keep]


def _corrected_kinds(table: Table, rows: pd.DataFrame) -> pd.Series:
    """Empty where the kind is still the model's guess."""
    results = result_columns(table)
    kinds, guesses = (_cells(table, rows[results[role]]) for role in ("kind", "guess"))
    return kinds.mask(_plain(kinds) == _plain(guesses), "")


def _cells(table: Table, column: pd.Series) -> pd.Series:
    return _unescaped(pd.Series(read_texts(table, column), column.index, object))


def _unescaped(texts: pd.Series) -> pd.Series:
    """Without the apostrophe that keeps a cell of our CSV files from being run as a formula."""
    return texts.str.replace(r"^'(?=\s*[-=+@])", "", regex=True)


def read_examples_and_pile(options: FinderOptions) -> tuple[pd.DataFrame, PileTable]:
    """Corrections count as examples, and overrule the examples' own kinds."""
    examples = pd.DataFrame(columns=["text", "kind"], dtype=object)
    if options.interest:
        own = options.for_file("interest")
        table = open_input(options.interest, own, ["kind"])
        examples = texts_with_kinds(table, table.read(), own)
    else:
        names = [name for name in options.given if name.startswith("interest_")]
        options.refuse([*names, "label_column"], "needs a file of examples.")
    pile, corrected = PileTable.read(options, location=False), []
    own = replace(options.for_file("pile"), label_column=None)
    if results := result_columns(pile.table):
        corrected.append(texts_with_kinds(pile.table, pile.rows, own).assign(place=pile.name))
        pile = replace(pile, rows=pile.rows.drop(columns=list(results.values())))
    for path in options.marked:  # We wrote it, so the pile's format is not its own.
        table = open_input(path, FinderOptions(command="sort", text_column=pile.text_columns))
        if not result_columns(table):
            raise TableError(f"{path} was not written by `sort`. Give it as the examples.")
        corrected.append(texts_with_kinds(table, table.read(), own).assign(place=str(path)))
    if corrected:
        examples = _overruled(examples, _agreed(pd.concat(corrected, ignore_index=True)))
    texts = examples["text"]
    is_escaped = ~texts.isin(pile.documents["text"])
    return examples.assign(text=texts.mask(is_escaped, _unescaped(texts))), pile


def _agreed(rows: pd.DataFrame) -> pd.DataFrame:
    """Each correction once. A row's `place` names the table that it came from."""
    rows = rows[~_decisions(rows).duplicated()]
    texts = _plain(rows["text"])
    conflicts = [
        " and ".join(own["kind"] + " in " + own["place"]) + f": “{excerpt(text, 60)}”"
        for text, own in rows[texts.duplicated(keep=False) & (texts != "")].groupby(texts)
    ]
    if conflicts:
        shown = indented_list(conflicts)
        raise TableError(
            f"The corrections disagree on {counted(len(conflicts), 'text')}:{shown}\nMake them "
            "agree, or give only the latest table, which holds the earlier corrections too."
        )
    return rows.drop(columns="place")


def _overruled(examples: pd.DataFrame, corrections: pd.DataFrame) -> pd.DataFrame:
    is_replaced = _plain(examples["text"]).isin(_plain(corrections["text"]))
    if changed := (is_replaced & ~_decisions(examples).isin(_decisions(corrections))).sum():
        log.warning("Your corrections change the kind of %s.", counted(changed, "example"))
    return pd.concat([examples[~is_replaced], corrections])


def refuse_to_overwrite(
    path: Path | None, text_columns: Sequence[str] = (), examples: pd.DataFrame | None = None
) -> None:
    """Corrections are kept nowhere but in their table, so it must hold none beyond `examples`."""
    if not (table := open_earlier_output(path, ("kind", "guess"))):
        return
    try:
        chunks = table.chunks() if result_columns(table) else ()
        lost = sum(_count_lost(table, rows, text_columns, examples) for rows in chunks)
    except ValueError as error:
        raise TableError(
            f"Writing {path} could destroy the corrections in it. Name a new file. ({error})"
        ) from error
    if lost:
        raise TableError(
            f"{path} has {counted(lost, 'row')} whose kind you gave and this run would lose. "
            f"Give the output a new name. `sort` takes the corrections in with --marked {path}."
        )


def _count_lost(
    table: Table, rows: pd.DataFrame, text_columns: Sequence[str], examples: pd.DataFrame | None
) -> int:
    kinds = _corrected_kinds(table, rows)
    rows, kinds = rows[kinds != ""], kinds[kinds != ""]
    if examples is None or rows.empty:
        return len(rows)
    texts = joined_texts(table, rows[find_text_columns(table, text_columns)])
    own = pd.DataFrame({"text": texts, "kind": kinds})
    return int((~_decisions(own).isin(_decisions(examples))).sum())


def _decisions(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([_plain(rows["text"]), _plain(rows["kind"])])


def _plain(texts: pd.Series) -> pd.Series:
    return _unescaped(texts).str.casefold().str.split().str.join(" ")
