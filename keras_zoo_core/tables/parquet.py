"""Reading and writing Parquet."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from keras_zoo_core.files import scratch_folder
from keras_zoo_core.tables.cells import TEXT, as_strings, plain_values
from keras_zoo_core.tables.columns import distinct_names
from keras_zoo_core.tables.source import Source
from keras_zoo_core.tables.table import CHUNK_ROWS, Table, TableError


def open_parquet(source: Source) -> Table:
    path = source.path

    @contextmanager
    def opened() -> Iterator[pq.ParquetFile]:
        with source.open() as stream:
            try:
                yield pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            except (pa.ArrowException, OSError) as error:
                raise TableError(
                    f"{path} is not a readable Parquet file ({error}). Export it again, or name "
                    "its real format with --format."
                ) from error

    with opened() as file:
        columns = distinct_names(file.schema_arrow.names)

    def chunks() -> Iterator[pd.DataFrame]:
        first = 1
        with opened() as file:
            for batch in file.iter_batches(CHUNK_ROWS):
                arrays = map(pd.arrays.ArrowExtensionArray, batch.columns)
                index = range(first, first + batch.num_rows)
                yield pd.DataFrame(dict(zip(columns, arrays, strict=True)), index=index)
                first += batch.num_rows

    return Table(path, columns, chunks, unit="row")


def write_parquet(path: Path, chunks: Iterable[pd.DataFrame]) -> None:
    """A column's type is known only after its last value, so the chunks wait on disk."""
    types: dict[str, pa.DataType] = {}
    with scratch_folder() as folder:
        waiting = []
        for number, chunk in enumerate(chunks):
            table = pa.table({name: _to_arrow(column) for name, column in chunk.items()})
            for field in table.schema:
                types[field.name] = _common_type(types.get(field.name, field.type), field.type)
            waiting.append(Path(folder, f"{number}.parquet"))
            pq.write_table(table, waiting[-1])
        schema = pa.schema(types.items())
        with pq.ParquetWriter(path, schema) as writer:
            for file in waiting:
                table = pq.read_table(file)
                columns = [_cast(table[name], kind) for name, kind in types.items()]
                writer.write_table(pa.table(columns, schema=schema))


def _to_arrow(column: pd.Series) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return as_strings(plain_values(column))


def _common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    schemas = [pa.schema([("column", kind)]) for kind in (first, second)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return TEXT


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
    if kind == TEXT and column.type != kind:
        return as_strings(column.to_pylist())
    return column.cast(kind)
