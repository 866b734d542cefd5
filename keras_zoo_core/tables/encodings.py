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
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-32", "mac-roman", "koi8-r", "euc_jis_2004"),
    *("gb18030", "big5hkscs", "cp874", "cp932", "cp949", *(f"cp{n}" for n in range(1250, 1259))),
)
_USUAL = "Windows-1252"
_LEAD, _LEAD_OF_USUAL = 0.05, 0.002  # in chardet's confidence


def decode_text(data: bytes, name: object, encoding: str | None = None) -> str:
    """The text of a whole file. `name` stands for the file in messages."""
    encoding = encoding or detect_encoding(io.BytesIO(data), name)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise undecodable(name, encoding, error) from error


def detect_encoding(
    stream: IO[bytes], name: object, unless_unicode: str | None = None, group: str | None = None
) -> str:
    """An older encoding is taken only if it is well ahead of all that would read otherwise.

    `group` stands for the file in the warning, so that a thousand files give the same one.
    """
    sample = _beyond_ascii(stream)
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_ENCODINGS, prefer_superset=True
    )
    best = guesses[0]["encoding"] or "utf-8"
    if best.lower().startswith("utf"):
        return best
    as_utf8 = sample.decode(errors="replace")
    if len(re.findall(r"[^\x00-\x7f]", as_utf8)) > 2 * as_utf8.count("\ufffd"):
        # Any other encoding would garble all of its good characters for the sake of a few bad.
        raise undecodable(name, "UTF-8", UnicodeError("most of it is, but some bytes are not"))
    if unless_unicode:
        return unless_unicode
    confidences = {guess["encoding"] or best: guess["confidence"] for guess in guesses}
    reading = sample.decode(best, "replace")
    rival = next((e for e in confidences if sample.decode(e, "replace") != reading), "another")
    is_usual = sample.decode(_USUAL, "replace") == reading
    lead = confidences[best] - confidences.get(rival, 0)
    if lead < (_LEAD_OF_USUAL if is_usual else _LEAD):
        raise undecodable(name, "UTF-8", UnicodeError(f"it may be {best} or {rival}"))
    encoding = _USUAL if is_usual else best
    log.warning("%s is read as %s; --encoding names another.", group or name, encoding)
    return encoding


def undecodable(name: object, encoding: str, error: UnicodeError) -> TableError:
    return TableError(
        f"{name} is not {encoding} text ({getattr(error, 'reason', error)}). Name its encoding "
        "with --encoding (cp1252, mac_roman, cp1254, shift_jis, utf-16-le, ...), or save it "
        "as UTF-8. If it is not text, name its format with --format."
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
