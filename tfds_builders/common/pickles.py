"""Read pickled arrays and pandas 1.x DataFrames without running anything that the file names.

No name in a file is imported. Each allowed name gets a stand-in from this module, because the
real ones are unsafe too: `numpy.ndarray` takes any bytes as object pointers.
"""

import datetime
import io
import math
import pickle
import pickletools
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tfds_builders.common.errors import SourceError

# What a damaged or foreign pickle can raise while it is read or taken apart.
_MALFORMED = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    RecursionError,
    TypeError,
    ValueError,
    pickle.UnpicklingError,
)


def load_pickle(contents: bytes, where: object) -> Any:
    """Return the plain containers, numbers, strings and arrays in a pickle."""
    try:
        _check_memo(contents)
        return _Unpickler(io.BytesIO(contents), encoding="latin1").load()
    except _MALFORMED as error:
        raise SourceError(
            f"{where} is not a pickle of plain data: {error}. Use the original file."
        ) from error


def load_frame(contents: bytes, where: object) -> pd.DataFrame:
    """Return a pickled DataFrame's columns, without its index."""
    frame = load_pickle(contents, where)
    try:
        manager = frame.state.get("_mgr") or frame.state["_data"]
        if manager.arguments:  # Since pandas 1.3.
            blocks, axes = manager.arguments[:2]
            placed = [block.arguments[:2] for block in blocks]
        else:
            layout = manager.state[3]["0.14.1"]
            axes = layout["axes"]
            placed = [(block["values"], block["mgr_locs"]) for block in layout["blocks"]]
        names = _values(axes[0])
        columns = {
            name: pd.Series(column, dtype=column.dtype)
            for values, places in placed
            for name, column in zip(names[places], np.atleast_2d(_values(values)), strict=True)
        }
        return pd.DataFrame({name: columns[name] for name in names})
    except _MALFORMED as error:
        raise SourceError(
            f"{where} must hold a pandas DataFrame of plain columns, but does not ({error!r}). "
            "Use the original file."
        ) from error


def _check_memo(contents: bytes) -> None:
    """The unpickler fills a table up to any slot that a file names: gigabytes, for five bytes."""
    for opcode, slot, _ in pickletools.genops(contents):
        if opcode.name in ("PUT", "LONG_BINPUT") and (slot or 0) > len(contents):
            raise ValueError(f"it stores a value in slot {slot}, past its own length")


class _Record:
    """Stands in for any pandas class or function, and only keeps what it is given."""

    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: object) -> "_Record":
        record = super().__new__(cls)
        record.arguments = arguments
        return record

    def __setstate__(self, state: object) -> None:
        self.state = state

    def __call__(self, *arguments: object) -> "_Record":
        return _Record(*arguments)


def _values(stored: Any) -> np.ndarray:
    """Return the array inside an index, or inside a date or categorical column."""
    if isinstance(stored, np.ndarray):
        return np.asarray(stored)
    if stored.state is None:
        return _values(stored.arguments[1]["data"])
    if isinstance(stored.state, dict):
        dtype: Any = stored.state.get("_dtype")
        array = stored.state.get("_codes", stored.state.get("_data"))
    else:
        dtype, array = stored.state[:2]
    if type(dtype).__name__ == "CategoricalDtype":
        categories = np.append(_values(dtype.state["categories"]).astype(object), [None])
        return categories[array]  # A missing value has the code -1.
    return _values(array)


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biufSUOM]\d+", code):
            raise ValueError(f"arrays of type {code!r} are not allowed")
        self.dtype = np.dtype("O" if code[0] == "O" else code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if self.dtype.kind == "M":
            self.dtype = np.dtype(f"M8[{_bytes(state[8][1][0]).decode()}]")
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray):
    def __setstate__(self, state: Any) -> None:
        _, shape, described, fortran, data = state
        if type(described) is not _Dtype:
            raise ValueError("an array has no plain type")
        if described.dtype.hasobject and len(data) != math.prod(shape):
            raise ValueError("an array's shape and contents disagree")
        contents = data if described.dtype.hasobject else _bytes(data)
        super().__setstate__((1, shape, described.dtype, fortran, contents))


def _bytes(data: Any = b"", *_: object) -> bytes:
    """Protocol 2 and Python 2 store bytes as Latin-1 text."""
    if isinstance(data, bytes | bytearray):
        return bytes(data)
    return str.encode(data, "latin1")


def _from_buffer(data: Any, described: _Dtype, shape: Any, order: Any) -> np.ndarray:
    return np.frombuffer(_bytes(data), described.dtype).reshape(shape, order=order)


_STAND_INS: dict[str, Callable[..., object]] = {
    "_codecs.encode": _bytes,
    "builtins.bytes": _bytes,
    "builtins.slice": slice,
    "datetime.date": datetime.date,
    "datetime.datetime": datetime.datetime,
    "datetime.timedelta": datetime.timedelta,
    "datetime.timezone": datetime.timezone,
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(0),
    "numpy.core.multiarray.scalar": lambda kind, data: _from_buffer(data, kind, (), "C").item(),
    "numpy.core.numeric._frombuffer": _from_buffer,
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Record,
    "pandas._libs.tslibs.timestamps.Timestamp": lambda ns, *_: np.datetime64(ns, "ns"),
    "pandas._libs.tslibs.timestamps._unpickle_timestamp": lambda ns, *_: np.datetime64(ns, "ns"),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Callable[..., object]:
        # Both are new objects each time, since a pickle can also assign to what it names.
        known = f"{module}.{name}".replace("._core.", ".core.").replace("__builtin__", "builtins")
        if known in _STAND_INS:
            return partial(_STAND_INS[known])
        if known.startswith(("pandas.", "pytz.")) or known == "functools.partial":
            return type(name, (_Record,), {})
        raise pickle.UnpicklingError(f"it names {module}.{name}, which is not allowed")
