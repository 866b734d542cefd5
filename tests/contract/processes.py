"""New processes that have imported TensorFlow but never used it. They share one import."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import forkserver
from unittest import mock


@contextmanager
def new_process():
    """An executor with one process, in which oneDNN is on whatever the CPU."""
    forkserver.set_forkserver_preload(["keras_mvae", "keras_sal"])
    with mock.patch.dict(os.environ, TF_ENABLE_ONEDNN_OPTS="1", no_proxy="127.0.0.1"):
        forkserver.ensure_running()
    executor = ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"))
    executor.pid = executor.submit(os.getpid).result()
    try:
        yield executor
    finally:
        for child in multiprocessing.active_children():
            if child.pid == executor.pid:
                child.kill()  # a worker would wait for the one that died
        executor.shutdown()


def in_new_process(function, *arguments):
    with new_process() as process:
        return process.submit(function, *arguments).result(timeout=600)
