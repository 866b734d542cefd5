"""The question that marks answer, and whether another wording is still that question."""

import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from keras_zoo_cli.mvae.wording import excerpt
from keras_zoo_core.tables import column_key as plain

_RECORDED_EXAMPLES, _RECORDED_LENGTH = 20, 1_000
# The share of two texts' letter triples that they have in common. One corrected word in a short
# sentence leaves about 0.75; two abstracts on one subject share about 0.3.
_LIGHT_EDIT = 0.7


@dataclass(frozen=True)
class RecordedQuestion:
    """`same_as` holds the ids of other questions that the user has said are this one."""

    id: str
    examples: list[str]
    descriptions: list[str]
    same_as: list[str]

    @classmethod
    def of(cls, examples: Iterable[str], wanted: Iterable[str], unwanted: Iterable[str]) -> Self:
        # In the order of their hashes, the first examples are a fair sample.
        texts = sorted({text[:_RECORDED_LENGTH] for text in examples}, key=_digest)
        descriptions = sorted([*wanted, *(f"not: {text}" for text in unwanted)])
        return cls(_digest(json.dumps([texts, descriptions])), texts, descriptions, [])

    def recorded(self, same_as: Iterable[str]) -> Self:
        return replace(self, examples=self.examples[:_RECORDED_EXAMPLES], same_as=sorted(same_as))

    def others_among(self, asked: Collection[str], recorded: Collection[Self]) -> set[str]:
        """Those of the ids `asked` that are another question's.

        Marks that name no question answer the one that was first recorded as the same as "".
        """
        others = set(asked) - {self.id}
        if not any("" in question.same_as for question in recorded):
            others.discard("")
        for question in recorded:
            ids = {question.id, *question.same_as}
            if ids & others and (self.id in ids or self._continues(question)):
                others -= ids
        return others

    def _continues(self, earlier: Self) -> bool:
        """Most of its examples are still there, and its descriptions, unless examples are left."""
        is_reworded = not {*map(plain, earlier.descriptions)} <= {*map(plain, self.descriptions)}
        if not earlier.examples or (is_reworded and self.descriptions):
            return not is_reworded
        edited, half = set(earlier.examples) - set(self.examples), len(earlier.examples) / 2
        is_lost = (
            all(len(old & new) < _LIGHT_EDIT * len(old | new) for new in self._triples)
            for old in map(_triples, edited)
        )
        return len(edited) < half or sum(is_lost) < half

    @cached_property
    def _triples(self) -> list[set[str]]:
        return list(map(_triples, self.examples))

    def __str__(self) -> str:
        examples = [f"texts like “{excerpt(text, 60)}”" for text in self.examples[:1]]
        return " and ".join([*(f"“{excerpt(text)}”" for text in self.descriptions), *examples])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _triples(text: str) -> set[str]:
    letters = f"_{plain(text) or text}_"
    return {letters[start : start + 3] for start in range(len(letters) - 2)}
