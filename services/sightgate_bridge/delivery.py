"""Sends a line's revisions to one receiver, in order, and never gives one up."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Protocol

from sightgate.adapters.outbox import Outbox
from sightgate.adapters.retry import until_it_works
from sightgate.events.convert import timestamp
from sightgate.v1 import events_pb2 as pb
from sightgate_bridge.feed import Feed, Notice

ANSWER_SECONDS = 10.0
ALERT_SECONDS = 60.0
GREETING = {"type": "check"}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0

_log = logging.getLogger(__name__)
Send = Callable[[Notice], Awaitable[None]]


class Receiver(Protocol):
    def connected(self, feed: Feed) -> AbstractAsyncContextManager[Send]:
        """Sending returns once the receiver has the notice, and raises OSError if it may not."""

    async def greet(self) -> None:
        """Send a test message, which is about no part."""


async def deliver(feed: Feed, receiver: Receiver, outbox: Outbox) -> None:
    outage = None
    while True:
        try:
            async with receiver.connected(feed) as send:
                outage = outage if feed.backlog else None
                while True:
                    for notice in await feed.next_page():
                        await send(notice)
                        feed.position, outage = notice.position, None
        except Exception as error:
            outage = outage or _Outage(feed, outbox)
            await outage.wait_after(error)


class _Outage:
    def __init__(self, feed: Feed, outbox: Outbox) -> None:
        self._feed, self._outbox = feed, outbox
        self._since, self._pause, self._cause, self._is_raised = time.time(), _FIRST_PAUSE, "", False

    async def wait_after(self, error: Exception) -> None:
        if (cause := str(error) or "it did not answer in time") != self._cause:
            self._cause, is_a_bug = cause, not isinstance(error, OSError)
            _log.warning("Sending to %s failed and will retry: %s", self._feed.name, cause, exc_info=is_a_bug)
        if not self._is_raised and time.time() - self._since >= ALERT_SECONDS:
            await until_it_works("raising an alert", partial(self._outbox.send, self._alert()))
            self._is_raised = True
        await asyncio.sleep(self._pause)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _alert(self) -> pb.AlertRaised:
        feed = self._feed
        return pb.AlertRaised(
            id=f"output-down-{feed.line}-{feed.output}-{self._since:.0f}",
            kind="output_down",
            line=feed.line,
            text=f"Decisions are not reaching {feed.output} ({self._cause}). They are kept, and follow when it works.",
            raised_at=timestamp(time.time()),
        )
