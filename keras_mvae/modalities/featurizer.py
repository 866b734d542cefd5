"""From documents to views: one array for each modality."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from tqdm.auto import tqdm

from keras_mvae.documents.reading import Documents
from keras_mvae.modalities.columns import Columns
from keras_mvae.modalities.embeddings import Density, Phrasing, Semantic
from keras_mvae.modalities.liwc import LiwcDictionary
from keras_mvae.modalities.ngrams import CharacterNgrams, Words
from keras_mvae.modalities.protocol import KINDS, Matrix, Modality, Views
from keras_mvae.modalities.reader import Reader
from keras_mvae.modalities.style import Style
from keras_zoo_core.checks import require_choice, require_finite
from keras_zoo_core.encoders import TextEncoder, TransformerEncoder, restore_encoder

EncoderSpec = str | os.PathLike[str] | TextEncoder | Callable[[list[str]], ArrayLike] | None
BUILT_IN = (
    *("semantic", "phrasing", "linguistic", "density"),
    *("vocabulary", "characters", "geolocation"),
)
_RESERVED = {
    *BUILT_IN,
    "liwc",
    "latent",
    "counter_examples",
    "baseline",
    "words",
    "nearest_example",
}


def stack(parts: Sequence[Matrix]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def stack_views(parts: Sequence[Views]) -> Views:
    return {name: stack([part[name] for part in parts]) for name in parts[0]}


@dataclass(frozen=True)
class Reading:
    """How much of a text the built-in modalities read. The MVAE paper encodes its opening only."""

    passages: int = 1  # of 128 tokens, spread over a long text
    opening_only: bool = False
    word_pairs: bool = True


def _built_in(name: str, encoder: TextEncoder | None, reading: Reading) -> Modality:
    """N-grams stand in for what an encoder cannot give."""
    if name == "linguistic":
        return Style()
    if name == "phrasing" and isinstance(encoder, TransformerEncoder):
        return Phrasing(encoder, reading.passages)
    if name in ("phrasing", "characters"):
        return CharacterNgrams()
    if name == "vocabulary" or (name == "semantic" and encoder is None):
        return Words(reading.word_pairs)
    if encoder is None:
        raise ValueError("The modality 'density' needs an `encoder`. Give one, or leave it out.")
    semantic = Semantic(encoder, None if reading.opening_only else reading.passages)
    return semantic if name == "semantic" else Density(semantic)


def _checked(modality: Modality, documents: Documents) -> Matrix:
    rows: Matrix
    rows, label = modality.read(documents), f"modality {modality.name!r}"
    if modality.kind == "counts":
        rows = sparse.csr_array(rows, dtype=np.float32)
    elif not isinstance(rows, np.ndarray) or rows.dtype.kind != "f":
        rows = np.asarray(rows, float)
    if rows.ndim != 2 or rows.shape[0] != len(documents) or not rows.shape[1]:
        raise ValueError(
            f"The {label} must give an array (documents, width). Received: shape {rows.shape} "
            f"for {len(documents)} documents."
        )
    if modality.kind == "counts":
        if not (np.asarray(rows.data) > 0).all():
            raise ValueError(f"The {label} must give counts, and may store none of 0 or less.")
    elif np.isinf(rows).any():
        require_finite(np.nan_to_num(rows, posinf=np.inf, neginf=-np.inf), label)
    return rows


@dataclass
class Featurizer:
    """Reads each document in every modality. It learns nothing."""

    modalities: list[Modality]
    encoder: TextEncoder | None = None
    reading: Reading = Reading()
    reader: Reader | None = None

    def __post_init__(self) -> None:
        if self.reader and "reader" in self.kinds:
            raise ValueError("You may not name a modality 'reader': that name is in use.")

    @classmethod
    def of(
        cls,
        wanted: Sequence[str | Modality],
        encoder: TextEncoder | None,
        columns: Sequence[str] = (),
        liwc: LiwcDictionary | None = None,
        reading: Reading | None = None,
    ) -> Self:
        """`wanted` are built-in names or the user's objects; `columns` name numeric modalities."""
        reading = reading or Reading()
        own = [modality for modality in wanted if not isinstance(modality, str)]
        for modality in own:
            require_choice(modality.kind, KINDS, f"{type(modality).__name__}.kind")
        names = [*(m.name for m in own), *(name for name in columns if name != "geolocation")]
        for name in names:
            if name in _RESERVED or names.count(name) > 1:
                raise ValueError(f"You may not name a modality {name!r}: that name is in use.")
        built_in = [
            _built_in(name, encoder, reading)
            for name in wanted
            if isinstance(name, str) and name != "geolocation"
        ]
        modalities = [*built_in, *own, *([liwc] if liwc else []), *map(Columns, columns)]
        if not modalities:
            raise ValueError("`modalities` leaves nothing to learn from. Add one of the text.")
        return cls(list({m.name: m for m in modalities}.values()), encoder, reading)

    @property
    def kinds(self) -> dict[str, str]:
        return {modality.name: modality.kind for modality in self.modalities}

    @property
    def unencoded(self) -> list[str]:
        """The modalities that need no encoder, and so cost little."""
        return [m.name for m in self.modalities if not isinstance(m, Semantic | Phrasing | Density)]

    def load_tokenizers(self) -> None:
        """Each stops all other threads for about a second, so do it before one must answer."""
        for model in self.encoder, self.reader and self.reader.model:
            if isinstance(model, TransformerEncoder):
                model.pieces([""])

    def only(self, names: Sequence[str]) -> "Featurizer":
        return Featurizer([m for m in self.modalities if m.name in names], self.encoder)

    def __call__(self, documents: Documents) -> Views:
        """The views of one batch of documents."""
        views = {modality.name: _checked(modality, documents) for modality in self.modalities}
        return views | ({"reader": self.reader.read(documents.texts)} if self.reader else {})

    def batches(self, documents: Documents, task: str = "") -> Iterator[tuple[Documents, Views]]:
        """With a `task`, show its progress if standard error is a terminal."""
        quiet = None if task and len(documents) >= 100 else True
        with tqdm(total=len(documents), desc=task, unit="text", disable=quiet, leave=False) as bar:
            for batch in documents.batches():
                yield batch, self(batch)
                bar.update(len(batch))

    def views(self, documents: Documents, task: str = "") -> Views:
        return stack_views([views for _, views in self.batches(documents, task)])

    def get_state(self) -> dict[str, Any]:
        liwc = [asdict(m) for m in self.modalities if isinstance(m, LiwcDictionary)]
        return {
            "encoder": self.encoder and self.encoder.reference(),
            "liwc": liwc[0] if liwc else None,
            "names": [
                m.name for m in self.modalities if not isinstance(m, Columns | LiwcDictionary)
            ],
            "columns": [m.name for m in self.modalities if isinstance(m, Columns)],
            "reading": asdict(self.reading),
            "reader": self.reader and self.reader.get_state(),
        }

    @classmethod
    def from_state(
        cls, state: dict[str, Any], encoder: EncoderSpec, given: Sequence[Modality]
    ) -> Self:
        own = {modality.name: modality for modality in given if not isinstance(modality, str)}
        if absent := [name for name in state["names"] if name not in (*BUILT_IN, *own)]:
            raise ValueError(
                f"This model was trained with your own modality {absent[0]!r}. That is code, "
                "which a model file may not run. Pass it again in `modalities`."
            )
        return cls.of(
            [own.get(name, name) for name in state["names"]],
            state["encoder"] and restore_encoder(state["encoder"], encoder),
            state["columns"],
            state["liwc"] and LiwcDictionary(**state["liwc"]),
            Reading(**state["reading"]),
        )
