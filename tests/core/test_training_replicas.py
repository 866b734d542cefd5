import json
import subprocess
import sys

import numpy as np
import pytest


@pytest.fixture(scope="module")
def results(request):
    command = [sys.executable, "-m", "tests.core.distributed_cases"]
    done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout.splitlines()[-1])
    assert results["replicas"] == 2
    return results


@pytest.mark.parametrize(
    "case",
    [
        "uneven batch",
        "empty replica, streamed",
        "global_clipnorm",
        "synchronised BatchNormalization",
    ],
)
def test_two_replicas_equal_one(results, case):
    one, two = results[case]
    np.testing.assert_allclose(two["weights"], one["weights"], atol=2e-5)
    for name in ("loss", "mae"):
        np.testing.assert_allclose(two["history"][name], one["history"][name], rtol=1e-4)
    assert one["history"]["loss"][0] != one["history"]["loss"][-1]
    assert one["frozen_unchanged"] and two["frozen_unchanged"]


def test_batch_normalization_survives_an_empty_replica(results):
    assert np.isfinite(results["BatchNormalization"]["weights"]).all()


@pytest.mark.parametrize("source", ["noise", "dropout"])
def test_each_replica_draws_its_own_noise(results, source):
    first, second = results[source]
    assert first != second
    first, second = results[f"{source} control"]
    assert first == second


def test_variables_from_outside_the_scope_are_refused(results):
    assert "inside `with strategy.scope():`" in results["outside the scope"]
