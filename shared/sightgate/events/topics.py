"""Which event travels on which topic, and what a service tells the bus."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from google.protobuf.message import Message

from sightgate.v1 import events_pb2 as pb

TOPICS: dict[type[Message], str] = {
    pb.PartArrived: "parts.arrived",
    pb.FrameCaptured: "frames.captured",
    pb.FrameVerified: "frames.verified",
    pb.FrameScored: "frames.scored",
    pb.FrameExplained: "frames.explained",
    pb.FrameObserved: "frames.observed",
    pb.ExplanationRequested: "explanations.requested",
    pb.LabelProposed: "labels.proposed",
    pb.LabelDoubted: "labels.doubted",
    pb.ModelReleased: "models.released",
    pb.Decision: "decisions",
    pb.ReviewSubmitted: "reviews.submitted",
    pb.AlertRaised: "alerts",
}
_FULL_ENOUGH, _QUEUED_SECONDS, _LONGEST_GATHERING = 32, 0.1, 0.05
DEAD_LETTERS = "dead-letters"
EVENT_TYPES = {kind.DESCRIPTOR.full_name: kind for kind in TOPICS}


Handle = Callable[[Sequence[Any]], Sequence[Message]]


@dataclass(frozen=True, kw_only=True)
class Subscription:
    """`handle` maps a batch of events to events, off the event loop.

    It answers for a bad event itself. It raises only when something that it needs is down, and is then retried.
    """

    name: str
    events: tuple[type[Message], ...]
    handle: Handle
    batch: int = 32
    workers: int = 1
    # No gate waits for this handler, so after a small batch it pauses and lets the next one fill.
    rest_seconds: float = 0
    # A batch costs little more than one event. Where frames are queueing anyway, it adds a tenth to their wait.
    gathers_under_load: bool = False
    # It keeps no state, and one frame may take it long. Each is timed, and counts as progress.
    is_per_frame: bool = False

    @property
    def most_workers(self) -> int:
        """With the spare ones, for lines that would wait behind another's frames."""
        return self.workers * (2 if self.is_per_frame else 1)

    def rest_after(self, events: int, waited: float) -> float:
        """`waited` is the age of the batch's oldest frame."""
        if events >= min(self.batch, _FULL_ENOUGH):
            return 0
        if self.gathers_under_load and waited > _QUEUED_SECONDS:
            return min(waited / 10, _LONGEST_GATHERING)
        return self.rest_seconds


class Bus(Protocol):
    def running(self) -> AbstractAsyncContextManager[None]:
        """Deliver events to the subscriptions while inside."""

    def stalled(self, seconds: float) -> list[str]:
        """The handlers that have made no progress for longer than `seconds`."""

    async def load(self, handlers: Sequence[Subscription]) -> float:
        """How far these handlers are behind, wherever they run. Above 1, frames should be refused."""

    async def publish(self, events: Sequence[Message]) -> None:
        """Return once the events can no longer be lost."""
