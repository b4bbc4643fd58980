"""The station's bus: bounded queues in one process.

Nothing here is durable, so an event is safe only when it and all that it caused have been handled.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from google.protobuf.message import Message

from sightgate.adapters.retry import until_it_works
from sightgate.events.topics import Subscription

QUEUE_LENGTH = 64


@dataclass
class _Consumer:
    subscription: Subscription
    queue: asyncio.Queue[tuple[Message, asyncio.Future[None]]] = field(
        default_factory=lambda: asyncio.Queue(QUEUE_LENGTH)
    )
    # By worker.
    busy_since: dict[int, float] = field(default_factory=dict)


class InProcessBus:
    def __init__(self, subscriptions: Sequence[Subscription]) -> None:
        self._consumers = [_Consumer(subscription) for subscription in subscriptions]

    async def publish(self, events: Sequence[Message]) -> None:
        await asyncio.gather(*await self._enqueue(events))

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(self._work(c, n)) for c in self._consumers for n in range(c.subscription.workers)
            ]
            yield
            for task in tasks:
                task.cancel()

    async def is_overloaded(self, handlers: Sequence[Subscription]) -> bool:
        """Never: here, what waits is still in ingest's outbox, which has its own limit."""
        return False

    def stalled(self, seconds: float) -> list[str]:
        limit = time.monotonic() - seconds
        return [c.subscription.name for c in self._consumers if any(since < limit for since in c.busy_since.values())]

    async def _enqueue(self, events: Sequence[Message]) -> list[asyncio.Future[None]]:
        receipts = []
        # In the order of subscription, so that a full queue holds up only the consumers after it.
        for consumer in self._consumers:
            for event in events:
                if isinstance(event, consumer.subscription.events):
                    receipts.append(asyncio.get_running_loop().create_future())
                    await consumer.queue.put((event, receipts[-1]))
        return receipts

    async def _work(self, consumer: _Consumer, worker: int) -> None:
        queue, subscription = consumer.queue, consumer.subscription
        while True:
            batch = [await queue.get()]
            # Leave the other workers their share.
            batch += [
                queue.get_nowait() for _ in range(min(subscription.batch - 1, queue.qsize() // subscription.workers))
            ]
            consumer.busy_since[worker] = time.monotonic()
            caused = await until_it_works(
                subscription.name, partial(subscription.handle, [event for event, _ in batch])
            )
            took = time.monotonic() - consumer.busy_since.pop(worker)
            downstream = asyncio.gather(*await self._enqueue(caused))
            downstream.add_done_callback(partial(_settle, [receipt for _, receipt in batch]))
            await asyncio.sleep(subscription.rest_after(len(batch), took))


def _settle(receipts: Sequence[asyncio.Future[None]], _downstream: object) -> None:
    for receipt in receipts:
        if not receipt.done():
            receipt.set_result(None)
