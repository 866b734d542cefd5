"""Runs one piece of work in a new process with an empty cache."""

import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from multiprocessing import get_context
from typing import Any

# A setup loads data and imports libraries; only the work that it returns is timed. The work may
# return a score.
Work = Callable[[], Any]


@dataclass
class Timing:
    seconds: float
    peak_megabytes: int
    idle_megabytes: int
    score: float | None


def _peak_megabytes(who: int) -> int:
    return resource.getrusage(who).ru_maxrss // 1024


def _run(setup: str, *arguments: Any) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        import benchmarks.common  # noqa: F401  (its own cache of corpora stays where it is)

        os.environ["KERAS_ZOO_CACHE"] = folder
        module, function = setup.split(".")
        work = getattr(import_module(f"benchmarks.speed.{module}"), function)(*arguments)
        idle, start = _peak_megabytes(resource.RUSAGE_SELF), time.perf_counter()
        result = work()
        seconds = time.perf_counter() - start
    if isinstance(result, Timing):
        return result
    score = result if isinstance(result, float) else None
    return Timing(seconds, _peak_megabytes(resource.RUSAGE_SELF), idle, score)


def measure(setup: str, *arguments: Any) -> Timing:
    """Time the work of the setup "module.function"."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_run, setup, *arguments).result()
