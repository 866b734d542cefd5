"""TensorFlow Hub text modules."""

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from numpy.typing import ArrayLike

from keras_zoo_core.encoders.base import Reference, TextEncoder, content_revision


class HubEncoder(TextEncoder):
    """A Hub module that maps a batch of strings to vectors. Using it runs the module's graph."""

    def __init__(self, handle: str, prefix: str = "") -> None:
        import tensorflow_hub as hub  # slow, and it imports Keras 2

        self.handle = handle
        self.prefix = prefix
        self._folder = Path(hub.resolve(handle))
        graph = self._folder / "saved_model.pb"
        if not graph.is_file():
            raise ValueError(
                f"`encoder` must be a Hub handle or a SavedModel folder. Received: {handle!r}, "
                "which holds no saved_model.pb."
            )
        self.revision = content_revision(
            [graph, *self._folder.glob("variables/*"), *self._folder.glob("assets/*")]
        )

    @cached_property
    def _module(self) -> Callable[..., ArrayLike]:
        import tensorflow_hub as hub

        if find_spec("tensorflow_text"):
            import_module("tensorflow_text")  # registers the ops that multilingual modules use
        return hub.load(str(self._folder))

    def reference(self) -> Reference:
        return {
            "kind": "tfhub",
            "name": self.handle,
            "revision": self.revision,
            "prefix": self.prefix,
        }

    def _compute(self, texts: list[str]) -> ArrayLike:
        import tensorflow as tf

        return self._module(tf.constant([self.prefix + text for text in texts]))
