"""The documents that a fit learns from: checked, without near-copies, and of bounded number."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from keras_mvae.documents.near_copies import near_copy_groups
from keras_mvae.documents.reading import Documents, read_documents
from keras_mvae.estimators.sampling import at_most
from keras_zoo_core.checks import require_same_length
from keras_zoo_core.words import clean

MIN_DOCUMENTS = 10
MAX_EXAMPLES = 1_500
MAX_PILE = 4_000
_MIN_PRESENT = 5


def _example_weights(count: int, y: Any, sample_weight: Any) -> np.ndarray:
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


def _layout(text: str) -> tuple[bool, bool, str]:
    return text.islower(), text.isupper(), "" if text[-1:].isalnum() else text[-1:]


def _one_of_each(
    documents: Documents, rows: np.ndarray, groups: np.ndarray, fewest: int, usual: Counter[Any]
) -> np.ndarray:
    """The original of each group among `rows`, or all distinct rows if the groups are too few.

    The original has the fewest letters, and of those the case and ending that are most `usual`.
    Rows are sorted by their hashes, which keeps a model from depending on the order of its input.
    """

    def rank(place: int) -> tuple[int, int, int, str]:
        text = documents.texts[rows[place]]
        return sum(map(str.isalnum, text)), -usual[_layout(text)], -len(text), text

    rows = rows[~documents.is_blank[rows]]
    rows = rows[np.unique(documents.keys[rows], return_index=True)[1]]
    is_shared = np.bincount(groups[rows], minlength=1)[groups[rows]] > 1
    shared = sorted(np.flatnonzero(is_shared).tolist(), key=rank)
    order = np.append(np.flatnonzero(~is_shared), shared).astype(int)
    first = order[np.unique(groups[rows[order]], return_index=True)[1]]
    return rows[np.sort(first)] if len(first) >= fewest else rows


def _require(rows: np.ndarray, fewest: int, given: int, what: str, remedy: str) -> None:
    if len(rows) < fewest:
        raise ValueError(f"{what.format(fewest)}. Received: {len(rows)}, in {given} rows. {remedy}")


@dataclass
class TrainingSet:
    """Row numbers are those of the user's inputs. `groups` number the pile's near-copies.

    `known` is 1 for a row of the pile that is a near-copy of an example, -1 for one of a
    counter-example, and otherwise 0.
    """

    examples: Documents
    example_rows: np.ndarray
    weights: np.ndarray
    counter_examples: Documents
    description: Documents
    pile: Documents
    pile_rows: np.ndarray
    groups: np.ndarray
    known: np.ndarray

    @classmethod
    def read(
        cls,
        interest: Any,
        y: Any,
        sample_weight: Any,
        unlabeled: Any,
        counter_examples: Any,
        description: str | None,
        columns: Mapping[str, Sequence[str]],
        seed: int,
    ) -> Self:
        """From the arguments of `fit`."""
        widths = {name: 3 if name == "geolocation" else len(of) for name, of in columns.items()}
        nothing = Documents([], {name: np.zeros((0, width)) for name, width in widths.items()})
        has_pile = unlabeled is not None
        if description is not None and not (isinstance(description, str) and clean(description)):
            raise ValueError(f"`description` must be one text. Received: {description!r}.")
        if description and not has_pile:
            raise ValueError("A description needs a pile to search. Give one.")

        def documents(data: Any, name: str, may_be_empty: bool) -> Documents:
            if data is None or (may_be_empty and hasattr(data, "__len__") and not len(data)):
                return nothing
            return read_documents(data, name, columns)

        given = documents(interest, "interest", bool(description))
        weights = _example_weights(len(given), y, sample_weight)
        if not has_pile and len(set(weights[weights > 0])) > 1:
            raise ValueError("`sample_weight` needs a pile, unless it only drops rows with 0.")
        chosen = np.flatnonzero(weights)
        wrong = documents(counter_examples, "counter_examples", True)
        pile = documents(unlabeled, "unlabeled", False)
        if both := set(given.take(chosen).keys) & set(wrong.keys[~wrong.is_blank]):
            raise ValueError(
                f"{len(both)} text(s) are both examples and counter-examples, the first in row "
                f"{np.isin(wrong.keys, list(both)).argmax()} of the counter-examples. Keep each "
                "in one of the two."
            )
        groups = near_copy_groups([*given.texts, *wrong.texts, *pile.texts])
        of_given, of_wrong, of_pile = np.split(groups, np.cumsum([len(given), len(wrong)]))

        usual = Counter(map(_layout, pile.texts))
        fewest = 0 if description else 1 if has_pile else MIN_DOCUMENTS
        rows = _one_of_each(given, chosen, of_given, fewest, usual)
        remedy = "Add some, or a description." if has_pile else "Add more, or give a pile."
        rule = "There must be at least {} different, non-blank example(s)"
        _require(rows, fewest, len(given), rule, remedy)
        rows = rows[at_most(len(rows), MAX_EXAMPLES, seed)]
        wrong_rows = _one_of_each(wrong, np.arange(len(wrong)), of_wrong, 0, usual)
        wrong_rows = wrong_rows[at_most(len(wrong_rows), MAX_EXAMPLES, seed)]

        known = np.isin(of_pile, of_given[chosen]).astype(int) - np.isin(of_pile, of_wrong)
        is_taken = np.isin(of_pile, np.append(of_given[chosen], of_wrong))
        if len(set(of_pile[~is_taken & ~pile.is_blank])) < MIN_DOCUMENTS:  # texts of one template
            known = np.isin(pile.keys, given.keys[chosen]).astype(int) - np.isin(
                pile.keys, wrong.keys
            )
            is_taken, of_pile = known != 0, np.unique(pile.keys, return_inverse=True)[1]
        pile_rows = _one_of_each(pile, np.flatnonzero(~is_taken), of_pile, 0, usual)
        if has_pile:
            rule = "The pile must hold at least {} different, non-blank texts that are not examples"
            _require(pile_rows, MIN_DOCUMENTS, len(pile), rule, "Add more texts.")
        pile_rows = pile_rows[at_most(len(pile_rows), MAX_PILE, seed)]
        return cls(
            given.take(rows),
            rows,
            weights[rows] / weights[rows].mean() if len(rows) else np.ones(0),
            wrong.take(wrong_rows),
            nothing.texts_alone([clean(description)] if description else []),
            pile,
            pile_rows,
            of_pile,
            known * ~pile.is_blank,
        )._without_rare_columns()

    def _without_rare_columns(self) -> Self:
        """Leave out the columns that too few examples have to learn from."""
        fewest = max(min(_MIN_PRESENT, len(self.examples)), 1)
        present = {n: (~np.isnan(v).all(1)).sum() for n, v in self.examples.columns.items()}
        for name in "examples", "counter_examples", "description", "pile":
            documents = getattr(self, name)
            kept = {n: v for n, v in documents.columns.items() if present[n] >= fewest}
            if len(kept) < len(present):
                setattr(self, name, replace(documents, columns=kept))
        return self
