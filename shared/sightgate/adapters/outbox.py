"""Events are committed with the state that caused them, and stay in the database until the bus has made them safe."""

import asyncio
import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import sqlalchemy as sql
from google.protobuf.message import Message

from sightgate import telemetry
from sightgate.adapters.database import Database
from sightgate.adapters.retry import until_it_works
from sightgate.adapters.tables.ledger import outbox
from sightgate.events.envelope import line_of
from sightgate.events.topics import EVENT_TYPES, Bus

# More than ingest lets wait, so that every accepted frame reaches the decision service at once.
_MOST_IN_FLIGHT = 4096
# Sent rows are deleted in bulk. A crash meanwhile only sends them again.
_SWEEP_SECONDS, _SWEEPS_TO_A_SEARCH = 0.25, 4
# A row that is still there after this long may have lost its writer, so any replica sends it.
ORPHAN_SECONDS = 3.0

_INSERT = outbox.insert().returning(outbox.c.sequence, sort_by_parameter_order=True)
_DELETE = outbox.delete().where(outbox.c.sequence.in_(sql.bindparam("sent", expanding=True)))
_OLD = (
    outbox.select()
    .where(outbox.c.owner == sql.bindparam("owner"), outbox.c.written_at < sql.bindparam("before"))
    .order_by(outbox.c.sequence)
    .limit(_MOST_IN_FLIGHT)
)


class Outbox:
    def __init__(self, database: Database, owner: str) -> None:
        self._database = database
        self._owner = owner
        self._hand_over: Callable[[dict[int, Message]], object] | None = None

    @contextlib.contextmanager
    def transaction(self) -> Iterator[tuple[sql.Connection, list[Message]]]:
        """Events appended to the list commit with the connection's changes."""
        events: list[Message] = []
        with self._database.transaction() as connection:
            yield connection, events
            if not events:
                return
            stamp = {"owner": self._owner, "written_at": time.time()}
            rows = [
                stamp | {"line": line_of(e), "type": e.DESCRIPTOR.full_name, "event": e.SerializeToString()}
                for e in events
            ]
            written = dict(zip(connection.scalars(_INSERT, rows), events, strict=True))
        if hand_over := self._hand_over:
            hand_over(written)

    def send(self, event: Message) -> None:
        with self.transaction() as (_, events):
            events.append(event)

    def backlog(self, connection: sql.Connection | None = None) -> int:
        """Events that are not yet known to be safe."""
        with contextlib.nullcontext(connection) if connection else self._database.reading() as reading:
            return reading.execute(sql.select(sql.func.count()).where(outbox.c.owner == self._owner)).scalar_one()

    def backlog_by_line(self) -> dict[str, int]:
        query = sql.select(outbox.c.line, sql.func.count()).where(outbox.c.owner == self._owner).group_by(outbox.c.line)
        with self._database.reading() as connection:
            return {line: count for line, count in connection.execute(query)}  # noqa: C416

    async def relay(self, bus: Bus) -> None:
        """Publish what this process writes and what others left behind, until cancelled."""
        in_flight: set[int] = set()
        sent: list[int] = []

        async def publish(rows: Mapping[int, Message]) -> None:
            await bus.publish(list(rows.values()))
            sent.extend(rows)

        def send(rows: Mapping[int, Message]) -> None:
            fresh = {sequence: event for sequence, event in rows.items() if sequence not in in_flight}
            if fresh and self._hand_over and len(in_flight) < _MOST_IN_FLIGHT:
                in_flight.update(fresh)
                tasks.create_task(publish(fresh))

        name, written_before = f"the {self._owner} outbox", math.inf
        async with asyncio.TaskGroup() as tasks:
            loop = asyncio.get_running_loop()
            self._hand_over = lambda rows: loop.call_soon_threadsafe(send, rows)
            try:
                for sweep in itertools.count():
                    done, sent[:] = list(sent), []
                    if done:
                        await until_it_works(name, partial(self._delete, done))
                        in_flight.difference_update(done)
                    telemetry.outbox_depth.set(len(in_flight), {"owner": self._owner})
                    if sweep % _SWEEPS_TO_A_SEARCH == 0:
                        left = await until_it_works(name, partial(self._orphans, written_before, set(in_flight)))
                        for sequence, event in left.items():
                            send({sequence: event})
                    await asyncio.sleep(_SWEEP_SECONDS)
                    written_before = time.time() - ORPHAN_SECONDS
            finally:
                self._hand_over = None

    def _delete(self, sent: Sequence[int]) -> None:
        with self._database.transaction() as connection:
            connection.execute(_DELETE, {"sent": sent})

    def _orphans(self, written_before: float, known: set[int]) -> dict[int, Message]:
        """Old rows that this process is not sending."""
        with self._database.reading() as connection:
            rows = connection.execute(_OLD, {"owner": self._owner, "before": written_before})
            return {r.sequence: EVENT_TYPES[r.type].FromString(r.event) for r in rows if r.sequence not in known}
