"""ASReview, run by the interpreter that KERAS_ZOO_PEERS names, or else by this one."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import cached
from benchmarks.one_class.suite import Task


@cached
def _orders(jobs: str) -> list[list[int]]:
    python = os.environ.get("KERAS_ZOO_PEERS", sys.executable)
    command = [python, "-P", str(Path(__file__).with_name("asreview_peer.py"))]
    with tempfile.TemporaryDirectory() as folder:  # ASReview leaves a file where it runs
        return json.loads(subprocess.check_output(command, input=jobs, text=True, cwd=folder))


def asreview_orders(jobs: list[Task], batch: int) -> list[list[int]]:
    """Each pile's rows in the order in which ASReview offers them, up to the last match."""
    given = [
        {"examples": j.examples, "pile": j.pile, "labels": (1 * j.truth).tolist(), "batch": batch}
        for j in jobs
    ]
    return _orders(json.dumps(given))
