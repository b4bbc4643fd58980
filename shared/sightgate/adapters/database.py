"""The ledger's database: a SQLite file whose commits survive a power cut."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy.exc import DatabaseError

from sightgate.adapters import tables
from sightgate.errors import SightgateError


class Database:
    def __init__(self, path: Path, clock: Callable[[], float] = time.time) -> None:
        self.now = clock
        self._engine = sql.create_engine(sql.URL.create("sqlite", database=str(path)), max_overflow=-1)
        # SQLite has one writer, and makes the others sleep and retry. A lock hands over at once.
        self._writing = threading.Lock()
        sql.event.listen(self._engine, "connect", _configure)
        try:
            self._create_or_check(path)
        except (DatabaseError, sqlite3.DatabaseError) as error:
            raise SightgateError(f"{path} is not a usable ledger: {error.__cause__ or error}.") from error

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sql.Connection]:
        with self._writing, self._engine.begin() as connection:
            yield connection

    def reading(self) -> sql.Connection:
        return self._engine.connect()

    def close(self) -> None:
        self._engine.dispose()

    def _create_or_check(self, path: Path) -> None:
        with self.transaction() as connection:
            tables.ledger_format.create(connection, checkfirst=True)
            version = connection.scalar(sql.select(tables.ledger_format.c.version))
            if version is None:
                tables.metadata.create_all(connection)
                connection.execute(tables.ledger_format.insert(), {"version": tables.FORMAT})
            elif version != tables.FORMAT:
                raise SightgateError(f"{path} has format {version}; this release reads {tables.FORMAT}. Upgrade.")


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
