"""Methods that a person asks for. The handler only queues them, so a slow one holds up neither bus nor sender."""

import asyncio
import logging
import time
from collections.abc import Sequence
from functools import partial

from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.frames import FrameReader
from sightgate.adapters.retry import is_outage, retry
from sightgate.adapters.store import Store
from sightgate.attribution.methods import ON_REQUEST, Explanation
from sightgate.attribution.stored import read_explanation, result_key, write_explanation
from sightgate.errors import SightgateError, UnreadableImageError
from sightgate.events.public import overlay_key
from sightgate.events.topics import Bus, Subscription
from sightgate.imaging.overlay import encode_jpeg
from sightgate.telemetry import stage
from sightgate.v1 import events_pb2 as pb
from sightgate_explanation.drawing import draw
from sightgate_explanation.worker import Job, Worker

NAME = "explanation-requests"
MOST_WAITING = 32
# After this, the worker's memory is given back.
IDLE_SECONDS = 600.0
_POLL_SECONDS = 0.1

_log = logging.getLogger(__name__)


class Requests:
    """Put `subscription` on the bus, and run `answer` as a task. What still waits at a restart must be asked again."""

    def __init__(self, store: Store, catalogue: Catalogue, frames: FrameReader) -> None:
        self._store, self._catalogue, self._frames = store, catalogue, frames
        # By the result's key, oldest first. The handler's thread adds, and `answer` takes.
        self._waiting: dict[str, pb.ExplanationRequested] = {}
        self._worker = Worker()
        self.subscription = Subscription(name=NAME, events=(pb.ExplanationRequested,), handle=self._take)

    async def answer(self, bus: Bus) -> None:
        try:
            while True:
                key, request = await self._next()
                try:
                    await bus.publish([await retry(NAME, partial(self._answer, key, request), is_outage)])
                except Exception:  # a failure here must not end the station
                    _log.exception("Frame %s gets no %s", request.frame.id, request.method)
                    self._waiting.pop(key, None)
        finally:
            await self._worker.stop()

    def _take(self, requests: Sequence[pb.ExplanationRequested]) -> list[pb.FrameExplained]:
        answered = (self._queue(request) for request in requests)
        return [event for event in answered if event]

    def _queue(self, request: pb.ExplanationRequested) -> pb.FrameExplained | None:
        """The answer, if it need not wait."""
        frame, method, key = request.frame, request.method, result_key(request.frame, request.method)
        try:
            if method not in ON_REQUEST:
                raise SightgateError(f"the methods are {', '.join(ON_REQUEST)}")
            if (known := read_explanation(self._store, frame, method)) and not known.error:
                return self._keep(request, known)
            if key not in self._waiting and len(self._waiting) >= MOST_WAITING:
                return self._keep(request, Explanation(error=f"{MOST_WAITING} requests are waiting. Ask again later."))
            self._store.delete(key)  # an old error is no answer to this request
            self._waiting[key] = request
        except (SightgateError, FileNotFoundError) as error:
            _log.warning("Ignored a request for %r on the frame %r: %s", method, frame.id, error)
        return None

    async def _next(self) -> tuple[str, pb.ExplanationRequested]:
        idle_until = time.monotonic() + IDLE_SECONDS
        while not (waiting := list(self._waiting.items())):
            if time.monotonic() > idle_until:
                await self._worker.stop()
            await asyncio.sleep(_POLL_SECONDS)
        return waiting[0]

    async def _answer(self, key: str, request: pb.ExplanationRequested) -> pb.FrameExplained:
        with stage("attribution", request.frame):
            try:
                explanation = await self._worker.run(await asyncio.to_thread(self._job, request))
            except SightgateError as error:
                explanation = _failure(error)
            # First, or a request that follows the stored answer at once would be dropped with this one.
            self._waiting.pop(key, None)
            return await asyncio.to_thread(self._keep, request, explanation)

    def _job(self, request: pb.ExplanationRequested) -> Job:
        frame, release = request.frame, self._catalogue.release(request.frame.recipe)
        if release.card is None or frame.view not in release.card.views:
            raise SightgateError(f"No model judged the view {frame.view!r} of this line, so none can be explained.")
        package = self._catalogue.package(str(release.recipe.model))
        return Job(package, frame.view, self._frames.prepared(frame), request.method)

    def _keep(self, request: pb.ExplanationRequested, explanation: Explanation) -> pb.FrameExplained:
        frame, method = request.frame, request.method
        if explanation.error is None:
            try:
                pixels = self._frames.pixels(frame)  # retention may have deleted it since
            except SightgateError as error:
                explanation = _failure(error)
        write_explanation(self._store, frame, method, explanation)
        if explanation.heat is not None:
            return draw(self._store, frame, pixels, explanation.heat, method)
        if explanation.picture is None:
            return pb.FrameExplained(frame=frame, method=method)
        self._store.put(overlay_key(frame, method), encode_jpeg(explanation.picture))
        return pb.FrameExplained(frame=frame, method=method, overlay_key=overlay_key(frame, method))


def _failure(error: SightgateError) -> Explanation:
    return Explanation(error=f"The frame {error}" if isinstance(error, UnreadableImageError) else str(error))
