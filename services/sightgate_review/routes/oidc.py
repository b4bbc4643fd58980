"""Signing in through an OpenID Connect provider, which also says what role a person has."""

import asyncio
import logging
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from joserfc.errors import JoseError

from sightgate.adapters.database import Database
from sightgate.adapters.tables.review import accounts
from sightgate.errors import SightgateError
from sightgate.rules.access import PEOPLE
from sightgate.settings import OidcSettings
from sightgate_review import signin
from sightgate_review.accounts import registry
from sightgate_review.routes.access import start_session

_ROLE_PREFIX = "sightgate-"
_log = logging.getLogger(__name__)


def oidc_routes(database: Database, settings: OidcSettings) -> APIRouter:
    routes = APIRouter(prefix="/login/oidc")
    provider = OAuth().register(
        "provider",
        client_id=settings.client_id,
        client_secret=settings.client_secret.get_secret_value(),
        server_metadata_url=f"{str(settings.issuer).rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": settings.scope, "code_challenge_method": "S256"},
    )

    @routes.get("")
    async def go_to_provider(request: Request) -> Response:
        try:
            away: Response = await provider.authorize_redirect(request, request.url_for("back_from_provider"))
        except httpx2.HTTPError as error:
            return _refused("provider", error)
        return away

    @routes.get("/callback")
    async def back_from_provider(request: Request) -> Response:
        try:
            claims = (await provider.authorize_access_token(request))["userinfo"]
        except (AuthlibBaseError, JoseError, httpx2.HTTPError, KeyError) as error:
            return _refused("provider", error)
        try:
            session = await asyncio.to_thread(_admit, database, claims, settings.roles_claim)
        except SightgateError as error:
            return _refused("account", error)
        home = RedirectResponse("/", 303)
        start_session(request, home, session)
        return home

    return routes


def _refused(cause: str, error: Exception) -> Response:
    _log.warning("A sign-in through the identity provider failed: %s", error)
    return RedirectResponse(f"/login?{urlencode({'failed': cause})}", 303)


def _admit(database: Database, claims: Mapping[str, Any], roles_claim: str) -> str:
    """The account follows the subject, never the name, which a provider may let people choose."""
    subject, held = f"{claims['iss']} {claims['sub']}", claims.get(roles_claim) or []
    name = claims.get("preferred_username") or claims.get("email") or claims["sub"]
    roles = [role for role in PEOPLE if _ROLE_PREFIX + role in ([held] if isinstance(held, str) else held)]
    if not roles:
        raise SightgateError(f"The claim {roles_claim!r} of {name!r} names no role, such as {_ROLE_PREFIX}reviewer.")
    with registry(database) as changes:
        account = changes.connection.execute(accounts.select().where(accounts.c.subject == subject)).first()
        if account is None:
            changes.add(name, roles[-1], subject)
        elif account.is_disabled:
            raise SightgateError(f"The account {account.name} is disabled.")
        elif account.role != roles[-1]:
            changes.change(account.name, roles[-1])
        return signin.open_session(changes.connection, account.name if account else name, changes.now)
