import os
import socket
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest
import tensorflow as tf

from keras_zoo_core.training import describe_devices, resolve_strategy
from tests.contract.processes import in_new_process, new_process
from tests.core import distributed_cases as cases


@cache
def on_one_device(case):
    return case(None)


@pytest.fixture(scope="module")
def on_two_devices():
    return in_new_process(cases.on_two_devices)


@pytest.mark.parametrize("case", cases.CASES, ids=lambda case: case.__name__)
def test_two_devices_give_the_results_of_one(on_two_devices, case):
    np.testing.assert_allclose(on_two_devices[case], on_one_device(case), atol=1e-4)


@pytest.mark.parametrize("source", ["noise", "dropout"])
def test_each_replica_draws_its_own_noise(on_two_devices, source):
    assert not np.array_equal(*on_two_devices[source])
    assert np.array_equal(*on_two_devices[f"{source} control"])


def test_the_finder_trains_under_its_strategy(on_two_devices):
    used_it, rejected = on_two_devices["finder"]
    assert used_it and rejected > 0.8


def mirror_one_cpu():
    tf.config.set_visible_devices([], "GPU")
    with pytest.warns(UserWarning, match=r"found no GPU.*\[gpu\]"):
        return describe_devices("mirrored"), describe_devices()


def growth_when_tensorflow_starts():
    os.environ.pop("TF_FORCE_GPU_ALLOW_GROWTH", None)
    seen, start = [], tf.config.list_logical_devices

    def watched(kind):
        seen.append(os.environ.get("TF_FORCE_GPU_ALLOW_GROWTH"))
        return start(kind)

    tf.config.list_logical_devices = watched
    resolve_strategy("mirrored")
    return seen[0]


def test_a_strategy_lets_gpu_memory_grow_before_it_starts_tensorflow():
    assert in_new_process(growth_when_tensorflow_starts) == "true"


def test_devices_are_named_and_a_missing_gpu_is_reported(on_two_devices):
    assert on_two_devices["devices"] == "the CPU, as 2 logical devices"
    assert in_new_process(mirror_one_cpu) == ("the CPU", "the CPU")


def test_strategy_names(monkeypatch):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    with pytest.raises(ValueError, match="strategy must be None.*received 'tpu'"):
        resolve_strategy("tpu")
    with pytest.raises(ValueError, match="needs the TF_CONFIG"):
        resolve_strategy("multi_worker")


@contextmanager
def two_workers(folders, die_at=None):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        addresses = [f"127.0.0.1:{port.getsockname()[1]}" for port in (a, b)]
    with new_process() as chief, new_process() as other:
        yield [
            process.submit(cases.as_worker, addresses, index, folders[index], die_at)
            for index, process in enumerate((chief, other))
        ]


def test_two_workers_survive_a_kill_and_equal_one_process(tmp_path_factory):
    folders = [tmp_path_factory.mktemp(name) for name in ("chief", "other")]
    with two_workers(folders, die_at=2) as (_, other), pytest.raises(BrokenProcessPool):
        other.result(timeout=600)
    assert not (folders[0] / "model.keras").exists()

    with two_workers(folders) as workers:
        chief, other = (worker.result(timeout=600) for worker in workers)
    # The chief may have saved the third epoch before it noticed.
    assert chief["epochs"] == other["epochs"] and chief["epochs"] in ([2, 3], [3])
    assert chief["devices"].endswith("on each of 2 workers")
    for case in cases.uneven_batch_with_clipping, cases.sal:
        np.testing.assert_array_equal(chief[case], other[case])
        np.testing.assert_allclose(chief[case], on_one_device(case), atol=1e-4)
    assert {path.name for path in folders[0].iterdir()} == {"checkpoints", "log.csv", "model.keras"}
    assert not list(folders[1].iterdir())
