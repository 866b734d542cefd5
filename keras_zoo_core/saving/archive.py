"""The model file: a `.keras` archive that is read as data only, without TensorFlow.

The state lies among the archive's assets, as JSON and `.npy` arrays. No name in a file is ever
imported.
"""

import io
import json
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from keras_zoo_core.cluster import is_chief
from keras_zoo_core.files import atomic_output

FORMAT_VERSION = 3
MAX_ARCHIVE_BYTES = 16 * 2**30
MAX_JSON_BYTES = 256 * 2**20

_REGISTERED_NAME = "keras_zoo>SavedState"
_ARRAY_KEY = "__array__"
_LOADERS = {
    "OneClassTextClassifier": "keras_mvae.OneClassTextClassifier.load",
    "TextSorter": "keras_mvae.TextSorter.load",
    "sentiment model": "keras_sal.load_model",
}


class ModelFileError(ValueError):
    """A file is not a model that this version can load."""


def how_to_open(kind: str) -> str:
    loader = _LOADERS.get(kind, "keras_zoo_core.saving.load_state")
    return f"This file holds a {kind}, not a bare network. Open it with {loader}(path)."


def save_state(path: str | os.PathLike[str], kind: str, state: Mapping[str, Any]) -> None:
    """Write a tree of JSON values and numpy arrays. The same state gives the same bytes.

    Tuples come back as lists. Among several workers, only the chief writes.
    """
    if not is_chief():
        return
    config = {
        # Keras quotes this config when it does not know the class.
        "note": how_to_open(kind),
        "module": "keras_zoo_core.saving.saved_state",
        "class_name": "SavedState",
        "registered_name": _REGISTERED_NAME,
        "config": {"kind": kind, "format_version": FORMAT_VERSION},
    }
    with atomic_output(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        # A bare ZipInfo carries a fixed date.
        archive.writestr(zipfile.ZipInfo("metadata.json"), json.dumps({"keras_version": "3"}))
        archive.writestr(zipfile.ZipInfo("config.json"), json.dumps(config))
        for name, content in _encode_assets(state):
            archive.writestr(zipfile.ZipInfo(f"assets/{name}"), content)


def load_state(path: str | os.PathLike[str], kind: str) -> dict[str, Any]:
    """Read what `save_state` wrote; raise `ModelFileError` for any other file."""
    with _ModelArchive(path) as archive:
        archive.require_kind(kind)
        return _decode_assets(lambda name: archive.zip.open(f"assets/{name}"))


def format_version(path: str | os.PathLike[str], kind: str) -> int:
    """The format in which a model file was written."""
    with _ModelArchive(path) as archive:
        return archive.require_kind(kind)


def model_kind(path: str | os.PathLike[str], *kinds: str) -> str:
    """Which of `kinds` a model file holds."""
    with _ModelArchive(path) as archive:
        archive.require_kind(*kinds)
        return json.loads(archive.zip.read("config.json"))["config"]["kind"]


@contextmanager
def reading_model(path: str | os.PathLike[str]) -> Iterator[None]:
    """Blame the file when its state does not fit together."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise ModelFileError(
            f"{path} is damaged ({error!r}). Copy it again, or train it anew."
        ) from error


def _encode_assets(state: Mapping[str, Any]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file that holds `state`."""
    arrays: list[np.ndarray] = []
    tree = json.dumps(_to_json(state, arrays, "state")).encode()
    if len(tree) > MAX_JSON_BYTES:
        raise ValueError(
            f"state may hold {MAX_JSON_BYTES:,} bytes outside arrays; received {len(tree):,}. "
            "Store long lists as numpy arrays."
        )
    yield "state.json", tree
    for index, array in enumerate(arrays):
        content = io.BytesIO()
        np.lib.format.write_array(content, np.asarray(array, order="C"), allow_pickle=False)
        yield f"{index}.npy", content.getvalue()


def _decode_assets(open_asset: Callable[[str], IO[bytes]]) -> dict[str, Any]:
    """Rebuild a state from the files of `_encode_assets`."""

    @cache  # A file that names one array many times costs no more memory.
    def read_array(index: int) -> np.ndarray:
        with open_asset(f"{index}.npy") as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    def restore(node: dict[str, Any]) -> Any:
        return read_array(int(node[_ARRAY_KEY])) if _ARRAY_KEY in node else node

    with open_asset("state.json") as stream:
        return dict(json.load(stream, object_hook=restore))


def _to_json(node: Any, arrays: list[np.ndarray], where: str) -> Any:
    if isinstance(node, np.generic):
        node = node.item()
    if node is None or isinstance(node, str | int | float):
        return node
    if isinstance(node, np.ndarray) and not node.dtype.hasobject:
        arrays.append(node)
        return {_ARRAY_KEY: len(arrays) - 1}
    if isinstance(node, list | tuple):
        return [_to_json(item, arrays, f"{where}[{index}]") for index, item in enumerate(node)]
    if isinstance(node, Mapping) and all(isinstance(k, str) and k != _ARRAY_KEY for k in node):
        return {key: _to_json(item, arrays, f"{where}[{key!r}]") for key, item in node.items()}
    raise TypeError(
        f"{where} must be a JSON value (with string keys) or a numpy array that holds no Python "
        f"objects; received {type(node).__name__}. Convert it before saving."
    )


class _ModelArchive:
    """An open model file. Whatever goes wrong inside the block is blamed on the file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def __enter__(self) -> "_ModelArchive":
        if not self.path.is_file():
            raise FileNotFoundError(f"There is no model file at {self.path}. Check the path.")
        try:
            self.zip = zipfile.ZipFile(self.path)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise ModelFileError(
                f"{self.path} is truncated or is not a .keras archive. Copy it again, or give "
                "a file written by `save` or `fit`."
            ) from error
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.zip.close()
        if isinstance(error, Exception) and not isinstance(error, ModelFileError):
            raise ModelFileError(
                f"{self.path} is damaged ({error}). Copy it again, or train it anew."
            ) from error

    def require_kind(self, *kinds: str) -> int:
        """Check the header, and return its format version."""
        self._require_bounded()
        config = json.loads(self.zip.read("config.json")) if self._has("config.json") else {}
        if config.get("registered_name") != _REGISTERED_NAME:
            raise ModelFileError(
                f"{self.path} was not written by keras-multimodal-zoo. Give a file written by "
                "`save` or `fit`; open other Keras models with keras.saving.load_model."
            )
        header = config["config"]
        if header["format_version"] > FORMAT_VERSION:
            raise ModelFileError(
                f"{self.path} has the newer format version {header['format_version']}; this "
                f"version reads up to {FORMAT_VERSION}. Upgrade keras-multimodal-zoo."
            )
        if header["kind"] not in kinds:
            raise ModelFileError(
                f"{self.path} holds a {header['kind']!r}, not a {kinds[0]!r}. Load it with the "
                "class or command that wrote it."
            )
        return header["format_version"]

    def _has(self, name: str) -> bool:
        return name in self.zip.namelist()

    def _require_bounded(self) -> None:
        members = self.zip.infolist()
        unpacked = sum(member.file_size for member in members)
        json_bytes = sum(m.file_size for m in members if m.filename.endswith(".json"))
        # Our archives are not compressed, so one that grows much when unpacked is not ours.
        limit = min(MAX_ARCHIVE_BYTES, 10 * self.path.stat().st_size + 2**20)
        if unpacked > limit or json_bytes > MAX_JSON_BYTES + 2**20:
            raise ModelFileError(
                f"{self.path} is too large: it unpacks to {unpacked:,} bytes. A model file may "
                f"hold {MAX_ARCHIVE_BYTES:,} bytes, {MAX_JSON_BYTES:,} of them JSON, and at most "
                "ten times its own size. Give a file written by `save` or `fit`."
            )
