"""The station's HTTP interface."""

import asyncio
import contextlib
import ipaddress
import logging
import time
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.types import ASGIApp, Receive, Scope, Send

from sightgate.adapters import queries
from sightgate.events.public import decision_json
from sightgate_ingest import upload
from sightgate_station.station import Station

_POLL_SECONDS = 0.05
_log = logging.getLogger(__name__)


def create_app(station: Station, *, loopback_only: bool) -> FastAPI:
    # The interactive docs would load scripts from a CDN.
    # FastAPI's own spans would start a second trace for each part.
    app = FastAPI(title="Sightgate station", docs_url=None, redoc_url=None, telemetry={"tracing": False, "logs": False})
    app.add_middleware(_NoOtherSites, loopback_only=loopback_only)
    for outage in (OSError, DBAPIError, PoolTimeoutError):
        app.add_exception_handler(outage, _unavailable)
    if "ingest" in station.services:
        app.include_router(upload.router(station.intake))
        app.include_router(_results(station))

    @app.get("/health")
    async def health(response: Response) -> dict[str, Any]:
        """503 while a handler or a watched folder makes no progress."""
        stalled = station.stalled()
        response.status_code = 503 if stalled else 200
        lines = {line: {"recipe": r.version, "model": r.recipe.model} for line, r in station.lines.items()}
        return {"stalled": stalled, "lines": lines}

    return app


async def _unavailable(request: Request, error: Exception) -> Response:
    _log.warning("%s %s failed: %s", request.method, request.url.path, getattr(error, "orig", error))
    what = "object store" if isinstance(error, OSError) else "ledger"
    return JSONResponse({"detail": f"The {what} is down or full. Try again shortly."}, 503, {"Retry-After": "1"})


def _results(station: Station) -> APIRouter:
    routes, database = APIRouter(), station.backend.database

    @routes.get("/inspections/{inspection}")
    async def standing_decision(
        inspection: str, response: Response, wait: Annotated[float, Query(ge=0, le=300)] = 0
    ) -> dict[str, Any]:
        """The highest revision. 202 while there is none, after waiting up to `wait` seconds."""
        if not await asyncio.to_thread(queries.is_accepted, database, inspection):
            raise HTTPException(404, "There is no such inspection.")
        with station.decided.watch(inspection) as decided:
            give_up = time.monotonic() + wait
            while not (found := await asyncio.to_thread(queries.revisions, database, inspection)):
                if (left := give_up - time.monotonic()) <= 0:
                    break
                # In a plant another process decides, and nothing wakes this one.
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(decided.wait(), min(left, _POLL_SECONDS))
        if not found:
            response.status_code = 202
            return {"inspection": inspection, "revision": 0, "outcome": None}
        return decision_json(found[-1])

    @routes.get("/decisions")
    def decisions(
        after: Annotated[int, Query(ge=0, lt=2**63)] = 0, limit: Annotated[int, Query(ge=1, le=1000)] = 100
    ) -> list[dict[str, Any]]:
        """Every revision in the order that it was made. Pass the last `sequence` as `after`."""
        if station.backend.state is None:  # replicas commit out of sequence, so a reader would skip some
            raise HTTPException(404, "In a plant, subscribe to the decisions topic.")
        found = queries.decisions_after(database, after, limit)
        return [{"sequence": sequence} | decision_json(decision) for sequence, decision in found]

    @routes.get("/objects/{key:path}")
    def stored_image(key: str) -> Response:
        """A frame as it was received, or its overlay."""
        kind = {"frames": "application/octet-stream", "overlays": "image/jpeg"}.get(key.partition("/")[0])
        with contextlib.suppress(FileNotFoundError):
            if kind:
                return Response(
                    station.backend.store.get(key), media_type=kind, headers={"X-Content-Type-Options": "nosniff"}
                )
        raise HTTPException(404, "There is no such image.")

    return routes


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class _NoOtherSites:
    """A web page that is open on the station's own machine must not be able to send frames or read them."""

    def __init__(self, app: ASGIApp, loopback_only: bool) -> None:
        self._app = app
        self._loopback_only = loopback_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            request = Request(scope)
            if "origin" in request.headers or (self._loopback_only and not is_loopback(request.url.hostname or "")):
                app = JSONResponse({"detail": "Requests from web pages or for other hosts are refused."}, 403)
        await app(scope, receive, send)
