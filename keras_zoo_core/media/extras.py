"""Optional dependencies."""

import importlib
from types import ModuleType


def import_extra(module: str, extra: str = "media") -> ModuleType:
    """Import a module of an extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs the `{extra}` extra, but `{module}` is not installed. "
            f'In the project\'s folder, run: pip install ".[{extra}]"'
        ) from error
