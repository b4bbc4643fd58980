"""Serves the editor on loopback, below a secret path. A cookie would also be sent to other users' ports."""

import contextlib
import hmac
import os
import secrets
import sys
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import fastapi
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse

from sightgate.errors import NotFoundError, SightgateError
from sightgate.imaging.decode import check_bit_depth
from sightgate.regions_file import REGIONS_FILE
from sightgate_review.tiles import cut_tile, describe_tiles
from sightgate_station import terminal
from sightgate_station.api import answer_invalid, answer_refusal
from sightgate_station.editor.photos import find_photos, folder_of, guess_bit_depth
from sightgate_station.editor.session import Drawn, Session
from sightgate_station.guard import PAGE_HEADERS
from sightgate_station.serve import listen

_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_Index = Annotated[int, fastapi.Path(ge=0)]


def run_editor(
    photos: Path,
    out: Path | None,
    *,
    pattern: str | None,
    manifest: Path | None,
    bit_depth: int | None,
    port: int,
    browser: bool,
) -> None:
    check_bit_depth(bit_depth)
    found = find_photos(photos, pattern, manifest)
    bit_depth = bit_depth or guess_bit_depth([sample for samples in found.values() for sample in samples])
    session = Session(out or folder_of(photos) / REGIONS_FILE, found, bit_depth)
    secret, ticket = secrets.token_urlsafe(), secrets.token_urlsafe()
    listener, url = listen("127.0.0.1", port)
    terminal.say(f"Open {url}/{secret}/ to draw. Save writes {session.file}. Ctrl-C ends this.", "bold")
    # With no display, Python would start a text browser in this terminal.
    has_display = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    if browser and has_display and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=[f"{url}/{ticket}"], daemon=True).start()
    config = uvicorn.Config(editor_app(session, secret, ticket), log_config=None, access_log=False, lifespan="off")
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def editor_app(session: Session, secret: str, ticket: str) -> FastAPI:
    """The ticket leads to the page once. It is for the browser's command line, which other users can read."""
    app, tickets = FastAPI(openapi_url=None, telemetry={"tracing": False, "logs": False}), [ticket]
    app.include_router(_routes(session), prefix=f"/{secret}")
    app.add_exception_handler(SightgateError, answer_refusal)
    app.add_exception_handler(RequestValidationError, answer_invalid)

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        given = request.scope["path"].removeprefix("/").partition("/")[0].encode(errors="replace")
        if hmac.compare_digest(given, secret.encode()):
            response = await answer(request)
        elif tickets and hmac.compare_digest(given, tickets[0].encode()):
            tickets.clear()
            response = RedirectResponse(f"/{secret}/", 303)
        else:
            response = PlainTextResponse("Open the link that `sightgate regions` printed.", 403)
        response.headers.update(PAGE_HEADERS)
        return response

    return app


def _routes(session: Session) -> fastapi.APIRouter:
    routes = fastapi.APIRouter()
    packages = ("sightgate_review", "sightgate_station.editor")
    static = {file.name: file for package in packages for file in (files(package) / "static").iterdir()}

    @routes.get("/regions")
    def regions() -> dict[str, Any]:
        return session.describe()

    @routes.put("/regions")
    def save(drawn: list[Drawn]) -> Response:
        try:
            session.save(drawn)
        except OSError as error:
            return JSONResponse({"detail": f"{session.file} cannot be written: {error.strerror}."}, 500)
        terminal.say(f"Wrote {session.file}")
        return Response(status_code=204)

    @routes.get("/pictures/{view}/{number}")
    def picture(view: _Index, number: _Index) -> dict[str, Any]:
        return {"name": session.name(view, number), **describe_tiles(session.pixels(view, number))}

    @routes.post("/pictures/{view}/{number}/placement")
    def placement(view: _Index, number: _Index, drawn: Drawn) -> dict[str, Any]:
        return session.placement(view, number, drawn)

    @routes.get("/pictures/{view}/{number}/tiles/{level}/{column}/{row}")
    def tile(
        view: _Index, number: _Index, level: Annotated[int, fastapi.Path(ge=0, le=20)], column: _Index, row: _Index
    ) -> Response:
        return Response(cut_tile(session.pixels(view, number), level, column, row), media_type="image/png")

    @routes.get("/{name}")
    def static_file(name: str) -> Response:
        if name not in static:
            raise NotFoundError("There is no such file.")
        return Response(static[name].read_bytes(), media_type=_TYPES.get(name.rpartition(".")[2]))

    @routes.get("/")
    def page() -> Response:
        return static_file("editor.html")

    return routes
