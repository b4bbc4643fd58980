"""Runs a station behind its HTTP interface until it is told to stop."""

import asyncio
import contextlib
import logging
import signal
import socket
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from pathlib import Path

import uvicorn

from sightgate import telemetry
from sightgate.errors import SightgateError
from sightgate.recipe import Recipe
from sightgate.rules.verdict import Outcome
from sightgate_station.api import create_app, is_loopback
from sightgate_station.backends import Backend, is_plant, plant_backend, station_backend
from sightgate_station.feed import feed
from sightgate_station.station import SERVICES, Station

_log = logging.getLogger(__name__)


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


def run_serve(
    recipes: Sequence[Recipe],
    services: Sequence[str],
    *,
    state: Path,
    host: str,
    port: int,
    jsonl: bool,
    keep_days: Mapping[Outcome, float],
) -> None:
    log = logging.StreamHandler()
    log.setFormatter(
        telemetry.JsonLines() if is_plant() else logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(handlers=[log])
    _log.setLevel(logging.INFO)
    listener, url = listen(host, port)

    async def serve(backend: Backend) -> None:
        station = Station(
            backend, recipes, services=services or SERVICES, listeners=[feed(jsonl=jsonl)], keep_days=keep_days
        )
        for line, release in station.lines.items():
            policy = release.recipe.policy(release.card)
            risk = f"{policy.risk} risk" + (f", accepted by {policy.accepted_by}" if policy.accepted_by else "")
            _log.info("Line %s: model %s, %s; escapes %s", line, release.recipe.model, risk, policy.bound)
        async with serving(station, listener) as stopped:
            _log.info("Listening on %s", url)
            await stopped

    name = "-".join(["sightgate", *services])
    with telemetry.exporting(name), plant_backend() if is_plant() else station_backend(state) as backend:
        asyncio.run(serve(backend))
