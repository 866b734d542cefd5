import json
import signal

import numpy as np

from tests.core.worker_program import run
from tests.workers import output_of, two_workers


def test_two_workers_survive_a_kill_and_equal_one_process(tmp_path):
    alone, *folders = (tmp_path / name for name in ("alone", "chief", "other"))
    for folder in (alone, *folders):
        folder.mkdir()
    program = ["-m", "tests.core.worker_program"]

    with two_workers(lambda index: [*program, folders[index], 2]) as (_chief, other):
        _, messages = other.communicate(timeout=600)
        assert other.returncode == -signal.SIGKILL, messages
    assert not (folders[0] / "model.keras").exists()

    with two_workers(lambda index: [*program, folders[index]]) as workers:
        results = [json.loads(output_of(worker).splitlines()[-1]) for worker in workers]

    expected = run(None, alone)
    assert results[0] == results[1]
    assert results[0]["epochs"] == [2, 3]
    for name in ("weights", "sum"):
        np.testing.assert_allclose(results[0][name], expected[name], atol=1e-5)
    for name in ("loss", "mae", "val_loss", "val_mae"):
        np.testing.assert_allclose(results[0]["history"][name], expected["history"][name], 1e-4)
    assert {path.name for path in folders[0].iterdir()} == {"checkpoints", "log.csv", "model.keras"}
    assert not list(folders[1].iterdir())
