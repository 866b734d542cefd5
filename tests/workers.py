"""Two worker processes on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def two_workers(arguments_for):
    """Start `python *arguments_for(index)` twice with TF_CONFIG set; kill what is left after."""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{port.getsockname()[1]}" for port in (a, b)]}
    with ExitStack() as stack:
        workers = []
        for index in range(2):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            worker = subprocess.Popen(
                [sys.executable, *map(str, arguments_for(index))],
                cwd=Path(__file__).parents[1],
                env=os.environ | {"TF_CONFIG": config, "no_proxy": "127.0.0.1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            stack.enter_context(worker)
            stack.callback(worker.kill)
            workers.append(worker)
        yield workers


def output_of(worker):
    out, err = worker.communicate(timeout=600)
    assert worker.returncode == 0, err
    return out
