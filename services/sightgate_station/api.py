"""The HTTP interface of whichever services run in this process."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from sightgate.adapters import queries
from sightgate.adapters.web import Anyone, Id, Viewer
from sightgate.errors import NotFoundError, RefusedError, SightgateError
from sightgate.events.public import decision_json
from sightgate_ingest import upload
from sightgate_retraining.routes import model_routes
from sightgate_review import web
from sightgate_review.routes.pages import OPEN_PATHS
from sightgate_station.guard import Guard, unavailable
from sightgate_station.station import Station

_POLL_SECONDS = 0.05
_IMAGE_TYPES = {
    "frames": "application/octet-stream",
    "overlays": "image/jpeg",
    "masks": "image/png",
    "explanations": "image/png",
}
_log = logging.getLogger(__name__)


def create_app(station: Station, is_alive: Callable[[], bool] = lambda: True) -> FastAPI:
    # The interactive docs would load scripts from a CDN.
    # FastAPI's own spans would start a second trace for each part.
    app = FastAPI(title="Sightgate station", docs_url=None, redoc_url=None, telemetry={"tracing": False, "logs": False})
    for outage in (OSError, DBAPIError, PoolTimeoutError):
        app.add_exception_handler(outage, _outage)
    app.add_exception_handler(SightgateError, answer_refusal)
    app.add_exception_handler(RequestValidationError, answer_invalid)
    open_paths = {"/health", "/live"}
    if "ingest" in station.services:
        app.include_router(upload.camera_routes(station.intake, station.spool, station.rigs))
        app.include_router(_results(station))
    if {"ingest", "review"} & set(station.services):
        app.include_router(_images(station))
    if "review" in station.services:
        app.include_router(upload.case_routes(station.case_intake))
        web.mount(app, station.desk)
        app.include_router(model_routes(station.workshop))
        open_paths |= OPEN_PATHS
    app.add_middleware(Guard, station.backend.database, open_paths)

    @app.get("/health")
    async def health(response: Response) -> dict[str, Any]:
        """503 while a handler or a watched folder makes no progress."""
        stalled = station.stalled()
        response.status_code = 503 if stalled else 200
        return {"stalled": stalled}

    @app.get("/live")
    async def live(response: Response) -> dict[str, bool]:
        """503 only if a restart would help, which it does not while a server is down."""
        alive = is_alive()
        response.status_code = 200 if alive else 503
        return {"alive": alive}

    return app


async def _outage(request: Request, error: Exception) -> Response:
    _log.warning("%s %s failed: %s", request.method, request.url.path, getattr(error, "orig", error))
    return unavailable("object store" if isinstance(error, OSError) else "ledger")


async def answer_refusal(_: Request, error: Exception) -> Response:
    status = 404 if isinstance(error, NotFoundError) else 409 if isinstance(error, RefusedError) else 422
    return JSONResponse({"detail": str(error)}, status)


async def answer_invalid(_: Request, error: Exception) -> Response:
    """FastAPI's own answer repeats the input, which may be a password."""
    assert isinstance(error, RequestValidationError)
    problems = "; ".join(f"{'.'.join(map(str, found['loc']))}: {found['msg']}" for found in error.errors()[:5])
    return JSONResponse({"detail": problems.encode(errors="replace").decode()}, 422)


def _results(station: Station) -> APIRouter:
    routes, database = APIRouter(), station.backend.database

    @routes.get("/lines/{line}/ready")
    def ready(who: Anyone, line: str, response: Response) -> dict[str, bool]:
        """503 while the line is stopped, or could not decide a part."""
        if line not in station.lines or not who.serves(line):
            raise HTTPException(404, f"There is no line {line!r}.")
        is_ready = station.is_ready(line)
        response.status_code = 200 if is_ready else 503
        return {"ready": is_ready}

    @routes.get("/inspections/{inspection}")
    async def standing_decision(
        who: Anyone, inspection: Id, response: Response, wait: Annotated[float, Query(ge=0, le=300)] = 0
    ) -> dict[str, Any]:
        """The highest revision. 202 while there is none, after waiting up to `wait` seconds."""
        line = await asyncio.to_thread(queries.accepted_on, database, inspection)
        if line is None or not who.serves(line):
            raise HTTPException(404, "There is no such inspection.")
        with station.decided.watch(inspection) as decided:
            give_up = time.monotonic() + wait
            while not (found := await asyncio.to_thread(queries.revisions, database, inspection)):
                if (left := give_up - time.monotonic()) <= 0:
                    break
                # In a plant another process decides, and nothing wakes this one.
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(decided.wait(), min(left, max(_POLL_SECONDS, (wait - left) / 10)))
        if not found:
            response.status_code = 202
            return {"inspection": inspection, "revision": 0, "outcome": None}
        return decision_json(found[-1])

    @routes.get("/decisions")
    def decisions(
        _: Viewer, after: Annotated[int, Query(ge=0, lt=2**63)] = 0, limit: Annotated[int, Query(ge=1, le=1000)] = 100
    ) -> list[dict[str, Any]]:
        """Every revision in the order that it was made. Pass the last `sequence` as `after`."""
        if station.backend.state is None:  # replicas commit out of sequence, so a reader would skip some
            raise HTTPException(404, "In a plant, subscribe to the decisions topic.")
        found = queries.decisions_after(database, after, limit)
        return [{"sequence": sequence} | decision_json(decision) for sequence, decision in found]

    return routes


def _images(station: Station) -> APIRouter:
    routes = APIRouter()

    @routes.get("/objects/{key:path}")
    def stored_image(_: Viewer, key: str) -> Response:
        """A frame as it was received, or a picture that was made from it."""
        with contextlib.suppress(FileNotFoundError):
            if kind := _IMAGE_TYPES.get(key.partition("/")[0]):
                return Response(station.backend.store.get(key), media_type=kind)
        raise HTTPException(404, "There is no such image.")

    return routes
