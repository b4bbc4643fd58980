"""The ledger's database: a SQLite file whose commits survive a power cut, or PostgreSQL."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import sqlalchemy as sql
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DatabaseError

from sightgate.adapters.tables import metadata
from sightgate.errors import SightgateError

_POSTGRES_OPTIONS = {
    "connect_timeout": 5,
    "tcp_user_timeout": 20_000,
    # A frozen replica must not keep its row locks.
    "options": "-c idle_in_transaction_session_timeout=10s",
}


class Database:
    def __init__(self, engine: sql.Engine) -> None:
        self._engine = engine
        # SQLite's driver begins a transaction only to write.
        self._reader = engine if engine.name == "sqlite" else engine.execution_options(isolation_level="AUTOCOMMIT")
        self._name = engine.url.database if engine.name == "sqlite" else engine.url.set(query={}).render_as_string()
        # SQLite has one writer, and makes the others sleep and retry. A lock hands over at once.
        self._writing = threading.Lock() if engine.name == "sqlite" else contextlib.nullcontext()

    @classmethod
    def sqlite(cls, path: Path) -> Database:
        engine = sql.create_engine(sql.URL.create("sqlite", database=str(path)), max_overflow=-1)
        sql.event.listen(engine, "connect", _configure_sqlite)
        return cls(engine)

    @classmethod
    def postgres(cls, url: str) -> Database:
        try:
            parsed = sql.make_url(url)
        except ArgumentError, ValueError:
            parsed = None
        if parsed is None or not parsed.drivername.startswith("postgres"):
            raise SightgateError("The database URL must look like postgresql://USER:PASSWORD@HOST:PORT/NAME.")
        parsed = parsed.set(drivername="postgresql+psycopg")
        return cls(sql.create_engine(parsed, connect_args=_POSTGRES_OPTIONS, max_overflow=15))

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sql.Connection]:
        with self._writing, self._engine.begin() as connection:
            yield connection

    def reading(self) -> sql.Connection:
        """With no transaction, which spares two round trips."""
        return self._reader.connect()

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[sql.Connection]:
        """Every query sees the same moment, however long they take."""
        with self._engine.connect() as connection:
            if self._engine.name == "sqlite":
                connection.exec_driver_sql("BEGIN")
            else:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield connection

    def now(self, connection: sql.Connection) -> float:
        """The ledger's clock, which every replica shares."""
        if self._engine.name == "sqlite":
            return time.time()
        return float(connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())").scalar_one())

    def lock(self, connection: sql.Connection, name: str) -> None:
        """Keep other writers of `name` out until the transaction ends."""
        if self._engine.name != "sqlite":
            connection.execute(sql.select(sql.func.pg_advisory_xact_lock(sql.func.hashtextextended(name, 0))))

    def close(self) -> None:
        self._engine.dispose()

    def migrate(self) -> None:
        with self._usable(), self.transaction() as connection:
            if self._engine.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver would commit each CREATE alone
            self.lock(connection, "migrations")
            if not self._is_current(connection):
                command.upgrade(_alembic(connection), "head")

    def check(self) -> None:
        with self._usable(), self.reading() as connection:
            if not self._is_current(connection):
                raise SightgateError(f"The ledger {self._name} is not migrated to this release. Run `sightgate setup`.")

    def _is_current(self, connection: sql.Connection) -> bool:
        """True of a later release's ledger too, if that only added to it. So the two can run side by side."""
        known = [script.revision for script in ScriptDirectory.from_config(_alembic(connection)).walk_revisions()]
        found = MigrationContext.configure(connection).get_current_revision()
        if found is None or found in known:
            return found == known[0]
        if change := next(breaking_changes(metadata, connection), None):
            raise SightgateError(
                f"The ledger {self._name} has format {found}, in which {change}; this release reads {known[0]}. "
                "Upgrade."
            )
        return True

    @contextlib.contextmanager
    def _usable(self) -> Iterator[None]:
        try:
            yield
        except (DatabaseError, sqlite3.DatabaseError) as error:
            cause = str(error.__cause__ or error).splitlines()[0]
            raise SightgateError(f"The ledger {self._name} cannot be used: {cause}.") from error


def breaking_changes(expected: sql.MetaData, connection: sql.Connection) -> Iterator[str]:
    """What would fail in code that was written for the `expected` tables."""
    present = sql.MetaData()
    present.reflect(connection)
    for name, table in expected.tables.items():
        if (found := present.tables.get(name)) is None:
            yield f"the table {name} is gone"
            continue
        if _unique_keys(table) != _unique_keys(found):
            yield f"the table {name} has other keys"
        for column in table.c:
            if column.name not in found.c or found.c[column.name].type.python_type is not column.type.python_type:
                yield f"the column {column} is gone or has another type"
        for column in found.c:
            may_be_left_out = column.name not in table.c or table.c[column.name].nullable
            if may_be_left_out and not column.nullable and column.server_default is None:
                yield f"the column {column} needs a value"


def _unique_keys(table: sql.Table) -> set[frozenset[str]]:
    constraints = [key for key in table.constraints if isinstance(key, sql.UniqueConstraint | sql.PrimaryKeyConstraint)]
    indexes = [index for index in table.indexes if index.unique]
    return {
        frozenset(columns.keys()) for columns in [key.columns for key in constraints] + [i.columns for i in indexes]
    }


def upsert(connection: sql.Connection, table: sql.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can be given an ON CONFLICT clause."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def prepared_upsert[T](
    table: sql.Table, finish: Callable[[postgresql.Insert | sqlite.Insert], T]
) -> Callable[[sql.Connection], T]:
    """For what runs on every part: building a statement costs more than running it."""
    built = {"sqlite": finish(sqlite.insert(table)), "postgresql": finish(postgresql.insert(table))}
    return lambda connection: built[connection.dialect.name]


def _alembic(connection: sql.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "sightgate.adapters:migrations")
    return config


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
