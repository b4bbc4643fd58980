"""The pages are one shell, which the scripts in `static` fill."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse, HTMLResponse

from sightgate.adapters.web import Viewer
from sightgate.errors import NotFoundError

_STATIC = Path(__file__).parent.parent / "static"
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
PAGES = ("/", "/review", "/audit", "/collect", "/upload", "/history", "/models", "/part", "/account", "/people")
# All that is served with no login: the login page and what it needs.
OPEN_PATHS = {"/login", "/api/login", "/api/login/link", "/login/oidc", "/login/oidc/callback"}
OPEN_PATHS |= {"/static/login.js", "/static/style.css", "/static/icon.svg"}


def page_routes(*, has_oidc: bool) -> APIRouter:
    routes = APIRouter()
    files = {path.name: path for path in _STATIC.iterdir() if path.suffix in _TYPES}
    shell, login = ((_STATIC / name).read_text(encoding="utf-8") for name in ("shell.html", "login.html"))

    async def page(_: Viewer) -> HTMLResponse:
        return HTMLResponse(shell)

    for path in PAGES:
        routes.add_api_route(path, page, name=f"page {path}")

    @routes.get("/login")
    async def login_page() -> HTMLResponse:
        return HTMLResponse(login.replace('id="provider" hidden', 'id="provider"') if has_oidc else login)

    @routes.get("/static/{name}")
    async def static_file(name: str) -> FileResponse:
        if name not in files:
            raise NotFoundError("There is no such file.")
        return FileResponse(files[name], media_type=_TYPES[files[name].suffix], headers={"Cache-Control": "no-cache"})

    return routes
