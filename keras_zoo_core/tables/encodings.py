"""From bytes to text. This is the only place where an encoding is detected."""

import io
import logging
import re
from typing import IO

import chardet

from keras_zoo_core.tables.table import TableError

log = logging.getLogger(__name__)

_SAMPLE_BYTES = 2**16
_BLOCK_BYTES = 2**20
_BETWEEN_CELLS = re.compile(rb"[,;\t\r\n]")
_SURE = 0.1
_USUAL = "Windows-1252"


def decode_text(data: bytes, name: object, encoding: str | None = None) -> str:
    """The text of a whole file. `name` stands for the file in messages."""
    encoding = encoding or detect_encoding(io.BytesIO(data), name)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise undecodable(name, encoding, error) from error


def detect_encoding(stream: IO[bytes], name: object, unless_unicode: str | None = None) -> str:
    sample = _beyond_ascii(stream)
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
    )
    encoding, confidence = guesses[0]["encoding"], guesses[0]["confidence"]
    if encoding and encoding.lower().startswith("utf"):
        return encoding
    as_utf8 = sample.decode(errors="replace")
    if len(re.findall(r"[^\x00-\x7f]", as_utf8)) > 2 * as_utf8.count("\ufffd"):
        # Any other encoding would garble all of its good characters for the sake of a few bad.
        raise undecodable(name, "UTF-8", UnicodeError("most of it is, but some bytes are not"))
    if unless_unicode:
        return unless_unicode
    if confidence < _SURE:  # as for a few accents. Only the usual encoding passes on so little.
        plausible = [g["encoding"] for g in guesses if g["confidence"] > confidence / 6]
        encoding = _USUAL if _USUAL in plausible else None
    if not encoding:
        raise undecodable(name, "UTF-8", UnicodeError("and its encoding is unclear"))
    log.warning("%s is read as %s; --encoding names another.", name, encoding)
    return encoding


def undecodable(name: object, encoding: str, error: UnicodeError) -> TableError:
    return TableError(
        f"{name} is not {encoding} text ({getattr(error, 'reason', error)}). Name its encoding "
        "with --encoding (cp1252, cp1251, shift_jis, gbk, utf-16-le, ...), or its format with "
        "--format."
    )


def _beyond_ascii(stream: IO[bytes]) -> bytes:
    """The first cells that tell encodings apart, however far into the file they are."""
    sample = bytearray()
    while len(sample) < _SAMPLE_BYTES and (block := stream.read(_BLOCK_BYTES)):
        block += stream.readline(64 * _BLOCK_BYTES)  # so that no character is cut in two
        if not block.isascii():
            for cell in _BETWEEN_CELLS.split(block):
                if len(sample) < _SAMPLE_BYTES and not cell.isascii():
                    sample += cell + b"\n"
    return bytes(sample)
