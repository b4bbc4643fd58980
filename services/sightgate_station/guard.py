"""Stands before every route. A path is closed unless it is listed as open, so a new route cannot forget its login."""

import asyncio
import hmac
import re
from collections.abc import Collection
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from sqlalchemy.exc import SQLAlchemyError
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sightgate.adapters import credentials
from sightgate.adapters.database import Database
from sightgate.adapters.web import SESSION_COOKIE, csrf_token

_MAX_BODY, _MAX_BODY_WITH_NO_LOGIN = 20 * 2**20, 4096
# These read their body as a stream, and have a limit of their own.
_UPLOADS = re.compile(r"/lines/[^/]+/frames|/api/lines/[^/]+/cases")
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def unavailable(what: str) -> Response:
    return JSONResponse({"detail": f"The {what} is down or full. Try again shortly."}, 503, {"Retry-After": "1"})


def _refuse(status: int, text: str) -> Response:
    return JSONResponse({"detail": text}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


class Guard:
    def __init__(self, app: ASGIApp, database: Database, open_paths: Collection[str]) -> None:
        self._app, self._database, self._open_paths = app, database, open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in PAGE_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            refusal = await self._check(Request(scope))
        except SQLAlchemyError:
            refusal = unavailable("ledger")
        await (refusal or self._app)(scope, receive, send_with_headers)

    async def _check(self, request: Request) -> Response | None:
        path, changes = request.scope["path"], request.method not in ("GET", "HEAD")
        if changes and _is_from_another_site(request):
            return _refuse(403, "Requests from other sites' pages are refused.")
        if path in self._open_paths:
            return _check_size(request, _MAX_BODY_WITH_NO_LOGIN)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        is_token, session = scheme.lower() == "bearer", request.cookies.get(SESSION_COOKIE, "")
        kind: credentials.Kind = "token" if is_token else "session"
        who = None
        if secret := token.strip() if is_token else session:
            who = await asyncio.to_thread(credentials.identify, self._database, kind, secret)
        if not who:
            if "/login" in self._open_paths and request.headers.get("accept", "").startswith("text/html"):
                wanted = f"{path}?{request.url.query}".rstrip("?")
                return RedirectResponse(f"/login?{urlencode({'next': wanted})}", 303)
            return _refuse(
                401, "Sign in, or send the header 'Authorization: Bearer TOKEN'. `sightgate token add` makes one."
            )
        sent = request.headers.get("x-csrf-token", "").encode()
        if changes and not is_token and not hmac.compare_digest(sent, csrf_token(session).encode()):
            return _refuse(403, "The page's session has changed. Reload it.")
        request.state.who = who
        return None if _UPLOADS.fullmatch(path) else _check_size(request, _MAX_BODY)


def _is_from_another_site(request: Request) -> bool:
    """Browsers send Sec-Fetch-Site only over TLS and to loopback. Unlike Origin, it holds behind a proxy."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in request.headers and request.headers["origin"].partition("://")[2] != request.headers.get("host")


def _check_size(request: Request, limit: int) -> Response | None:
    if "transfer-encoding" in request.headers:
        return _refuse(411, "State the body's length.")
    if int(request.headers.get("content-length", 0)) > limit:
        return _refuse(413, f"The body is over the limit of {limit} bytes.")
    return None
