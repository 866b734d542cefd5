"""Keeps a costly result up to date, on demand or in a thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

Result = TypeVar("Result")


def in_background(work: Callable[[], None]) -> Future[None]:
    """Unlike an executor's thread, this one does not keep a program from ending."""
    future: Future[None] = Future()

    def run() -> None:
        try:
            work()
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Refitter(Generic[Result]):
    """Holds the last result of `compute`. Changes that arrive during a run share the next run."""

    def __init__(self, compute: Callable[[], Result], background: bool) -> None:
        self._compute, self._background = compute, background
        self._result = compute()
        self._is_outdated = self.is_running = False
        self._flags, self._computing = threading.Lock(), threading.Lock()

    def outdate(self) -> None:
        with self._flags:
            self._is_outdated = True
            if self._background and not self.is_running:
                self.is_running = True
                threading.Thread(target=self._run, daemon=True).start()

    def latest(self) -> Result:
        # A run that failed in the background is repeated here, so that the caller sees its error.
        if not self.is_running:
            self.wait()
        return self._result

    def wait(self) -> None:
        while self._update():
            pass

    def _run(self) -> None:
        try:
            self.wait()
        except BaseException:
            self.is_running = False
            raise

    def _update(self) -> bool:
        with self._computing:
            with self._flags:
                if not self._is_outdated:
                    self.is_running = False
                    return False
                self._is_outdated = False
            try:
                self._result = self._compute()
            except BaseException:
                self._is_outdated = True
                raise
            return True
