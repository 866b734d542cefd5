"""From documents to views: a dict with one array for each modality, and "length"."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse

from keras_mvae.modalities.documents import Documents
from keras_mvae.modalities.liwc import LiwcDictionary
from keras_mvae.modalities.ngrams import ngram_counts, word_counts
from keras_mvae.modalities.sketch import ngram_sketch, word_sketch
from keras_mvae.modalities.style import style_measures
from keras_mvae.presets import Settings
from keras_zoo_core.encoders import TextEncoder, TransformerEncoder, restore_encoder
from keras_zoo_core.encoders.pooling import unit_rows
from keras_zoo_core.words import Characters

Views = dict[str, Any]
EMBEDDINGS = ("semantic", "phrasing")
COUNTS = ("vocabulary", "characters")


def dense_modalities(views: Views) -> list[str]:
    return [name for name in views if name not in (*COUNTS, "length")]


def stack_views(parts: Sequence[Views]) -> Views:
    return {
        name: (sparse.vstack if name in COUNTS else np.concatenate)([part[name] for part in parts])
        for name in parts[0]
    }


@dataclass
class Featurizer:
    """Computes the views of each document from that document alone.

    `origins` are the embeddings' mean for meaningless text. Most of any two texts' similarity is
    that shared offset; measured from it, similarity is about what the texts say.
    """

    modalities: Sequence[str]
    encoder: TextEncoder | None
    liwc: LiwcDictionary | None = None
    as_in_paper: bool = False
    origins: dict[str, np.ndarray] = field(default_factory=dict)

    def find_origins(self) -> None:
        if isinstance(self.encoder, TransformerEncoder) and not self.as_in_paper:
            vectors = self.encoder.encode_documents(self.encoder.random_texts([2, 5, 12, 30] * 24))
            pairs = zip(EMBEDDINGS, vectors, strict=True)
            self.origins = {name: unit_rows(rows).mean(0) for name, rows in pairs}

    @property
    def batch_size(self) -> int:
        """Few enough texts for a lively progress bar, and for `Characters`."""
        return 2_000 if self.encoder is None else 512

    def __call__(self, documents: Documents) -> Views:
        """The views of one batch of documents."""
        wanted, texts = self.modalities, documents.texts
        characters = Characters(texts)
        views = {"length": np.log1p(np.bincount(characters.word_owner, minlength=len(texts)))}
        words = word_counts(characters)
        needs_ngrams = "characters" in wanted or "phrasing" in wanted
        ngrams = ngram_counts(characters) if needs_ngrams else None
        embeddings: Views = {}
        if isinstance(self.encoder, TransformerEncoder) and not self.as_in_paper:
            embeddings.update(zip(EMBEDDINGS, self.encoder.encode_documents(texts), strict=True))
        else:
            encoder = self.encoder
            embeddings["semantic"] = encoder.encode(texts) if encoder else word_sketch(characters)
            if "phrasing" in wanted:
                embeddings["phrasing"] = ngram_sketch(ngrams)
        if "phrasing" not in wanted:
            embeddings.pop("phrasing", None)
        for name, rows in embeddings.items():
            if not self.as_in_paper:
                rows = unit_rows(unit_rows(rows) - self.origins.get(name, 0))
            views[name] = rows
        if "linguistic" in wanted:
            views["linguistic"] = style_measures(characters, words)
        if self.liwc:
            views["liwc"] = np.sqrt(self.liwc.shares(texts))
        counts = {"vocabulary": words, "characters": ngrams}
        return views | {name: counts[name] for name in COUNTS if name in wanted} | documents.columns

    def get_state(self) -> dict[str, Any]:
        return {
            "encoder": self.encoder and self.encoder.reference(),
            "liwc": self.liwc and asdict(self.liwc),
            "origins": self.origins,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], settings: Settings, encoder: Any) -> Self:
        encoder = state["encoder"] and restore_encoder(state["encoder"], encoder)
        liwc = state["liwc"] and LiwcDictionary(**state["liwc"])
        return cls(settings.modalities, encoder, liwc, settings.sphere, state["origins"])
