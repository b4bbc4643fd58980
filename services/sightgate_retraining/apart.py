"""Runs a function in a process of its own, at low priority: the line keeps its processor, and torch's memory goes."""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from sightgate.errors import SightgateError
from sightgate.progress import Progress

_REPORT_SECONDS = 0.25


class StoppedError(Exception):
    """The work was told to stop."""


class Watch(Progress):
    """How far some work is, here or in its process. Any thread may read it, or stop the work."""

    def __init__(self) -> None:
        self.step, self.share = "Starting", 0.0
        self.notes: list[str] = []
        self._stopped = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None

    def note(self, message: str) -> None:
        self.notes.append(message)

    def track[T](self, items: Iterable[T], label: str, total: int) -> Iterator[T]:
        for done, item in enumerate(items):
            self._reach(label, done / total)
            yield item

    def stop(self) -> None:
        self._stopped.set()
        if self._process:
            self._process.kill()

    def run_apart[R](self, function: Callable[[Progress], R]) -> R:
        """`function` must be picklable. Its SightgateError is raised here."""
        with subprocess.Popen(
            # -P keeps files in the working folder from standing in for modules.
            [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.run_here()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the service, which then ends this process
        ) as process:
            self._process = process
            try:
                result: R = self._converse(process, function)
            except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
                self._reach(self.step, self.share)
                raise SightgateError("Its process failed or ran out of memory. See the service's log.") from error
            finally:
                process.kill()
        return result

    def _converse(self, process: subprocess.Popen[bytes], function: Callable[[Progress], object]) -> Any:
        assert process.stdin
        assert process.stdout
        with process.stdin:
            pickle.dump(function, process.stdin)
        while True:
            match pickle.load(process.stdout):
                case ("step", label, share):
                    self._reach(label, share)
                case ("note", message):
                    self.note(message)
                case ("error", message):
                    raise SightgateError(message)
                case ("result", result):
                    return result

    def _reach(self, step: str, share: float) -> None:
        if self._stopped.is_set():
            raise StoppedError
        self.step, self.share = step, share


class _Reporter(Progress):
    """Writing fails once the service is gone, so the process does not outlive it."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe

    def send(self, *message: object) -> None:
        pickle.dump(message, self._pipe)
        self._pipe.flush()

    def note(self, message: str) -> None:
        self.send("note", message)

    def track[T](self, items: Iterable[T], label: str, total: int) -> Iterator[T]:
        self.send("step", label, 0.0)
        reported = time.monotonic()
        for done, item in enumerate(items):
            if time.monotonic() - reported > _REPORT_SECONDS:
                self.send("step", label, done / total)
                reported = time.monotonic()
            yield item


def run_here() -> None:
    if os.name == "posix":
        os.nice(10)
    reporter = _Reporter(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # what a library prints must not end up among the messages
    try:
        reporter.send("result", pickle.load(sys.stdin.buffer)(reporter))
    except SightgateError as error:
        reporter.send("error", str(error))
    except ModuleNotFoundError as error:
        reporter.send("error", f"Training needs {error.name}. Install Sightgate's 'train' extra on this host.")
