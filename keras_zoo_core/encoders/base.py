"""What all encoders share: each distinct text is encoded once, and kept on disk."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from keras_zoo_core.checks import as_texts, require_finite
from keras_zoo_core.encoders.cache import VectorCache
from keras_zoo_core.encoders.sharing import Workers

TextFunction = Callable[[list[str]], ArrayLike]
Reference = dict[str, Any]  # JSON, whose keys depend on the kind of encoder

# An interruption loses at most one chunk's work, but each chunk ends on a part-filled batch.
_LONG_TEXTS_PER_CHUNK, _SHORT_TEXTS_PER_CHUNK = 256, 1024
_LONG_TEXT_CHARACTERS = 1000


def content_revision(files: Iterable[Path]) -> str:
    """A revision for a model in a local folder: the hash of its files."""
    revision = hashlib.sha256()
    for path in sorted(files):
        with path.open("rb") as file:
            revision.update(hashlib.file_digest(file, "sha256").digest())
    return revision.hexdigest()


def _chunks(texts: list[str], workers: int) -> Iterator[list[str]]:
    start, filled = 0, 0.0
    for stop, text in enumerate(texts, 1):
        length = min(len(text) / _LONG_TEXT_CHARACTERS, 1)
        filled += max(length / _LONG_TEXTS_PER_CHUNK, 1 / _SHORT_TEXTS_PER_CHUNK)
        if filled >= workers or stop == len(texts):
            yield texts[start:stop]
            start, filled = stop, 0.0


def _checked(output: ArrayLike, count: int) -> np.ndarray:
    vectors = np.asarray(output, np.float32)
    if vectors.ndim != 2 or len(vectors) != count:
        raise ValueError(
            f"`encoder` must return one vector for each text. Received: shape {vectors.shape} "
            f"for {count} texts. Return an array (texts, width)."
        )
    require_finite(vectors, "encoder output")
    return vectors


class TextEncoder(ABC):
    """Turns texts into fixed-width vectors."""

    @abstractmethod
    def reference(self) -> Reference:
        """What a model file stores in place of the encoder: its kind, name and revision."""

    @abstractmethod
    def _compute(self, texts: list[str]) -> ArrayLike:
        """One vector for each of these distinct texts."""

    def encode(self, texts: Iterable[str], verbose: bool = False) -> np.ndarray:
        """Return a float32 array with one row for each text."""
        return self._encode_once(texts, self._compute, "sentence", verbose)

    def _identity(self, variant: str) -> str:
        """Everything that decides a vector. A model's name does not: folders may be moved."""
        return json.dumps([self.reference() | {"name": None}, variant], sort_keys=True)

    def _encode_once(
        self, texts: Iterable[str], compute: TextFunction, variant: str, verbose: bool
    ) -> np.ndarray:
        texts = as_texts(texts, "texts")
        if not texts:
            raise ValueError("`texts` must hold at least one text. Received: 0 rows.")

        def checked(chunk: list[str]) -> np.ndarray:
            return _checked(compute(chunk), len(chunk))

        return np.stack(self._once(texts, checked, variant, verbose))

    def _once(
        self,
        texts: list[str],
        compute: Callable[[list[str]], Iterable[np.ndarray]],
        variant: str,
        verbose: bool,
        keep: bool = True,
    ) -> list[np.ndarray]:
        """Each text's vector, computed only if neither the cache nor an equal text has it."""
        cache = VectorCache(self._identity(variant)) if self.reference()["revision"] else None
        distinct = list(dict.fromkeys(texts))
        vectors = cache.read(distinct) if cache else {}
        workers = Workers.for_job(self._identity(variant), distinct)
        pending = sorted(workers.missing_anywhere(distinct, vectors), key=len)

        def own(share: list[str]) -> list[np.ndarray]:
            new = [text for text in share if text not in vectors]
            computed = dict(zip(new, compute(new), strict=True)) if new else {}
            return [computed[text] if text in computed else vectors[text] for text in share]

        quiet = None if verbose and pending else True  # None hides the bar in a redirected log
        with tqdm(total=len(pending), desc="Encoding", unit="text", disable=quiet) as progress:
            for chunk in _chunks(pending, workers.count):
                computed = dict(zip(chunk, workers.share_out(own, chunk), strict=True))
                if cache and keep:
                    cache.write(computed)
                vectors.update(computed)
                progress.update(len(chunk))
        return [vectors[text] for text in texts]

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        # Encoders are frozen, so scikit-learn's `clone` can share one.
        return self


class CallableEncoder(TextEncoder):
    """Any function from a list of texts to an array (texts, width).

    Its vectors are cached on disk only under a `revision`: a name of your choice, which you
    change whenever the function does.

    >>> CallableEncoder(lambda texts: [[len(text)] for text in texts]).encode(["a", "abc"]).tolist()
    [[1.0], [3.0]]
    """

    def __init__(
        self, function: TextFunction, revision: str | None = None, prefix: str = ""
    ) -> None:
        self.function = function
        self.revision = revision
        self.prefix = prefix

    def reference(self) -> Reference:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return {"kind": "callable", "name": name, "revision": self.revision, "prefix": self.prefix}

    def _compute(self, texts: list[str]) -> ArrayLike:
        return self.function([self.prefix + text for text in texts])
