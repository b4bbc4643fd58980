"""Accounts and machines' tokens. Every change goes on record."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sql

from sightgate.adapters import chain, credentials
from sightgate.adapters.database import Database
from sightgate.adapters.tables.review import accounts
from sightgate.adapters.tables.review import credentials as issued
from sightgate.errors import NotFoundError, RefusedError, SightgateError
from sightgate.events.convert import timestamp
from sightgate.rules.access import MACHINES, PEOPLE, Role

NAME = re.compile(r"\w([\w.@+' -]{0,98}\w)?")
_IS_TOKEN = issued.c.kind == "token"


class Registry:
    """Changes made by `actor`, in one transaction."""

    def __init__(self, database: Database, connection: sql.Connection, actor: str) -> None:
        database.lock(connection, "accounts")
        self.connection, self._actor, self.now = connection, actor, database.now(connection)

    def account(self, name: str) -> sql.Row[Any] | None:
        return self.connection.execute(accounts.select().where(accounts.c.name == name)).first()

    def add(self, name: str, role: Role, subject: str | None = None) -> None:
        _check(name, role, PEOPLE)
        if self.account(name):
            raise RefusedError(f"There is already an account named {name}.")
        self.connection.execute(
            accounts.insert(), {"name": name, "role": role, "is_disabled": False, "subject": subject}
        )
        self.log("account", name=name, role=role)

    def change(self, name: str, role: Role | None = None, is_disabled: bool | None = None) -> None:
        before = self._existing(name)
        after = {
            "role": role or Role(before.role),
            "is_disabled": before.is_disabled if is_disabled is None else is_disabled,
        }
        _check(name, role or Role(before.role), PEOPLE)
        if name == self._actor:
            raise RefusedError("Ask another admin to change your own account, so that you cannot lock everyone out.")
        self.connection.execute(accounts.update().where(accounts.c.name == name), after)
        if after["is_disabled"]:
            self.sign_out(name)
        self.log("account", name=name, **after)

    def link(self, name: str) -> str:
        """A path that signs in once, to set a password. The old password and sessions end."""
        account = self._existing(name)
        if account.subject or account.is_disabled:
            raise RefusedError(
                f"{name} is disabled or signs in through the identity provider, so a link would not work."
            )
        self.set_password(name, None)
        # In the fragment, which no server or proxy logs.
        return f"/login#{credentials.issue(self.connection, 'link', name, self.now)}"

    def set_password(self, name: str, password_hash: str | None) -> None:
        self.connection.execute(accounts.update().where(accounts.c.name == name), {"password_hash": password_hash})
        self.sign_out(name)
        self.log("password", name=name, is_set=bool(password_hash))

    def sign_out(self, name: str) -> None:
        self.connection.execute(issued.delete().where(issued.c.name == name, ~_IS_TOKEN))

    def add_token(self, name: str, role: Role, line: str | None = None) -> str:
        _check(name, role, MACHINES)
        if line and (role is not Role.CAMERA or not NAME.fullmatch(line)):
            raise SightgateError("Only a camera's token can be limited to a line, and it needs the line's name.")
        if self.connection.scalar(sql.select(sql.exists().where(issued.c.name == name, _IS_TOKEN))):
            raise RefusedError(f"There is already a token named {name}. Revoke it first, or choose another name.")
        self.log("token", name=name, role=role, line=line)
        return credentials.issue(self.connection, "token", name, self.now, role, line or None)

    def revoke_token(self, name: str) -> None:
        if not self.connection.execute(issued.delete().where(issued.c.name == name, _IS_TOKEN)).rowcount:
            raise NotFoundError(f"There is no token named {name}.")
        self.log("token", name=name, is_revoked=True)

    def log(self, kind: str, **details: Any) -> None:
        chain.log(self.connection, "access", chain.Entry(at=self.now, kind=kind, actor=self._actor, details=details))

    def _existing(self, name: str) -> sql.Row[Any]:
        if account := self.account(name):
            return account
        raise NotFoundError(f"There is no account named {name}.")


@contextlib.contextmanager
def registry(database: Database, actor: str = "") -> Iterator[Registry]:
    """The actor "" is whoever runs commands on the ledger's own machine."""
    with database.transaction() as connection:
        yield Registry(database, connection, actor)


def listing(database: Database) -> dict[str, list[dict[str, Any]]]:
    with database.reading() as connection:
        people = connection.execute(accounts.select().order_by(accounts.c.name)).all()
        tokens = connection.execute(issued.select().where(_IS_TOKEN).order_by(issued.c.name)).all()
    return {
        "accounts": [
            {"name": row.name, "role": row.role, "is_disabled": row.is_disabled, "is_local": not row.subject}
            for row in people
        ],
        "tokens": [
            {
                "name": row.name,
                "role": row.role,
                "line": row.line,
                "created_at": timestamp(row.created_at).ToJsonString(),
            }
            for row in tokens
        ],
    }


def _check(name: str, role: Role, allowed: tuple[Role, ...]) -> None:
    if not NAME.fullmatch(name):
        raise SightgateError(f"{name!r} cannot be a name: use up to 100 letters, digits, spaces and . @ + ' _ -")
    if role not in allowed:
        raise SightgateError(f"The role must be one of {', '.join(allowed)}.")
