"""Runs a station behind its HTTP interface until it is told to stop."""

import asyncio
import contextlib
import gc
import logging
import shlex
import signal
import socket
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import uvicorn

from sightgate import telemetry
from sightgate.adapters.catalogue import Release
from sightgate.adapters.retry import every
from sightgate.errors import SightgateError
from sightgate.recipe import Recipe
from sightgate.rules.verdict import Outcome
from sightgate_review.accounts import listing
from sightgate_station.api import create_app
from sightgate_station.backends import Backend, is_plant, plant_backend, station_backend
from sightgate_station.feed import feed
from sightgate_station.gauges import export_gauges
from sightgate_station.lineup import SERVICES, check_setup
from sightgate_station.liveness import LOOK_SECONDS, Liveness
from sightgate_station.station import STALLED_SECONDS, Station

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


def listen(host: str, port: int, tls: Path | None = None) -> tuple[socket.socket, str]:
    """The bound socket and its URL. Port 0 takes a free one."""
    try:
        if tls:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(tls)
    except OSError as error:
        raise SightgateError(f"{tls} is not a readable PEM file with a private key and its certificate.") from error
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SightgateError(f"Cannot listen on {host}:{port}: {error.strerror}. Give another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    scheme = "https" if tls else "http"
    return listener, f"{scheme}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


@contextlib.asynccontextmanager
async def serving(
    station: Station, listener: socket.socket, tls: Path | None = None, *, has_metrics: bool = False
) -> AsyncIterator[asyncio.Task[None]]:
    """Yields a task that ends on SIGINT or SIGTERM."""
    has_servers = station.backend.state is None
    liveness = Liveness(partial(station.bus.stalled, STALLED_SECONDS), _failed_servers if has_servers else list)
    config = uvicorn.Config(
        create_app(station, lambda: liveness.is_alive),
        ssl_certfile=tls,
        log_config=None,
        access_log=False,
        lifespan="off",
        timeout_graceful_shutdown=5,
    )
    server = _Server(config)
    async with station.running():
        stopped = asyncio.create_task(server.serve([listener]))
        watchers = [asyncio.create_task(every(LOOK_SECONDS, "checking for a stall", liveness.look))]
        if has_metrics and "review" in station.services:
            watchers.append(asyncio.create_task(export_gauges(station.backend.database, has_kafka=has_servers)))
        try:
            yield stopped
        finally:
            for watcher in watchers:
                watcher.cancel()
            server.should_exit = True
            await stopped


def _failed_servers() -> list[str]:
    from sightgate_station.plant_checks import failed_servers

    return failed_servers()


def run_serve(
    recipes: Sequence[Recipe],
    services: Sequence[str],
    *,
    state: Path,
    host: str,
    port: int,
    metrics_port: int | None,
    tls: Path | None,
    jsonl: bool,
    keep_days: Mapping[Outcome, float],
    keep_records_days: float | None,
    spool_bytes: int,
) -> None:
    log = logging.StreamHandler()
    log.setFormatter(
        telemetry.JsonLines() if is_plant() else logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(handlers=[log])
    _log.setLevel(logging.INFO)
    # It warns of every client's session settings.
    logging.getLogger("asyncua").setLevel(logging.ERROR)
    check_setup(None if is_plant() else state, recipes, services or SERVICES)
    listener, url = listen(host, port, tls)

    async def serve(backend: Backend, has_metrics: bool) -> None:
        station = Station(
            backend,
            recipes,
            services=services or SERVICES,
            listeners=[feed(jsonl=jsonl)],
            keep_days=keep_days,
            keep_records_days=keep_records_days,
            cache=state,
            spool_bytes=spool_bytes,
        )
        for line, release in station.lines.items():
            _log.info("Line %s: %s", line, _describe(release))
        if "bridge" in services and not recipes:
            _log.warning("The bridge sends nothing, because it was given no --recipe.")
        if "review" in station.services and not listing(backend.database)["accounts"]:
            where = "" if is_plant() else f" --state {shlex.quote(str(state))}"
            _log.info("Nobody can sign in yet. Run: sightgate user add NAME --role admin --url %s%s", url, where)
        async with serving(station, listener, tls, has_metrics=has_metrics) as stopped:
            # A full collection would walk every imported module, and stop all parts meanwhile.
            gc.collect()
            gc.freeze()
            _log.info("Listening on %s", url)
            await stopped

    name = "-".join(["sightgate", *services])
    with (
        telemetry.exporting(name, (host, metrics_port) if metrics_port else None) as has_metrics,
        plant_backend() if is_plant() else station_backend(state) as backend,
    ):
        asyncio.run(serve(backend, has_metrics))


def _describe(release: Release) -> str:
    if (policy := release.policy) is None:
        return "no model, so every part is held and waits on the Collect page"
    risk = f"{policy.risk} risk" + (f", accepted by {policy.accepted_by}" if policy.accepted_by else "")
    return f"model {release.recipe.model}, {risk}; escapes {policy.bound}"
