"""One subscription's workers, on either bus. The lines take turns at them."""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from google.protobuf.message import Message

from sightgate.events.convert import seconds
from sightgate.events.envelope import frame_of, line_of
from sightgate.events.topics import Handle, Subscription
from sightgate.rules.fairness import SLICE_SECONDS, Turn, Turns

# Where a batch costs about as much as one event, all count the same.
_NOMINAL_SECONDS = 1e-6


@dataclass(eq=False)
class _Shift:
    """One worker on one batch."""

    subscription: Subscription
    # None while it rests.
    progress_at: float | None = field(default_factory=time.monotonic)
    took: dict[str, float] = field(default_factory=dict)
    earliest_capture: float = math.inf

    def handle(self, events: Sequence[Message]) -> Sequence[Message]:
        if self.subscription.gathers_under_load:
            captures = (seconds(frame.captured_at) for event in events if (frame := frame_of(event)))
            self.earliest_capture = min(captures, default=math.inf)
        if not self.subscription.is_per_frame:
            return self.subscription.handle(events)
        caused: list[Message] = []
        for event in events:
            started = time.monotonic()
            caused += self.subscription.handle([event])
            self.progress_at = time.monotonic()
            self.took[line_of(event)] = self.progress_at - started
        return caused


class Workers[T]:
    def __init__(
        self,
        subscription: Subscription,
        work: Callable[[Sequence[T], Handle], Awaitable[None]],
        may_go: Callable[[str], bool] = lambda _: True,
    ) -> None:
        """`work` runs the handler that it is given on a batch, and sends on what that causes."""
        self.subscription, self._work, self._may_go = subscription, work, may_go
        self.turns = Turns[T](SLICE_SECONDS if subscription.is_per_frame else _NOMINAL_SECONDS)
        self._shifts: set[_Shift] = set()
        self._stirred, self._finished = asyncio.Event(), asyncio.Event()
        self._is_stopping = self.has_stopped = False

    def put(self, line: str, item: T) -> None:
        self.turns.put(line, item)
        self.stir()

    def stir(self) -> None:
        self._stirred.set()

    def stop(self) -> None:
        """`run` returns once the batches in hand are done."""
        self._is_stopping = True
        self.stir()

    def is_stalled(self, patience: float) -> bool:
        limit = time.monotonic() - patience
        return any((shift.progress_at or math.inf) < limit for shift in list(self._shifts))

    async def next_batch_done(self, patience: float | None) -> None:
        self._finished.clear()
        with contextlib.suppress(TimeoutError):
            if (self._shifts or self.turns) and not self.has_stopped:
                await asyncio.wait_for(self._finished.wait(), patience)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                while not self._is_stopping:
                    self._stirred.clear()
                    while batch := self._take():
                        self._shifts.add(shift := _Shift(self.subscription))
                        group.create_task(self._do(shift, batch))
                    await self._stirred.wait()
        finally:
            self.has_stopped = True
            self._finished.set()

    def _take(self) -> list[Turn[T]]:
        own, busy = self.subscription, len(self._shifts)
        if not self.turns or busy >= own.most_workers:
            return []
        # Leave the other workers their share.
        most = min(own.batch, math.ceil(len(self.turns) / own.workers))
        return self.turns.take(most, is_spare=busy >= own.workers, may_go=self._may_go)

    async def _do(self, shift: _Shift, batch: Sequence[Turn[T]]) -> None:
        await self._work([turn.item for turn in batch], shift.handle)
        shift.progress_at = None
        if rest := self.subscription.rest_after(len(batch), time.time() - shift.earliest_capture):
            await asyncio.sleep(rest)
        self.turns.finish(batch, shift.took)
        self._shifts.remove(shift)
        self._finished.set()
        self.stir()
