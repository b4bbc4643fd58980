"""Runs a station behind its HTTP interface until it is told to stop."""

import asyncio
import contextlib
import signal
import socket
from collections.abc import AsyncIterator, Iterator

import uvicorn

from sightgate.errors import SightgateError
from sightgate_station.api import create_app, is_loopback
from sightgate_station.station import Station


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise the signal again as it stops, before the station has drained."""
        before = {number: signal.signal(number, self.handle_exit) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """The bound socket and its URL. Port 0 takes a free one."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SightgateError(f"Cannot listen on {host}:{port}: {error.strerror}. Give another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


@contextlib.asynccontextmanager
async def serving(station: Station, listener: socket.socket) -> AsyncIterator[asyncio.Task[None]]:
    """Yields a task that ends on SIGINT or SIGTERM."""
    app = create_app(station, loopback_only=is_loopback(listener.getsockname()[0]))
    config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=5)
    server = _Server(config)
    async with station.running():
        stopped = asyncio.create_task(server.serve([listener]))
        try:
            yield stopped
        finally:
            server.should_exit = True
            await stopped


async def serve_until_stopped(station: Station, listener: socket.socket) -> None:
    async with serving(station, listener) as stopped:
        await stopped
