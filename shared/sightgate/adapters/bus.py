"""The station's bus: a queue for each handler and line, in one process. The outboxes bound what is in it.

Nothing here is durable, so an event is safe only when it and all that it caused have been handled.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from google.protobuf.message import Message

from sightgate.adapters.retry import until_it_works
from sightgate.adapters.workers import Workers
from sightgate.events.envelope import line_of
from sightgate.events.topics import Handle, Subscription

# How far a handler may get ahead of the next one on a line. So a frame is still decoded when that one comes to it.
MOST_AHEAD = 64


class _Delivery(NamedTuple):
    line: str
    event: Message
    receipt: asyncio.Future[None]


class InProcessBus:
    def __init__(self, subscriptions: Sequence[Subscription]) -> None:
        self._consumers = [
            Workers[_Delivery](own, partial(self._work, number), partial(self._may_go, number))
            for number, own in enumerate(subscriptions)
        ]
        # For each consumer, those that its events have gone to.
        self._feeds: list[set[Workers[_Delivery]]] = [set() for _ in subscriptions]

    async def publish(self, events: Sequence[Message]) -> None:
        await asyncio.gather(*(delivery.receipt for _, delivery in self._enqueue(events)))

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(consumer.run()) for consumer in self._consumers]
            yield
            for task in tasks:
                task.cancel()

    async def load(self, handlers: Sequence[Subscription]) -> float:
        """None: here, what waits is still in ingest's outbox, which has its own limit."""
        return 0

    def stalled(self, seconds: float) -> list[str]:
        return [consumer.subscription.name for consumer in self._consumers if consumer.is_stalled(seconds)]

    def _enqueue(self, events: Sequence[Message]) -> Iterator[tuple[Workers[_Delivery], _Delivery]]:
        for event in events:
            line = line_of(event)
            for consumer in self._consumers:
                if isinstance(event, consumer.subscription.events):
                    consumer.put(line, delivery := _Delivery(line, event, asyncio.get_running_loop().create_future()))
                    yield consumer, delivery

    def _may_go(self, number: int, line: str) -> bool:
        return all(after.turns.waiting(line) < MOST_AHEAD for after in self._feeds[number])

    async def _work(self, number: int, batch: Sequence[_Delivery], handle: Handle) -> None:
        own = self._consumers[number]
        for before, feeds in zip(self._consumers, self._feeds, strict=True):
            if own in feeds:
                before.stir()
        caused = await until_it_works(own.subscription.name, partial(handle, [each.event for each in batch]))
        sent = list(self._enqueue(caused))
        self._feeds[number].update(after for after, _ in sent)
        # A line's receipts do not wait for what another line of the batch caused.
        for line in (lines := {each.line for each in batch}):
            downstream = asyncio.gather(*(each.receipt for _, each in sent if each.line not in lines - {line}))
            downstream.add_done_callback(partial(_settle, [each.receipt for each in batch if each.line == line]))


def _settle(receipts: Sequence[asyncio.Future[None]], _downstream: object) -> None:
    for receipt in receipts:
        if not receipt.done():
            receipt.set_result(None)
