"""Adds the review station to a server."""

import hashlib

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.middleware.sessions import SessionMiddleware

from sightgate.adapters.frames import FrameReader
from sightgate.settings import read_oidc_settings
from sightgate_review import signin
from sightgate_review.desk import Desk
from sightgate_review.pictures import Pictures
from sightgate_review.routes.access import admin_routes, session_routes
from sightgate_review.routes.frames import frame_routes
from sightgate_review.routes.pages import page_routes
from sightgate_review.routes.reviewing import review_routes
from sightgate_review.routes.watching import watch_routes


def mount(app: FastAPI, desk: Desk) -> None:
    pictures, oidc = Pictures(FrameReader(desk.store, desk.catalogue)), read_oidc_settings()
    app.include_router(page_routes(has_oidc=oidc is not None))
    app.include_router(session_routes(desk.database))
    app.include_router(admin_routes(desk.database))
    for routes in (watch_routes, review_routes, frame_routes):
        app.include_router(routes(desk, pictures))
    app.add_exception_handler(signin.ThrottledError, _throttled)
    if oidc:
        from sightgate_review.routes.oidc import oidc_routes

        app.include_router(oidc_routes(desk.database, oidc))
        # Carries the state and nonce to the provider and back. Every replica derives the same key.
        key = hashlib.sha256(f"state/{oidc.client_secret.get_secret_value()}".encode()).hexdigest()
        app.add_middleware(SessionMiddleware, key, session_cookie="sightgate_oidc", max_age=600, path="/login/oidc")


async def _throttled(_: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, 429, {"Retry-After": str(signin.WINDOW_SECONDS)})
