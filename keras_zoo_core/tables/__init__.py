"""One reader and one writer for users' tables. Importing this does not import TensorFlow."""

from keras_zoo_core.tables.categories import read_labels, read_marks, read_speakers
from keras_zoo_core.tables.cells import joined_texts, read_texts
from keras_zoo_core.tables.columns import column_key, find_column, find_text_columns
from keras_zoo_core.tables.encodings import decode_text
from keras_zoo_core.tables.numbers import DEGREE_LIMITS, NumberReader
from keras_zoo_core.tables.reader import open_table, read_sources
from keras_zoo_core.tables.records import record_fields, screening_labels
from keras_zoo_core.tables.table import ReadOptions, Table, TableError
from keras_zoo_core.tables.writer import check_table_suffix, write_table

__all__ = [
    "DEGREE_LIMITS",
    "NumberReader",
    "ReadOptions",
    "Table",
    "TableError",
    "check_table_suffix",
    "column_key",
    "decode_text",
    "find_column",
    "find_text_columns",
    "joined_texts",
    "open_table",
    "read_labels",
    "read_marks",
    "read_sources",
    "read_speakers",
    "read_texts",
    "record_fields",
    "screening_labels",
    "write_table",
]
