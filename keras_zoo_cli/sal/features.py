"""Which columns of a table a sentiment model learns from, or is given."""

import logging
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from keras_zoo_cli.inputs import ModelInput, text_columns
from keras_zoo_cli.sal.models import Model
from keras_zoo_cli.sal.options import SentimentOptions
from keras_zoo_core.modality_names import USUAL_MODALITIES, modality_columns
from keras_zoo_core.tables import NumberReader, Table, TableError, column_key
from keras_zoo_core.tables.cells import is_blank, plain_values
from keras_zoo_core.tables.columns import listed, missing_column, named_columns

log = logging.getLogger(__name__)

Groups = dict[str, dict[str, str]]  # for each modality, the model's and the table's column names


def columns_of(table: Table, *modalities: str) -> list[str]:
    prefixes = tuple(f"{column_key(modality)}_" for modality in modalities)
    return [column for column in table.columns if column_key(column).startswith(prefixes)]


def described(columns: Mapping[str, Collection[str]]) -> str:
    parts = ("the text" if m == "text" else f"{len(own):,} {m}_*" for m, own in columns.items())
    return ", ".join(parts)


def input_for_model(table: Table, model: Model, options: SentimentOptions) -> ModelInput:
    """The columns that `model` needs, and those that it falls back on if the table has them."""
    required, optional = model.required_columns_, model.optional_columns_
    text: list[str] = []
    if "text" in required or "text" in optional:
        text = text_columns(table, options, required="text" in required)
    else:
        options.refuse(["text_column"], "is of no use: this model does not read text.")
    numeric: Groups = {}
    for modality, wanted in (required | optional).items():
        if modality == "text":
            continue
        try:
            numeric[modality] = named_columns(table, wanted)
        except TableError as error:
            if modality in required:
                raise TableError(
                    f"The model uses {len(wanted)} {modality} column(s), and the table has "
                    f"{len(columns_of(table, modality))}. {error}"
                ) from None
    return ModelInput(table, text, numeric, decimal=options.decimal, needs_text=False)


def input_for_training(
    table: Table, rows: pd.DataFrame, reserved: Sequence[str], options: SentimentOptions
) -> ModelInput:
    """The modalities named with --modalities, or all that are found outside `reserved`."""
    named = options.modalities
    text: list[str] = []
    if named is None or "text" in named:
        text = text_columns(table, options, required=named is not None)
    if not text:
        why = "is for texts, and the model is to learn from none."
        options.refuse(["text_column", "no_pretrained"], why)
    free = [column for column in table.columns if column not in (*reserved, *text)]
    numeric: Groups = {}
    for modality, group in _groups(table, free, named).items():
        group = {name: column for name, column in group.items() if _has_values(rows[column])}
        if named is None and modality not in USUAL_MODALITIES:
            group = _if_numbers(table, rows, modality, group, options.decimal)
        if group:
            numeric[modality] = group
    if not text and not numeric:
        raise missing_column(
            table,
            "text",
            "Name it with --text-column, or say how the features' names begin with --modalities.",
        )
    source = ModelInput(table, text, numeric, decimal=options.decimal, needs_text=False)
    used = set(source.sources.values())
    log.info("%s: reading %s.", table.path, described(({"text": text} if text else {}) | numeric))
    if unused := [c for c in free if c not in used and _has_values(rows[c])]:
        log.info("Not learning from %s; --modalities adds features.", listed(unused))
    return source


def _groups(table: Table, columns: Sequence[str], named: Sequence[str] | None) -> Groups:
    by_key: dict[str, list[str]] = {}
    # Sorted, so that the order of the columns does not change the model.
    for column in sorted(columns, key=column_key):
        by_key.setdefault(column_key(column), []).append(column)
    groups: Groups = {}
    for modality, keys in modality_columns(by_key, named).items():
        group = groups[modality] = {}
        for column in (column for key in keys for column in by_key[key]):
            name = column.strip() if column.startswith(f"{modality}_") else column_key(column)
            if name in group:
                raise TableError(f"{table.path} has two columns named like {name!r}. Rename one.")
            group[name] = column
    return groups


def _if_numbers(
    table: Table, rows: pd.DataFrame, modality: str, group: dict[str, str], decimal: str | None
) -> dict[str, str]:
    """The columns that hold numbers. Nobody named them, so a fault leaves them out."""
    try:
        reader = NumberReader(table, list(group.values()), decimal)
        reader.observe(rows)
        numbers = reader.parse(rows)[0]
        group = {name: own for name, own in group.items() if numbers[own].notna().any()}
        source = ModelInput(table, None, {modality: group}, decimal=decimal, needs_text=False)
        problems = pd.Series(source.of_all(rows)[1], rows.index)
        if len(faults := problems[~problems.isin(["", source.empty_row])]):
            raise TableError(f"{table.path}, {table.unit} {faults.index[0]}: {faults.iloc[0]}.")
    except TableError as error:
        log.warning("Leaving out the columns %s_*. %s", modality, error)
        return {}
    return group if len(group) > 1 else {}


def _has_values(column: pd.Series) -> bool:
    parts = column.iloc[:1], column  # The first cell nearly always settles it.
    return any(c != [] and not is_blank(c) for part in parts for c in plain_values(part))
