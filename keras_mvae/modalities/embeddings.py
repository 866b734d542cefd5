"""The modalities that come from a text encoder."""

from dataclasses import dataclass

import numpy as np

from keras_mvae.documents.reading import Documents
from keras_zoo_core.encoders import TextEncoder, TransformerEncoder
from keras_zoo_core.encoders.pooling import unit_rows


def _top_and_middle(encoder: TransformerEncoder, documents: Documents) -> tuple[np.ndarray, ...]:
    """One pass of the encoder serves every modality."""
    if encoder not in documents.computed:
        documents.computed[encoder] = encoder.encode_documents(documents.texts)
    return documents.computed[encoder]


@dataclass(frozen=True)
class Semantic:
    """The sentence vector: what a text is about. The MVAE paper reads a text's opening only."""

    encoder: TextEncoder
    opening_only: bool = False
    name: str = "semantic"
    kind: str = "embedding"

    def read(self, documents: Documents) -> np.ndarray:
        if isinstance(self.encoder, TransformerEncoder) and not self.opening_only:
            return _top_and_middle(self.encoder, documents)[0]
        if self.name not in documents.computed:
            documents.computed[self.name] = self.encoder.encode(documents.texts)
        return documents.computed[self.name]


@dataclass(frozen=True)
class Phrasing:
    """The mean token state halfway up the encoder: how a text is put."""

    encoder: TransformerEncoder
    name: str = "phrasing"
    kind: str = "embedding"

    def read(self, documents: Documents) -> np.ndarray:
        return _top_and_middle(self.encoder, documents)[1]


@dataclass(frozen=True)
class Density:
    """The paper's silhouettes. It reads sentence vectors, which its scaling then clusters."""

    semantic: Semantic
    name: str = "density"
    kind: str = "density"

    def read(self, documents: Documents) -> np.ndarray:
        return self.semantic.read(documents)


def origins(encoder: TextEncoder | None) -> dict[str, np.ndarray]:
    """Each embedding's mean for meaningless text.

    Most of any two texts' similarity is that shared offset. Measured from it, similarity is
    about what the texts say.
    """
    if not isinstance(encoder, TransformerEncoder):
        return {}
    semantic, phrasing = encoder.encode_documents(encoder.random_texts([2, 5, 12, 30] * 24))
    return {"semantic": unit_rows(semantic).mean(0), "phrasing": unit_rows(phrasing).mean(0)}
