"""JSON arrays and JSON Lines."""

import json
from collections.abc import Iterator

from keras_zoo_core.tables.cells import is_blank
from keras_zoo_core.tables.encodings import decode_text
from keras_zoo_core.tables.source import Source
from keras_zoo_core.tables.table import Cell, Table, TableError, table_of_mappings

MAX_JSON_BYTES = 2**30


def looks_like_json(source: Source) -> bool:
    start = "".join("".join(source.head[:5])[:200].split())
    return start.startswith(('{"', '[{"'))


def open_json(source: Source) -> Table:
    lines = [line for line in source.head if line.strip()]
    if len(lines) > 1 and lines[0].strip().startswith("{") and lines[0].strip().endswith("}"):
        return _open_json_lines(source)
    if not lines:
        raise TableError(f"{source.path} is empty. Check the export.")
    with source.open() as stream:
        content = stream.read(MAX_JSON_BYTES + 1)
    if len(content) > MAX_JSON_BYTES:
        raise TableError(
            f"{source.path} has more than {MAX_JSON_BYTES:,} bytes, the most for one JSON array. "
            "Export it as JSON Lines."
        )
    items = _items(_parsed(source, decode_text(content, source.path, source.encoding), 1))
    rows = [item if isinstance(item, dict) else {"text": item} for item in items]
    return table_of_mappings(source.path, lambda: enumerate(rows, 1), unit="item")


def _items(document: Cell) -> list[Cell]:
    """An array's items, also where an object wraps it, as in {"count": 2, "data": [...]}."""
    if isinstance(document, list):
        return document
    values = document.values() if isinstance(document, dict) and "text" not in document else []
    arrays = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    return arrays[0] if len(arrays) == 1 else [document]


def _open_json_lines(source: Source) -> Table:
    def objects() -> Iterator[tuple[int, dict[str, Cell]]]:
        for number, line in enumerate(source.lines(), 1):
            row = _parsed(source, line.strip(), number) if line.strip() else {}
            if not isinstance(row, dict):
                raise TableError(
                    f"{source.path}, line {number} is not a JSON object. JSON Lines has one on "
                    'each line, such as {"text": "..."}.'
                )
            if not all(map(is_blank, row.values())):
                yield number, row

    return table_of_mappings(source.path, objects)


def _parsed(source: Source, text: str, first_line: int) -> Cell:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise TableError(
            f"{source.path}, line {line} is not valid JSON ({getattr(error, 'msg', error)}). "
            "Correct it, or name the file's real format with --format."
        ) from error
