"""The station's HTTP interface."""

import asyncio
import contextlib
import ipaddress
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from sightgate.adapters import queries
from sightgate.events.public import decision_json
from sightgate_ingest import upload
from sightgate_station.station import Station


def create_app(station: Station, *, loopback_only: bool) -> FastAPI:
    # The interactive docs would load scripts from a CDN.
    app = FastAPI(title="Sightgate station", docs_url=None, redoc_url=None)
    app.include_router(upload.router(station.intake))
    app.add_middleware(_NoOtherSites, loopback_only=loopback_only)

    @app.get("/inspections/{inspection}")
    async def standing_decision(
        inspection: str, response: Response, wait: Annotated[float, Query(ge=0, le=300)] = 0
    ) -> dict[str, Any]:
        """The highest revision. 202 while there is none, after waiting up to `wait` seconds."""
        if not await asyncio.to_thread(queries.is_accepted, station.database, inspection):
            raise HTTPException(404, "There is no such inspection.")
        with station.decided.watch(inspection) as decided:
            found = await asyncio.to_thread(queries.revisions, station.database, inspection)
            if not found and wait:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(decided.wait(), wait)
                found = await asyncio.to_thread(queries.revisions, station.database, inspection)
        if not found:
            response.status_code = 202
            return {"inspection": inspection, "revision": 0, "outcome": None}
        return decision_json(found[-1])

    @app.get("/decisions")
    def decisions(
        after: Annotated[int, Query(ge=0, lt=2**63)] = 0, limit: Annotated[int, Query(ge=1, le=1000)] = 100
    ) -> list[dict[str, Any]]:
        """Every revision in the order that it was made. Pass the last `sequence` as `after`."""
        found = queries.decisions_after(station.database, after, limit)
        return [{"sequence": sequence} | decision_json(decision) for sequence, decision in found]

    @app.get("/objects/{key:path}")
    def stored_image(key: str) -> Response:
        """A frame as it was received, or its overlay."""
        kind = {"frames": "application/octet-stream", "overlays": "image/jpeg"}.get(key.partition("/")[0])
        with contextlib.suppress(FileNotFoundError):
            if kind:
                return Response(station.store.get(key), media_type=kind, headers={"X-Content-Type-Options": "nosniff"})
        raise HTTPException(404, "There is no such image.")

    @app.get("/health")
    async def health(response: Response) -> dict[str, Any]:
        """503 while a handler or a watched folder makes no progress."""
        stalled = station.stalled()
        response.status_code = 503 if stalled else 200
        lines = {line: {"recipe": r.version, "model": r.recipe.model} for line, r in station.lines.items()}
        return {"stalled": stalled, "lines": lines}

    return app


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
