"""The documents that a fit learns from: checked, and of bounded number."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from keras_mvae.documents.duplicates import record_numbers
from keras_mvae.documents.near_copies import near_copy_groups
from keras_mvae.documents.reading import Documents, Texts, read_documents
from keras_mvae.documents.records import Records
from keras_mvae.estimators.sampling import at_most
from keras_zoo_core.checks import require_same_length
from keras_zoo_core.words import clean

MIN_DOCUMENTS = 10
MAX_EXAMPLES = 1_500
_MIN_PRESENT = 5

Descriptions = str | Sequence[str] | None
Layout = tuple[bool, bool, str]


def _example_weights(
    count: int, y: ArrayLike | None, sample_weight: ArrayLike | None
) -> np.ndarray:
    """0 for the rows that are no examples."""
    weights = np.ones(count) if sample_weight is None else np.ravel(sample_weight).astype(float)
    require_same_length(interest=range(count), sample_weight=weights)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("`sample_weight` must be finite and 0 or more for every example.")
    if y is None:
        return weights
    y = np.ravel(y)
    if y.dtype.kind not in "biuf":
        raise ValueError(
            f"`y` must be 1 for the interest rows. Received: values of type {y.dtype}. "
            "Pass a pile by name: fit(interest, unlabeled=pile)."
        )
    require_same_length(interest=weights, y=y)
    return weights * (y == 1)


def _layout(text: str) -> Layout:
    return text.islower(), text.isupper(), "" if text[-1:].isalnum() else text[-1:]


def _distinct(documents: Documents, rows: np.ndarray) -> np.ndarray:
    """Sorted by their hashes, which keeps a model from depending on the order of its input."""
    rows = rows[~documents.is_blank[rows]]
    return rows[np.unique(documents.keys[rows], return_index=True)[1]]


def _originals(
    documents: Documents, rows: np.ndarray, fewest: int, usual: Counter[Layout]
) -> np.ndarray:
    """One of each group of near-copies, or all distinct rows if the groups are too few.

    An example can then be held out with all its copies. The original has the fewest letters, and
    of those the case and ending that are most `usual`.
    """

    def rank(place: int) -> tuple[int, int, int, str]:
        text = documents.texts[rows[place]]
        return sum(map(str.isalnum, text)), -usual[_layout(text)], -len(text), text

    rows = _distinct(documents, rows)
    groups = near_copy_groups([documents.texts[row] for row in rows])
    order = np.array(sorted(range(len(rows)), key=rank), int)
    first = order[np.unique(groups[order], return_index=True)[1]]
    return rows[np.sort(first)] if len(first) >= fewest else rows


def _require(rows: np.ndarray, fewest: int, given: int, what: str, remedy: str) -> None:
    if len(rows) < fewest:
        raise ValueError(f"{what.format(fewest)}. Received: {len(rows)}, in {given} rows. {remedy}")


def _descriptions(given: Descriptions, name: str) -> list[str]:
    texts = [] if given is None else [given] if isinstance(given, str) else given
    if not (isinstance(texts, Sequence) and all(isinstance(t, str) and clean(t) for t in texts)):
        raise ValueError(f"`{name}` must be a text, or a list of texts. Received: {given!r}.")
    return list(dict.fromkeys(map(clean, texts)))


@dataclass(frozen=True)
class Question:
    """The arguments of `fit` that say what is wanted."""

    interest: Texts | None = None
    counter_examples: Texts | None = None
    description: Descriptions = None
    description_not: Descriptions = None
    y: ArrayLike | None = None
    sample_weight: ArrayLike | None = None
    may_be_empty: bool = False  # A sorter can group a pile without being told anything.


@dataclass
class TrainingSet:
    """Row numbers are those of the user's inputs.

    `shuffled` holds the rows that stand for the pile's open records, in a random order.
    """

    examples: Documents
    example_rows: np.ndarray
    weights: np.ndarray
    counter_examples: Documents
    descriptions: Documents
    exclusions: Documents
    pile: Documents
    records: Records
    shuffled: np.ndarray

    @classmethod
    def read(
        cls,
        question: Question,
        unlabeled: Texts | None,
        columns: Mapping[str, Sequence[str]],
        seed: int,
    ) -> Self:
        widths = {name: 3 if name == "geolocation" else len(of) for name, of in columns.items()}
        nothing = Documents([], {name: np.zeros((0, width)) for name, width in widths.items()})
        has_pile = unlabeled is not None
        descriptions = _descriptions(question.description, "description")
        exclusions = _descriptions(question.description_not, "description_not")
        if (descriptions or exclusions) and not has_pile:
            raise ValueError("A description needs a pile to search. Give one.")

        def documents(data: Texts | None, name: str, may_be_empty: bool) -> Documents:
            if data is None or (may_be_empty and hasattr(data, "__len__") and not len(data)):
                return nothing
            return read_documents(data, name, columns)

        given = documents(question.interest, "interest", bool(descriptions))
        weights = _example_weights(len(given), question.y, question.sample_weight)
        if not has_pile and len(set(weights[weights > 0])) > 1:
            raise ValueError("`sample_weight` needs a pile, unless it only drops rows with 0.")
        chosen = np.flatnonzero(weights)
        wrong = documents(question.counter_examples, "counter_examples", True)
        pile = documents(unlabeled, "unlabeled", False)
        numbers = record_numbers(given, wrong, pile)
        of_given, of_wrong, of_pile = np.split(numbers, np.cumsum([len(given), len(wrong)]))
        is_both = np.isin(of_wrong, of_given[chosen])
        if columns:  # The same words may come with another place or other numbers.
            is_both &= np.isin(wrong.keys, given.keys[chosen])
        if is_both.any():
            raise ValueError(
                f"{is_both.sum()} text(s) are both examples and counter-examples, the first in row "
                f"{is_both.argmax()} of the counter-examples. Keep each in one of the two."
            )
        is_example, is_wrong = np.isin(of_pile, of_given[chosen]), np.isin(of_pile, of_wrong)
        records = Records.of(pile, of_pile, np.where(is_example != is_wrong, is_example, np.nan))
        shuffled = check_random_state(seed).permutation(records.rows[records.is_open])

        fewest = 0 if descriptions or question.may_be_empty else 1 if has_pile else MIN_DOCUMENTS
        usual = Counter(_layout(pile.texts[row]) for row in shuffled[:MAX_EXAMPLES])
        rows = _originals(given, chosen, fewest, usual)
        remedy = "Add some, or a description." if has_pile else "Add more, or give a pile."
        rule = "There must be at least {} different, non-blank example(s)"
        _require(rows, fewest, len(given), rule, remedy)
        if has_pile:
            rule = "The pile must hold at least {} different, non-blank texts that are not examples"
            _require(shuffled, MIN_DOCUMENTS, len(pile), rule, "Add more texts.")
        rows = rows[at_most(len(rows), MAX_EXAMPLES, seed)]
        wrong_rows = _distinct(wrong, np.arange(len(wrong)))
        return cls(
            given.take(rows),
            rows,
            weights[rows] / weights[rows].mean() if len(rows) else np.ones(0),
            wrong.take(wrong_rows[at_most(len(wrong_rows), MAX_EXAMPLES, seed)]),
            nothing.texts_alone(descriptions),
            nothing.texts_alone(exclusions),
            pile,
            records,
            shuffled,
        )._without_rare_columns()

    def _without_rare_columns(self) -> Self:
        """Leave out the columns that too few examples have to learn from."""
        source = self.examples if len(self.examples) else self.pile  # a description has none
        fewest = min(_MIN_PRESENT, len(source))
        present = {n: (~np.isnan(v).all(1)).sum() for n, v in source.columns.items()}
        for name in "examples", "counter_examples", "descriptions", "exclusions", "pile":
            documents = getattr(self, name)
            kept = {n: v for n, v in documents.columns.items() if present[n] >= fewest}
            if len(kept) < len(present):
                setattr(self, name, replace(documents, columns=kept))
        return self
