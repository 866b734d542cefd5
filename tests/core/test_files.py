import errno
import fcntl
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from keras_zoo_core import files
from keras_zoo_core.files import atomic_output, locked, private_cache, remove_abandoned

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


@pytest.fixture(params=["with locks", "without locks"])
def drive(request, monkeypatch, tmp_path):
    def refuse(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    if request.param == "without locks":
        monkeypatch.setattr(fcntl, "flock", refuse)
    return tmp_path


def test_an_output_is_written_and_not_taken_for_abandoned(drive):
    with atomic_output(drive / "out.csv") as temporary:
        temporary.write_text("rows")
        remove_abandoned.__wrapped__(drive)
    assert [(file.name, file.read_text()) for file in drive.iterdir()] == [("out.csv", "rows")]


def test_a_lock_has_one_holder_at_a_time(drive):
    with locked(drive / "marks"), pytest.raises(TimeoutError), locked(drive / "marks", timeout=0):
        pass
    with locked(drive / "marks", timeout=0):
        pass


def test_a_failed_write_names_its_file_and_a_failed_read_does_not(tmp_path):
    def failure(output, work):
        with pytest.raises(OSError) as raised, atomic_output(output) as temporary:
            work(temporary)
        return str(raised.value)

    output = tmp_path / "out.csv"
    assert "Cannot write /dev/full: No space" in failure("/dev/full", lambda p: p.write_text("a"))
    assert f"Cannot write {output}: " in failure(output, lambda p: (p / "part").write_text("a"))
    assert "Cannot write" not in failure(output, lambda _: (tmp_path / "input.csv").read_text())


@pytest.mark.parametrize(("platform", "is_private"), [("win32", False), ("linux", True)])
def test_an_output_inherits_no_private_access_list(tmp_path, monkeypatch, platform, is_private):
    """Python on Windows gives a folder made with mode 0o700 a list that its files keep."""
    modes, make = [], Path.mkdir
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(
        Path, "mkdir", lambda p, mode=0, **more: modes.append(mode) or make(p, **more)
    )
    with atomic_output(tmp_path / "out.csv"):
        assert (0o700 in modes) == is_private
