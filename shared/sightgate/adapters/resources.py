"""What a service that keeps state of its own works with."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sql
from google.protobuf.message import Message

from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.database import Database
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.store import Store


@dataclass(frozen=True)
class Work:
    """One transaction. Events that are appended commit with it."""

    connection: sql.Connection
    events: list[Message]
    now: float


@dataclass(frozen=True, kw_only=True)
class Resources:
    database: Database
    store: Store
    catalogue: Catalogue
    outbox: Outbox

    @contextlib.contextmanager
    def alone(self, name: str) -> Iterator[Work]:
        """One writer at a time for each name."""
        with self.outbox.transaction() as (connection, events):
            self.database.lock(connection, name)
            yield Work(connection, events, self.database.now(connection))
