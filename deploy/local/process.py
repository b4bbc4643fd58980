"""A child process on loopback that can be killed and started again."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

_PATIENCE_SECONDS = 120
_handed_out: set[int] = set()


def free_port() -> int:
    """Below the range for outgoing connections, which could take the port while its server is down."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))  # each has ports of its own
    while True:
        port = random.randrange(20_000 + worker, 32_000, 16)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            if port not in _handed_out:
                _handed_out.add(port)
                return port


class Process:
    def __init__(
        self,
        command: Sequence[object],
        log: Path,
        ready: Callable[[], object],
        *,
        environment: Mapping[str, str] | None = None,
        user: str | None = None,
        stop_signal: signal.Signals = signal.SIGTERM,
        leftovers: Path | None = None,
    ) -> None:
        """`ready` returns something true once the process serves. It may raise OSError until then.

        `leftovers` is a pattern of files that it leaves when it is killed.
        """
        self._leftovers = leftovers
        self.command, self.log = [str(word) for word in command], log
        self._ready, self._environment, self._user, self._stop_signal = ready, environment or {}, user, stop_signal
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def resident_bytes(self) -> int:
        assert self._child
        return int(Path(f"/proc/{self._child.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    @property
    def family(self) -> list[Path]:
        """Its folder in /proc, and those of its children."""
        assert self._child
        own = Path(f"/proc/{self._child.pid}")
        return [own, *(own.parent / pid for task in own.glob("task/*/children") for pid in task.read_text().split())]

    def launch(self) -> None:
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **self._environment},
                user=self._user,
                start_new_session=True,
            )

    def is_running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def wait_until_ready(self) -> None:
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while self.is_running() and time.monotonic() < give_up:
            with contextlib.suppress(OSError):
                if self._ready():
                    return
            time.sleep(0.1)
        raise RuntimeError(f"{self.log.stem} did not start:\n{self.log.read_text(errors='replace')[-3000:]}")

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def send(self, number: signal.Signals) -> None:
        if self._child:
            self._child.send_signal(number)

    def kill(self) -> None:
        """With its own children, as a container would die."""
        if self._child and self.is_running():
            os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()
        if self._leftovers:
            for path in self._leftovers.parent.glob(self._leftovers.name):
                path.unlink(missing_ok=True)

    def stop(self) -> int | None:
        """The exit status."""
        self.send(self._stop_signal)
        if self._child:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(30)
        self.kill()
        return self._child.returncode if self._child else None
