import threading

import pytest

from keras_mvae.review.refitting import Refitter


def test_changes_during_a_background_run_share_one_more_run():
    entered, release, runs = threading.Event(), threading.Event(), []

    def compute():
        if runs:
            entered.set()
            assert release.wait(60)
        runs.append(None)
        return len(runs)

    refitter = Refitter(compute, background=True)
    refitter.outdate()
    assert entered.wait(60)
    refitter.outdate()
    refitter.outdate()
    assert (refitter.latest(), refitter.is_running) == (1, True)
    release.set()
    refitter.wait()
    assert (refitter.latest(), refitter.is_running) == (3, False)


def test_a_failed_background_run_is_not_taken_for_a_result(monkeypatch):
    divisor, failed = [1], threading.Event()
    monkeypatch.setattr(threading, "excepthook", lambda _: failed.set())
    refitter = Refitter(lambda: 6 / divisor[0], background=True)
    divisor[0] = 0
    refitter.outdate()
    assert failed.wait(60)
    with pytest.raises(ZeroDivisionError):
        refitter.latest()
    divisor[0] = 2
    refitter.wait()
    assert refitter.latest() == 3
