"""The modality of a description: what an entailment model makes of each text beside it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from keras_zoo_core.encoders import EntailmentReader, TransformerEncoder, restore_encoder
from keras_zoo_core.encoders.base import Reference

ReaderSpec = str | os.PathLike[str]
_State = tuple[Reference, list[str], list[str]]
_SENTENCE_ENDS = tuple(".!?。！？")


def as_statement(description: str) -> str:
    """The model judges whole sentences, so a word or a phrase is put into one."""
    is_sentence = description.endswith(_SENTENCE_ENDS)
    return description if is_sentence else f"This text is about {description}."


@dataclass(frozen=True)
class Reader:
    """Gives a text's log-odds for each description and exclusion, and then the model's mean state.

    An exclusion counts only where it holds, so its log-odds are flattened below 0.
    """

    model: EntailmentReader
    descriptions: Sequence[str]
    exclusions: Sequence[str] = ()

    def read(
        self, texts: list[str], wanted: np.ndarray | None = None, verbose: bool = False
    ) -> np.ndarray:
        """With a mask of the `wanted` texts, the others are not read, and their rows are NaN."""
        statements = [as_statement(one) for one in (*self.descriptions, *self.exclusions)]
        rows = np.arange(len(texts)) if wanted is None else np.flatnonzero(wanted)
        count, width = len(self.descriptions), len(statements) + self.model.checkpoint.width
        view = np.full((len(texts), width), np.nan, np.float32)
        if chosen := [texts[row] for row in rows]:
            readings = [self.model.read(chosen, one, verbose=verbose) for one in statements]
            log_odds, states = zip(*readings, strict=True)
            view[rows] = np.column_stack(
                [*log_odds[:count], *special.softplus(log_odds[count:]), np.mean(states, axis=0)]
            )
        return view

    def chances(self, view: np.ndarray) -> np.ndarray:
        """That each text fits some description and no exclusion, as the model sees it."""
        wanted, unwanted, _ = np.hsplit(
            view, np.cumsum([len(self.descriptions), len(self.exclusions)])
        )
        return special.expit(wanted.max(1, initial=-np.inf)) * np.exp(-unwanted.sum(1))

    def get_state(self) -> _State:
        return self.model.reference(), list(self.descriptions), list(self.exclusions)

    @classmethod
    def from_state(cls, state: _State, given: ReaderSpec | None) -> Self:
        found = restore_encoder(state[0], given)
        if not isinstance(found, TransformerEncoder):
            raise ValueError(f"`reader` must be a model's name or folder. Received: {given!r}.")
        return cls(EntailmentReader(found.checkpoint, found.settings), *state[1:])
