"""What a route asks of its caller. The station's guard has established who that is."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import Body, Depends, HTTPException, Request, Response
from pydantic import StringConstraints

from sightgate.adapters import changeovers
from sightgate.adapters.credentials import digest
from sightgate.adapters.database import Database
from sightgate.rules.access import Identity, Role

SESSION_COOKIE = "sightgate_session"
CHANGEOVER_SECONDS = 30.0
# PostgreSQL's text cannot hold a zero byte.
NO_ZERO_BYTE = r"^[^\x00]*$"
Id = Annotated[str, StringConstraints(max_length=500, pattern=NO_ZERO_BYTE)]
Note = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=NO_ZERO_BYTE)]
Product = Annotated[Id, Body(embed=True)]


def _needs(what: str, allows: Callable[[Identity], bool]) -> Callable[[Request], Awaitable[Identity]]:
    async def caller(request: Request) -> Identity:
        who: Identity = request.state.who
        if not allows(who):
            raise HTTPException(403, f"This needs {what}, and {who.name} has the role {who.role}.")
        return who

    return caller


def _at_least(role: Role) -> Callable[[Request], Awaitable[Identity]]:
    return _needs(f"the role {role} or higher", lambda who: who.is_at_least(role))


Anyone = Annotated[Identity, Depends(_needs("a login", lambda _: True))]
Person = Annotated[Identity, Depends(_needs("a person's login", lambda who: who.is_person))]
Sender = Annotated[
    Identity, Depends(_needs("a camera's token", lambda who: who.role is Role.CAMERA or who.is_at_least(Role.ENGINEER)))
]
Viewer = Annotated[Identity, Depends(_at_least(Role.VIEWER))]
Reviewer = Annotated[Identity, Depends(_at_least(Role.REVIEWER))]
Engineer = Annotated[Identity, Depends(_at_least(Role.ENGINEER))]
Admin = Annotated[Identity, Depends(_at_least(Role.ADMIN))]


async def change_product(
    database: Database, line: str, product: str, who: Identity, response: Response
) -> dict[str, Any]:
    await asyncio.to_thread(changeovers.order, database, line, product, who.name)
    found = await changeovers.wait_for(database, line, product, CHANGEOVER_SECONDS)
    response.status_code = 200 if found["state"] == "done" else 202
    return found


def csrf_token(session: str) -> str:
    """Only a page of ours can read it, and it does not give the session away."""
    return digest(f"csrf/{session}")
