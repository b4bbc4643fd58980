"""Wakes the requests that wait for an inspection's decision."""

import asyncio
import contextlib
import threading
from collections.abc import Iterator, Sequence

from sightgate.events.topics import Subscription
from sightgate.v1 import events_pb2 as pb


class Waiters:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[asyncio.Event, tuple[str, asyncio.AbstractEventLoop]] = {}
        self.subscription = Subscription(name="waiters", events=(pb.Decision,), handle=self._wake)

    @contextlib.contextmanager
    def watch(self, inspection: str) -> Iterator[asyncio.Event]:
        decided = asyncio.Event()
        with self._lock:
            self._waiting[decided] = inspection, asyncio.get_running_loop()
        try:
            yield decided
        finally:
            with self._lock:
                del self._waiting[decided]

    def _wake(self, decisions: Sequence[pb.Decision]) -> tuple[()]:
        inspections = {decision.inspection for decision in decisions}
        with self._lock:
            for decided, (inspection, loop) in self._waiting.items():
                if inspection in inspections:
                    loop.call_soon_threadsafe(decided.set)
        return ()
