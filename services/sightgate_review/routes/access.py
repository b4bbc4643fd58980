"""Signing in and out, and managing accounts and tokens."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Path, Request, Response

from sightgate.adapters import credentials
from sightgate.adapters.database import Database
from sightgate.adapters.web import NO_ZERO_BYTE, SESSION_COOKIE, Admin, Person, csrf_token
from sightgate.rules.access import Role
from sightgate_review import accounts, signin

_Text = Annotated[str, Body(embed=True, max_length=200, pattern=NO_ZERO_BYTE)]
_Name = Annotated[str, Path(pattern=NO_ZERO_BYTE)]


def start_session(request: Request, response: Response, secret: str) -> None:
    is_secure, seconds = request.url.scheme == "https", int(credentials.LIFETIMES["session"] or 0)
    response.set_cookie(SESSION_COOKIE, secret, seconds, httponly=True, samesite="lax", secure=is_secure)


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def session_routes(database: Database) -> APIRouter:
    routes = APIRouter(prefix="/api")

    @routes.post("/login", status_code=204)
    def log_in(name: _Text, password: _Text, request: Request, response: Response) -> None:
        try:
            start_session(request, response, signin.with_password(database, name.strip(), password, _address(request)))
        except signin.WrongLoginError as error:
            raise HTTPException(401, str(error)) from error

    @routes.post("/login/link", status_code=204)
    def use_link(secret: _Text, request: Request, response: Response) -> None:
        start_session(request, response, signin.with_link(database, secret))

    @routes.post("/logout", status_code=204)
    def log_out(_: Person, request: Request, response: Response) -> None:
        signin.close_session(database, request.cookies[SESSION_COOKIE])
        response.delete_cookie(SESSION_COOKIE)

    @routes.get("/me")
    def me(who: Person, request: Request) -> dict[str, Any]:
        """Send `csrf` as the header X-CSRF-Token with every request that changes something."""
        csrf = csrf_token(request.cookies[SESSION_COOKIE])
        return {"name": who.name, "role": who.role, "csrf": csrf, "password": signin.password_state(database, who.name)}

    @routes.post("/me/password", status_code=204)
    def change_password(who: Person, new: _Text, request: Request, response: Response, old: _Text = "") -> None:
        start_session(request, response, signin.change_password(database, who.name, old, new, _address(request)))

    return routes


def admin_routes(database: Database) -> APIRouter:
    routes = APIRouter(prefix="/api")

    @routes.get("/accounts")
    def everyone(_: Admin) -> dict[str, Any]:
        return accounts.listing(database)

    @routes.post("/accounts", status_code=201)
    def add_account(who: Admin, name: _Text, role: Annotated[Role, Body()]) -> dict[str, str]:
        with accounts.registry(database, who.name) as changes:
            changes.add(name, role)
            return {"link": changes.link(name)}

    @routes.patch("/accounts/{name}", status_code=204)
    def change_account(
        who: Admin,
        name: _Name,
        role: Annotated[Role | None, Body()] = None,
        is_disabled: Annotated[bool | None, Body()] = None,
    ) -> None:
        with accounts.registry(database, who.name) as changes:
            changes.change(name, role, is_disabled)

    @routes.post("/accounts/{name}/link")
    def new_link(who: Admin, name: _Name) -> dict[str, str]:
        with accounts.registry(database, who.name) as changes:
            return {"link": changes.link(name)}

    @routes.post("/tokens", status_code=201)
    def add_token(who: Admin, name: _Text, role: Annotated[Role, Body()], line: _Text = "") -> dict[str, str]:
        with accounts.registry(database, who.name) as changes:
            return {"token": changes.add_token(name, role, line)}

    @routes.delete("/tokens/{name}", status_code=204)
    def revoke_token(who: Admin, name: _Name) -> None:
        with accounts.registry(database, who.name) as changes:
            changes.revoke_token(name)

    return routes
