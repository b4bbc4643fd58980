"""What every part of the review service works with."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sql
from google.protobuf.message import Message

from sightgate.adapters import lines, queries
from sightgate.adapters.catalogue import Catalogue, Release
from sightgate.adapters.database import Database
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.store import Store
from sightgate.errors import ModelError, NotFoundError
from sightgate.recipe import Recipe
from sightgate.v1 import events_pb2 as pb

OWNER = "review"


@dataclass(frozen=True)
class Work:
    connection: sql.Connection
    events: list[Message]
    now: float


@dataclass(frozen=True, kw_only=True)
class Desk:
    database: Database
    store: Store
    catalogue: Catalogue
    outbox: Outbox

    @contextlib.contextmanager
    def writing(self, line: str) -> Iterator[Work]:
        """One writer at a time for each line's queue, labels and tallies."""
        with self.outbox.transaction() as (connection, events):
            self.database.lock(connection, f"{OWNER}/{line}")
            yield Work(connection, events, self.database.now(connection))

    def release_of(self, decision: pb.Decision) -> Release:
        """A part whose recipe cannot be read must still reach a person."""
        try:
            return self.catalogue.release(decision.recipe)
        except ModelError:
            return Release(decision.recipe, Recipe(line="unknown"), None)

    def running_on(self, connection: sql.Connection, line: str) -> Release:
        if (version := lines.recipes(connection).get(line)) is None:
            raise NotFoundError(f"There is no line {line!r}.")
        return self.catalogue.release(version)


def standing_of(connection: sql.Connection, inspection: str) -> pb.Decision:
    if found := queries.standing(connection, [inspection]):
        return found[inspection]
    raise NotFoundError("There is no such part, or it has no decision yet.")
