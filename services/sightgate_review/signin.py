"""From a password or a one-time link to a session."""

import secrets
import threading
from functools import cache

import sqlalchemy as sql
from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from sightgate.adapters import credentials
from sightgate.adapters.database import Database, upsert
from sightgate.adapters.tables.review import accounts, attempts
from sightgate.adapters.tables.review import credentials as issued
from sightgate.errors import SightgateError
from sightgate_review.accounts import registry

SHORTEST_PASSWORD = 12
WINDOW_SECONDS = 300
TRIES_PER_NAME, TRIES_PER_ADDRESS = 5, 30

_hasher = PasswordHasher()
# Each hash takes 64 MB, and a core that the model needs.
_hashing = threading.Lock()


class WrongLoginError(SightgateError):
    pass


class ThrottledError(SightgateError):
    pass


def with_password(database: Database, name: str, password: str, address: str) -> str:
    limits = {f"address/{address}": TRIES_PER_ADDRESS, f"name/{name}": TRIES_PER_NAME}
    # Counted before the check, so that guesses sent together are all counted.
    with database.transaction() as connection:
        now = database.now(connection)
        connection.execute(attempts.delete().where(attempts.c.since < now - WINDOW_SECONDS))
        is_allowed = all(_count_attempt(connection, source, now) <= most for source, most in limits.items())
        account = connection.execute(accounts.select().where(accounts.c.name == name, ~accounts.c.is_disabled)).first()
    if not is_allowed:
        raise ThrottledError(f"Too many attempts. Wait {WINDOW_SECONDS // 60} minutes, and try again.")
    try:
        with _hashing:
            _hasher.verify((account and account.password_hash) or _decoy(), password)
    except VerificationError:
        raise WrongLoginError("The name or the password is wrong.") from None
    with database.transaction() as connection:
        connection.execute(attempts.update().where(attempts.c.source.in_(limits)).values(tries=attempts.c.tries - 1))
        return open_session(connection, name, now)


def with_link(database: Database, secret: str) -> str:
    with database.transaction() as connection:
        now = database.now(connection)
        valid = (issued.c.digest == credentials.digest(secret), issued.c.kind == "link", issued.c.expires_at > now)
        if (name := connection.scalar(issued.delete().where(*valid).returning(issued.c.name))) is None:
            raise WrongLoginError("This link has been used, or is over a day old. Ask an admin for a new one.")
        return open_session(connection, name, now)


def open_session(connection: sql.Connection, name: str, now: float) -> str:
    connection.execute(issued.delete().where(issued.c.expires_at < now))
    return credentials.issue(connection, "session", name, now)


def close_session(database: Database, secret: str) -> None:
    with database.transaction() as connection:
        connection.execute(issued.delete().where(issued.c.digest == credentials.digest(secret)))


def password_state(database: Database, name: str) -> str:
    """ "set", "unset", or "external" where an identity provider has it."""
    with database.reading() as connection:
        account = connection.execute(accounts.select().where(accounts.c.name == name)).one()
    return "external" if account.subject else "set" if account.password_hash else "unset"


def change_password(database: Database, name: str, old: str, new: str, address: str) -> str:
    """Every session ends. Return a new one."""
    if len(new) < SHORTEST_PASSWORD:
        raise SightgateError(f"A password needs {SHORTEST_PASSWORD} characters or more.")
    if (state := password_state(database, name)) == "external":
        raise SightgateError("Your identity provider keeps your password.")
    if state == "set":
        with_password(database, name, old, address)
    with _hashing:
        hashed = _hasher.hash(new)
    with registry(database, name) as changes:
        changes.set_password(name, hashed)
        return open_session(changes.connection, name, changes.now)


def _count_attempt(connection: sql.Connection, source: str, now: float) -> int:
    insert = upsert(connection, attempts).values(source=source, tries=1, since=now)
    counted = insert.on_conflict_do_update(index_elements=["source"], set_={"tries": attempts.c.tries + 1})
    return int(connection.execute(counted.returning(attempts.c.tries)).scalar_one())


@cache
def _decoy() -> str:
    """An unknown name takes as long to refuse as a wrong password."""
    return _hasher.hash(secrets.token_hex())
