import io
import pickle
import tarfile
import zipfile

import numpy as np


def as_bytes(contents):
    return contents.encode() if isinstance(contents, str) else contents


def delimited(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\r\n" for row in rows)


def write_files(folder, files):
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(contents))
    return folder


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in files.items():
            archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(files, compression="gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, contents in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(as_bytes(contents))
            archive.addfile(entry, io.BytesIO(as_bytes(contents)))
    return buffer.getvalue()


class Call:
    """Pickles as `function(*arguments)`, followed by `state`."""

    def __init__(self, function, *arguments, state=None):
        self.reduced = (function, arguments, state)

    def __reduce__(self):
        return self.reduced


def data_frame(): ...
def block_manager(): ...
def new_index(): ...
def index(): ...


PANDAS_NAMES = {
    data_frame: "pandas.core.frame\nDataFrame",
    block_manager: "pandas.core.internals.managers\nBlockManager",
    new_index: "pandas.core.indexes.base\n_new_Index",
    index: "pandas.core.indexes.base\nIndex",
}


def pandas_1_pickle(columns):
    """A DataFrame as pandas 1.1 pickles it: one block for each type, under the key "0.14.1"."""
    rows = len(next(iter(columns.values())))
    by_type = {}
    for place, values in enumerate(columns.values()):
        numeric = all(type(value) in (int, float, bool) for value in values)
        array = np.array(values) if numeric else np.fromiter(values, object)
        by_type.setdefault(array.dtype, {})[place] = array
    blocks = [
        {"values": np.stack(list(arrays.values())), "mgr_locs": np.array(list(arrays))}
        for arrays in by_type.values()
    ]
    axes = [
        Call(new_index, index, {"data": labels, "name": None})
        for labels in (np.array(list(columns), object), np.arange(rows))
    ]
    manager = Call(block_manager, state=(axes, [], [], {"0.14.1": dict(axes=axes, blocks=blocks)}))  # noqa: C408
    contents = pickle.dumps(Call(data_frame, state={"_mgr": manager, "_typ": "dataframe"}), 3)
    for function, name in PANDAS_NAMES.items():
        contents = contents.replace(f"{__name__}\n{function.__name__}".encode(), name.encode())
    return contents.replace(b"numpy._core", b"numpy.core")
