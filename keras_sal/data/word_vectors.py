"""Word vectors from a word2vec or GloVe file, or from an encoder."""

import gzip
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from keras_zoo_core.checks import require_finite
from keras_zoo_core.encoders import TextEncoder, TransformerEncoder

TOKEN_TABLE = "token_table"


def _binary_entries(
    file: IO[bytes] | gzip.GzipFile, count: int, width: int
) -> Iterator[tuple[bytes, bytes]]:
    buffer, start = b"", 0
    for _ in range(count):
        while (space := buffer.find(b" ", start)) < 0 or len(buffer) < space + 1 + 4 * width:
            if not (more := file.read(2**20)):
                raise ValueError("it ends early")
            buffer, start = buffer[start:] + more, 0
        yield buffer[start:space].lstrip(b"\n"), buffer[space + 1 : space + 1 + 4 * width]
        start = space + 1 + 4 * width


def _read(
    file: IO[bytes] | gzip.GzipFile, binary: bool, wanted: set[bytes]
) -> tuple[int, dict[bytes, np.ndarray]]:
    first = file.readline().split()
    has_header = len(first) == 2 and all(field.isdigit() for field in first)
    width = int(first[1]) if has_header else len(first) - 1
    if width < 1 or (binary and not has_header):
        raise ValueError("its first line is neither a header nor a vector")
    found: dict[bytes, np.ndarray] = {}
    if binary:
        for word, data in _binary_entries(file, int(first[0]), width):
            if word in wanted:
                found.setdefault(word, np.frombuffer(data, "<f4"))
        return width, found
    if not has_header:
        np.array(first[1:], np.float32)  # raises for a file of something else
        file.seek(0)
    for line in file:
        if line.partition(b" ")[0] in wanted:
            word, *numbers = line.rstrip().rsplit(b" ", width)  # a few GloVe words hold spaces
            if len(numbers) != width:
                raise ValueError(f"{word.decode()!r} has {len(numbers)} numbers, not {width}")
            found.setdefault(word, np.array(numbers, np.float32))
    return width, found


def read_word_vectors(path: str | os.PathLike[str], words: Collection[str]) -> np.ndarray:
    """A row for each word, in one pass that keeps no others. An unknown word gets zeros.

    Reads GloVe and word2vec text files and, when named .bin, word2vec's binary form; each also
    as .gz. A word that is not there is tried with a capital ("I", "English").
    """
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"`word_vectors` must be a file. Received: {path}, which is not.")
    forms = [(word.encode(), word.capitalize().encode()) for word in words]
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            width, found = _read(file, ".bin" in path.suffixes, {f for pair in forms for f in pair})
    except (ValueError, EOFError, gzip.BadGzipFile) as error:
        raise ValueError(
            f"`word_vectors` must be a word2vec or GloVe file. Received: {path}, but {error}. "
            "A binary file's name must end in .bin or .bin.gz."
        ) from error
    vectors = np.zeros((len(forms), width), np.float32)
    for vector, (plain, capitalised) in zip(vectors, forms, strict=True):
        vector[:] = found.get(plain, found.get(capitalised, 0))
    require_finite(vectors, "word_vectors")
    return vectors


def look_up(
    words: list[str], source: str | os.PathLike[str] | None, encoder: TextEncoder | None
) -> np.ndarray:
    """From a file, from the encoder's token table, or, for None, by encoding each word alone."""
    if encoder is None:
        assert source is not None
        return read_word_vectors(source, words)
    if source is None:
        return encoder.encode(words)
    if not isinstance(encoder, TransformerEncoder):
        raise ValueError(
            f"`word_vectors={TOKEN_TABLE!r}` needs a transformer as `encoder`. Received: "
            f"{type(encoder).__name__}. Leave `word_vectors` out to encode each word alone."
        )
    return encoder.word_vectors(words)
