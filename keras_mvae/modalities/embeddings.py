"""The modalities that come from a text encoder."""

from dataclasses import dataclass

import numpy as np

from keras_mvae.documents.reading import Documents
from keras_zoo_core.encoders import TextEncoder, TransformerEncoder
from keras_zoo_core.encoders.pooling import unit_rows


def _top_and_middle(
    encoder: TextEncoder, passages: int | None, documents: Documents
) -> tuple[np.ndarray, ...]:
    """One pass of the encoder serves every modality. None reads what the encoder itself would."""
    if (key := (encoder, passages)) not in documents.computed:
        if isinstance(encoder, TransformerEncoder) and passages:
            vectors = encoder.encode_documents(documents.texts, max_windows=passages)
            documents.computed[key] = vectors
        else:
            documents.computed[key] = (encoder.encode(documents.texts),)
    return documents.computed[key]


@dataclass(frozen=True)
class Semantic:
    """The sentence vector: what a text is about."""

    encoder: TextEncoder
    passages: int | None
    name: str = "semantic"
    kind: str = "embedding"

    def read(self, documents: Documents) -> np.ndarray:
        return _top_and_middle(self.encoder, self.passages, documents)[0]


@dataclass(frozen=True)
class Phrasing:
    """The mean token state halfway up the encoder: how a text is put."""

    encoder: TransformerEncoder
    passages: int
    name: str = "phrasing"
    kind: str = "embedding"

    def read(self, documents: Documents) -> np.ndarray:
        return _top_and_middle(self.encoder, self.passages, documents)[1]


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
