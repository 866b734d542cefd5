"""The networks' benchmarks, at their quick sizes."""

import numpy as np
import pytest

from benchmarks import devices, digits
from benchmarks.speed import networks

pytestmark = pytest.mark.filterwarnings("ignore:.*found no GPU", "ignore:No latent unit")


@pytest.mark.parametrize(
    ("benchmark", "row"),
    [(digits, "| mixture_of_experts | Ours |"), (networks, "| `FusedAdam` |"), (devices, "agrees")],
    ids=["digits", "speed", "devices"],
)
def test_a_quick_run_prints_its_tables(benchmark, row, capsys):
    benchmark.main(["--quick"])
    assert row in capsys.readouterr().out


@pytest.mark.parametrize("wrong", [0.06, np.nan])
def test_the_machine_check_fails_on_a_result_that_differs(wrong, monkeypatch, capsys):
    check = devices.Check(lambda strategy, epochs: wrong if strategy else 0.0, limit=0.05)
    monkeypatch.setattr(devices, "CHECKS", {"made up": check})
    with pytest.raises(SystemExit, match="1"):
        devices.main([])
    assert "DIFFERS" in capsys.readouterr().out
