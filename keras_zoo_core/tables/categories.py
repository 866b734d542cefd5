"""Labels and speakers, with the different spellings of one value brought together."""

import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

import pandas as pd

from keras_zoo_core.tables.cells import MISSING_WORDS, cell_text, encodable, plain_values
from keras_zoo_core.tables.numbers import NumberReader
from keras_zoo_core.tables.table import Cell, Table, TableError

log = logging.getLogger(__name__)

Label = str | int | float

POSITIVE, NEUTRAL, NEGATIVE = "positive", "neutral", "negative"
_POLARITY = {
    **dict.fromkeys([POSITIVE, "pos", "positivo", "yes", "y", "true", "+"], POSITIVE),
    **dict.fromkeys([NEUTRAL, "neu", "neut", "neutro"], NEUTRAL),
    **dict.fromkeys([NEGATIVE, "neg", "negativo", "no", "n", "false", "-"], NEGATIVE),
}
MARKS: dict[str, bool | None] = {
    **{word: pole == POSITIVE for word, pole in _POLARITY.items() if pole != NEUTRAL},
    **dict.fromkeys(["1", "+1", "1.0", "x", "include", "included", "relevant"], True),
    **dict.fromkeys(["0", "-1", "0.0", "-1.0", "exclude", "excluded", "irrelevant"], False),
    **dict.fromkeys([*MISSING_WORDS, "?"], None),
}


def read_speakers(table: Table, column: pd.Series) -> list[str | None]:
    """Each row's speaker in its commonest spelling, or None."""
    written = [_spelling(cell) for cell in plain_values(column)]
    usual = _usual_spellings(written)
    variants = sorted({name for name in written if name and name != usual[_key(name)]})
    if variants:
        example = variants[0], usual[_key(variants[0])]
        log.warning("%s: taking speaker %r as %r, and any others alike.", table.path, *example)
    # "NA" can be someone's initials, so only a blank is missing here.
    return [usual[_key(name)] if name else None for name in written]


def read_labels(
    table: Table,
    column: pd.Series,
    *,
    decimal: str | None = None,
    classes: Sequence[Label] = (),
    as_numbers: bool = False,
) -> list[Label | None]:
    """Each row's label, or None.

    Polarities (pos/neg, yes/no, 1/-1, 1/0, 1/0/-1) become "positive", "neutral" and "negative".
    Other whole numbers stay int, fractions make every label a float, and other words take their
    commonest spelling. With a model's `classes`, labels come back as those values.
    """
    reader = NumberReader(table, [column.name], decimal)
    reader.observe(column.to_frame())
    numbers = reader.parse(column.to_frame())[0][column.name]
    if numbers.dtype == object:
        raise TableError(f"{table.path}, column {column.name!r} holds lists. Give one label a row.")
    labels = [
        _spelling(cell) if math.isnan(number) else number
        for cell, number in zip(plain_values(column), numbers, strict=True)
    ]
    missing = _missing_words(labels)
    labels = [None if _key(label) in missing else label for label in labels]
    known = [_as_label(value) for value in classes]
    meanings = _meanings([*known, *(label for label in labels if label is not None)], as_numbers)
    if classes:
        own = {meanings.get(label): value for label, value in zip(known, classes, strict=True)}
        meanings = {label: own[m] for label, m in meanings.items() if m in own}
    for position, label in zip(column.index, labels, strict=True):
        if as_numbers and isinstance(label, str):
            raise TableError(
                f"{table.where(position, column.name)}: the label {label!r} is a word, but an "
                "intensity is a number. Replace the words with numbers, such as -2 to 2, or "
                "train without --intensity to take them as classes."
            )
        if label is not None and label not in meanings:
            others = ", ".join(
                sorted({str(meaning) for meaning in classes or meanings.values()})[:8]
            )
            raise TableError(
                f"{table.where(position, column.name)}: the label {_spelling(label)!r} does not "
                f"fit the {'trained' if classes else 'other'} labels ({others}). Correct it, or "
                "name another column with --label-column."
            )
    return [None if label is None else meanings[label] for label in labels]


def label_is(column: pd.Series, wanted: str) -> list[bool | None]:
    """Whether each row's label is some spelling of `wanted`, or None where it has none."""

    def meaning(cell: Cell) -> Label:
        key = _key(_spelling(cell))
        return _POLARITY.get(key) or _as_label(key)

    cells, target = plain_values(column), meaning(wanted)
    missing = _missing_words([wanted, *map(_spelling, cells)])
    return [None if _key(_spelling(c)) in missing else meaning(c) == target for c in cells]


def read_marks(
    table: Table, column: pd.Series, meanings: Mapping[str, bool | None] = MARKS
) -> list[bool | None]:
    """Each row's yes or no, or None where it has not been marked."""
    written = [_spelling(cell) for cell in plain_values(column)]
    meanings = {**meanings, **dict.fromkeys(_missing_words(written))}
    for position, text in zip(column.index, written, strict=True):
        if _key(text) not in meanings:
            raise TableError(
                f"{table.where(position, column.name)}: {text[:40]!r} is neither yes nor no. "
                "Write y or n, yes or no, or 1 or 0, or leave it empty."
            )
    return [meanings[_key(text)] for text in written]


def _missing_words(labels: Sequence[Cell]) -> tuple[str, ...]:
    """A dash means "not labelled", unless there is a plus for it to be the opposite of."""
    return MISSING_WORDS if "+" in labels else (*MISSING_WORDS, "-", "\u2013", "\u2014")


def _meanings(labels: list[Label], as_numbers: bool) -> dict[Label, Label]:
    """What each label stands for. One that does not fit the rest is left out."""
    numbers = {label for label in labels if isinstance(label, float)}
    words = [label for label in labels if isinstance(label, str)]
    polar = {word: _POLARITY[_key(word)] for word in set(words) if _key(word) in _POLARITY}
    if as_numbers or (len(words) < len(labels) / 2 and not numbers <= {-1, 0, 1}):
        whole = not as_numbers and all(number.is_integer() for number in numbers)
        return {number: int(number) if whole else number for number in numbers}
    usual = _usual_spellings(words)
    is_polar = polar.keys() == set(words) or {POSITIVE, NEGATIVE} <= set(polar.values())
    if not is_polar and len(words) >= len(labels) / 2:  # such as fake/true
        return {word: usual[_key(word)] for word in words}
    meanings: dict[Label, Label] = dict(polar.items())
    if not numbers:  # a further class beside the polarities, such as "mixed"
        return {word: usual[_key(word)] for word in words} | meanings
    meanings |= {1.0: POSITIVE, -1.0: NEGATIVE}
    if -1 in numbers or NEUTRAL in polar.values():
        meanings[0.0] = NEUTRAL
    elif NEGATIVE in polar.values() or 1 in numbers or not polar:
        meanings[0.0] = NEGATIVE
    return {label: meanings[label] for label in {*labels} & meanings.keys()}


def _as_label(value: Cell) -> Label:
    text = _spelling(value)
    return float(text) if re.fullmatch(r"[-+]?[0-9]+(\.0+)?", text) else text


def _spelling(cell: Cell) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return " ".join(unicodedata.normalize("NFKC", encodable(cell_text(cell))).split())


def _key(label: Cell) -> str:
    return str(label).casefold().removesuffix(".")


def _usual_spellings(words: Sequence[str]) -> dict[str, str]:
    """The commonest spelling of each word; of equally common ones, the plainest."""
    counts = Counter(words)
    ranked = sorted(counts, key=lambda word: (counts[word], -len(word), not word.isupper(), word))
    return {_key(word): word for word in ranked}
