"""What a sorter is told of its kinds: checked, and with each kind as a number."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from keras_mvae.documents.reading import Documents, Texts, read_documents
from keras_mvae.documents.training_set import MAX_EXAMPLES
from keras_zoo_core.checks import require_same_length
from keras_zoo_core.words import clean

OTHER = "other"
MAX_KINDS = 200


def kind_key(name: object) -> str:
    """What two spellings of one kind have in common, or "" for a missing name."""
    return "" if pd.isna(name) else clean(str(name)).casefold()


@dataclass(frozen=True)
class Kinds:
    """A kind's number is its place in `names`, and the next number stands for "other"."""

    names: list[str]
    examples: Documents
    of_examples: np.ndarray
    descriptions: list[str]
    of_descriptions: np.ndarray

    @classmethod
    def read(
        cls,
        examples: Texts | None,
        kinds: Iterable[object] | None,
        descriptions: Mapping[str, str | Sequence[str]] | None,
    ) -> Self:
        has_examples = examples is not None and len(examples)
        documents = read_documents(examples, "examples", {}) if has_examples else Documents([], {})
        labels = [] if kinds is None else [kinds] if isinstance(kinds, str) else list(kinds)
        require_same_length(examples=documents.texts, kinds=labels)
        described = _kind_of_each(descriptions or {})
        spellings = {kind_key(name): name for name in reversed([*labels, *described.values()])}
        if "" in spellings:
            raise ValueError(f'Each example and description needs a kind, which may be "{OTHER}".')
        keys = sorted(spellings.keys() - {OTHER})
        if len(keys) > MAX_KINDS:
            raise ValueError(f"There may be {MAX_KINDS} kinds at most. Received: {len(keys):,}.")
        numbers = {key: number for number, key in enumerate([*keys, OTHER])}
        of_examples, of_descriptions = (
            np.array([numbers[kind_key(name)] for name in names], int)
            for names in (labels, described.values())
        )
        names = [clean(str(spellings[key])) for key in keys]
        if unknown := set(range(len(keys))) - {*of_examples[~documents.is_blank], *of_descriptions}:
            raise ValueError(f"The kind {names[min(unknown)]!r} has only blank examples. Add one.")
        return cls(names, documents, of_examples, list(described), of_descriptions)

    def known(self, of_examples: np.ndarray, of_pile: np.ndarray) -> np.ndarray:
        """From `record_numbers`, the kind of each row of the pile that is an example, or NaN."""
        kinds = pd.Series(self.of_examples).groupby(of_examples)
        if (is_disputed := kinds.transform("nunique") > 1).any():
            text = self.examples.texts[is_disputed.argmax()]
            raise ValueError(f"The example {text[:80]!r} has two kinds. Keep one of them.")
        return kinds.first().reindex(of_pile).to_numpy(float)

    def rows_to_learn(self) -> np.ndarray:
        """Distinct examples, in a fixed order. Of very many, the largest kinds lose some."""
        rows = np.unique(self.examples.keys, return_index=True)[1]
        rows = rows[~self.examples.is_blank[rows]]
        turns = pd.Series(rows).groupby(self.of_examples[rows]).cumcount()
        return rows[np.argsort(turns.to_numpy(), kind="stable")[:MAX_EXAMPLES]]


def _kind_of_each(descriptions: Mapping[str, str | Sequence[str]]) -> dict[str, str]:
    if not isinstance(descriptions, Mapping):
        raise ValueError(f"`descriptions` must be a dict by kind. Received: {descriptions!r}.")
    kinds: dict[str, str] = {}
    for name, given in descriptions.items():
        for text in given if isinstance(given, list | tuple) and given else [given]:
            if not (isinstance(text, str) and clean(text)):
                raise ValueError(f"The description of {name!r} must be a text. Received: {text!r}.")
            if kind_key(kinds.setdefault(clean(text), name)) != kind_key(name):
                raise ValueError(f"Two kinds are described as {text!r}. Tell them apart.")
    return kinds
