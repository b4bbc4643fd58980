"""Events are committed with the state that caused them, and stay in the database until the bus has made them safe."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from functools import partial

import sqlalchemy as sql
from google.protobuf.message import Message

from sightgate.adapters.database import Database
from sightgate.adapters.retry import until_it_works
from sightgate.adapters.tables import outbox
from sightgate.events.topics import EVENT_TYPES, Bus

_BATCH = 32
# More than ingest lets wait, so that every accepted frame reaches the decision service at once.
_BATCHES_IN_FLIGHT = 1024
# Sent rows are deleted in bulk. A crash meanwhile only sends them again.
_SWEEP_SECONDS = 0.2


class Outbox:
    def __init__(self, database: Database, owner: str) -> None:
        self._database = database
        self._owner = owner
        self._loop: asyncio.AbstractEventLoop | None = None
        self._added = asyncio.Event()
        self._sent: list[int] = []

    @contextlib.contextmanager
    def transaction(self) -> Iterator[tuple[sql.Connection, list[Message]]]:
        """Events appended to the list commit with the connection's changes."""
        events: list[Message] = []
        with self._database.transaction() as connection:
            yield connection, events
            rows = [
                {"owner": self._owner, "type": event.DESCRIPTOR.full_name, "event": event.SerializeToString()}
                for event in events
            ]
            if rows:
                connection.execute(outbox.insert(), rows)
        if events and self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._added.set)

    def backlog(self, connection: sql.Connection | None = None) -> int:
        """Events that are not yet known to be safe."""
        with contextlib.nullcontext(connection) if connection else self._database.reading() as reading:
            return reading.execute(sql.select(sql.func.count()).where(outbox.c.owner == self._owner)).scalar_one()

    async def relay(self, bus: Bus) -> None:
        """Publish what is waiting, first what an earlier run left, until cancelled."""
        self._loop = asyncio.get_running_loop()
        room, last = asyncio.Semaphore(_BATCHES_IN_FLIGHT), 0

        async def send(rows: Sequence[tuple[int, Message]]) -> None:
            await bus.publish([event for _, event in rows])
            self._sent += [sequence for sequence, _ in rows]
            room.release()

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._sweep())
            while True:
                await room.acquire()
                self._added.clear()
                rows = await until_it_works(f"{self._owner} outbox", partial(self._read_after, last))
                if rows:
                    last = rows[-1][0]
                    tasks.create_task(send(rows))
                else:
                    room.release()
                if len(rows) < _BATCH:
                    await self._added.wait()

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            sent, self._sent = self._sent, []
            if sent:
                await until_it_works(f"{self._owner} outbox", partial(self._delete, sent))

    def _read_after(self, sequence: int) -> list[tuple[int, Message]]:
        waiting = outbox.select().where(outbox.c.owner == self._owner, outbox.c.sequence > sequence)
        with self._database.reading() as connection:
            rows = connection.execute(waiting.order_by(outbox.c.sequence).limit(_BATCH))
            return [(row.sequence, EVENT_TYPES[row.type].FromString(row.event)) for row in rows]

    def _delete(self, sequences: Sequence[int]) -> None:
        with self._database.transaction() as connection:
            connection.execute(outbox.delete().where(outbox.c.sequence.in_(sequences)))
