"""BibTeX entries as fields of plain text."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import count
from pathlib import Path

import bibtexparser
from bibtexparser.model import DuplicateFieldKeyBlock, Entry, ParsingFailedBlock
from pylatexenc.latex2text import LatexNodes2Text

from keras_zoo_core.tables.table import TableError

_ENTRY_START = re.compile(r"(?im)^\s*@(?!string|comment|preamble)\w+\s*[{(]")
# Only these are decoded. Databases leave % and & as they are, which LaTeX would swallow.
_MARKUP = re.compile(r"""\\(?:[`'^"~=.]|[a-z]\b ?)(?:\{\\?\w\}|\\?\w)|\\[a-zA-Z]+|\\.|[{}]""")
_decoded = cache(LatexNodes2Text().latex_to_text)


def bibtex_records(path: Path, text: str, first_line: int) -> Iterator[dict[str, list[str]]]:
    numbers = count()  # Exports repeat keys, and the parser would set such entries aside.
    text = _ENTRY_START.sub(lambda start: f"{start[0]}{next(numbers)}:", text)
    library = bibtexparser.parse_string(text, parse_stack=[])
    macros = {string.key: string.value for string in library.strings}
    for block in library.blocks:
        entry = block.ignore_error_block if isinstance(block, DuplicateFieldKeyBlock) else block
        lacks_a_comma = isinstance(entry, Entry) and any("\n" in f.key for f in entry.fields)
        if lacks_a_comma or isinstance(entry, ParsingFailedBlock):
            raise TableError(
                f"{path}, line {first_line + (block.start_line or 0)} begins a BibTeX entry that "
                "cannot be read. Check its braces and commas, or export the records as RIS."
            )
        if isinstance(entry, Entry):
            fields = {"entry_type": [entry.entry_type], "id": [entry.key.partition(":")[2]]}
            for field in entry.fields:
                name = field.key.lower()
                fields.setdefault(name, []).extend(
                    _values(name, macros.get(field.value, field.value))
                )
            yield fields


def _values(name: str, value: str) -> list[str]:
    value = " ".join(re.sub(r'(?s)^["{](.*)["}]$', r"\1", value).split())
    if name == "file":  # a path, perhaps with backslashes
        return [value]
    is_people = name in ("author", "editor")
    values = re.split(r" and (?![^{]*\})", value) if is_people else [value]
    return [_MARKUP.sub(lambda markup: _decoded(markup[0]), each).strip() for each in values]
