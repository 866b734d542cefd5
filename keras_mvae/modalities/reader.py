"""The modality of a description: what an entailment model makes of each text beside it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_zoo_core.encoders import EntailmentReader, TransformerEncoder, restore_encoder
from keras_zoo_core.encoders.base import Reference

ReaderSpec = str | os.PathLike[str]
_SENTENCE_ENDS = tuple(".!?。！？")


def as_statement(description: str) -> str:
    """The model judges whole sentences, so a word or a phrase is put into one."""
    is_sentence = description.endswith(_SENTENCE_ENDS)
    return description if is_sentence else f"This text is about {description}."


@dataclass(frozen=True)
class Reader:
    """Gives a text's log-odds for each description, followed by the model's mean state."""

    model: EntailmentReader
    descriptions: Sequence[str]

    def read(
        self, texts: list[str], wanted: np.ndarray | None = None, verbose: bool = False
    ) -> np.ndarray:
        """With a mask of the `wanted` texts, the others are not read, and their rows are NaN."""
        count, rows = len(self.descriptions), np.arange(len(texts))
        rows = rows if wanted is None else rows[wanted]
        view = np.full((len(texts), count + self.model.checkpoint.width), np.nan, np.float32)
        if chosen := [texts[row] for row in rows]:
            statements = map(as_statement, self.descriptions)
            readings = [self.model.read(chosen, one, verbose=verbose) for one in statements]
            log_odds, states = zip(*readings, strict=True)
            view[rows] = np.column_stack([*log_odds, np.mean(states, axis=0)])
        return view

    def get_state(self) -> tuple[Reference, list[str]]:
        return self.model.reference(), list(self.descriptions)

    @classmethod
    def from_state(cls, state: tuple[Reference, list[str]], given: ReaderSpec | None) -> Self:
        found = restore_encoder(state[0], given)
        if not isinstance(found, TransformerEncoder):
            raise ValueError(f"`reader` must be a model's name or folder. Received: {given!r}.")
        return cls(EntailmentReader(found.checkpoint, found.settings), state[1])
