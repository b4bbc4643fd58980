"""Secrets that stand for a person or a machine. They are long and random, so a plain digest protects them."""

import hashlib
import secrets
from typing import Literal

import sqlalchemy as sql

from sightgate.adapters.database import Database
from sightgate.adapters.tables.review import accounts, credentials
from sightgate.rules.access import Identity, Role

Kind = Literal["session", "link", "token"]
LIFETIMES: dict[Kind, float | None] = {"session": 12 * 3600, "link": 24 * 3600, "token": None}

_FIND = (
    sql.select(credentials, accounts.c.role.label("account_role"), accounts.c.is_disabled)
    .outerjoin(accounts, accounts.c.name == credentials.c.name)
    .where(credentials.c.digest == sql.bindparam("digest"), credentials.c.kind == sql.bindparam("kind"))
)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(
    connection: sql.Connection, kind: Kind, name: str, now: float, role: Role | None = None, line: str | None = None
) -> str:
    secret, lifetime = f"sg_{secrets.token_urlsafe(32)}", LIFETIMES[kind]
    row = {"digest": digest(secret), "kind": kind, "name": name, "role": role, "line": line, "created_at": now}
    connection.execute(credentials.insert(), row | {"expires_at": now + lifetime if lifetime else None})
    return secret


def identify(database: Database, kind: Kind, secret: str) -> Identity | None:
    """Read afresh each time, so that a revocation or a new role holds at once."""
    with database.reading() as connection:
        row = connection.execute(_FIND, {"digest": digest(secret), "kind": kind}).first()
        if row is None or (row.expires_at and row.expires_at < database.now(connection)):
            return None
    if kind == "token":
        return Identity(name=row.name, role=Role(row.role), is_person=False, line=row.line)
    return None if row.is_disabled else Identity(name=row.name, role=Role(row.account_role), is_person=True)
