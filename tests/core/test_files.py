import signal
import subprocess
import sys

import pytest

from keras_zoo_core.files import atomic_output, private_cache, remove_abandoned

WRITER = """
import argparse, sys, time
from keras_zoo_cli.running import run
from keras_zoo_core.files import atomic_output

def write(arguments):
    with atomic_output(sys.argv[1]) as temporary:
        temporary.write_text("a user's rows")
        print("writing", flush=True)
        time.sleep(60)

parser = argparse.ArgumentParser()
parser.set_defaults(command="write", quiet=True, debug=False, parse_intermixed=None)
run(parser, [], "__main__")
"""


@pytest.fixture
def writer(tmp_path, request):
    with subprocess.Popen(
        [sys.executable, "-c", WRITER, tmp_path / "out.csv"],
        cwd=request.config.rootpath,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # even under nohup
    ) as process:
        assert process.stdout.readline() == b"writing\n"
        yield process
        process.kill()


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_hang_up_leaves_nothing(writer, tmp_path, number):
    assert list(tmp_path.iterdir())
    writer.send_signal(number)
    writer.wait()
    assert not list(tmp_path.iterdir())


def test_the_next_run_clears_up_after_a_kill_and_not_before(writer, tmp_path):
    def next_run():
        remove_abandoned.cache_clear()
        with atomic_output(tmp_path / "other.csv"):
            pass
        return sorted(path.name for path in tmp_path.rglob("*.csv"))

    assert next_run() == ["other.csv", "output.csv"]
    assert next(tmp_path.glob("*/output.csv")).parent.stat().st_mode & 0o077 == 0
    writer.kill()
    writer.wait()
    assert next_run() == ["other.csv"]
    assert len(list(tmp_path.iterdir())) == 1


def test_a_cache_is_private_even_if_it_was_not(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_ZOO_CACHE", str(tmp_path))
    (tmp_path / "old").mkdir()
    (tmp_path / "old").chmod(0o755)
    assert [private_cache(name).stat().st_mode & 0o777 for name in ("old", "new")] == [0o700] * 2
