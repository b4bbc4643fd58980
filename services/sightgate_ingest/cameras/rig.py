"""A line's cameras. Each trigger is one inspection, and a view that it did not get holds the part."""

import contextlib
import logging
import queue
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sightgate import telemetry
from sightgate.connections import CameraSettings, Trigger
from sightgate.errors import RefusedError, SightgateError
from sightgate.events.convert import seconds
from sightgate.events.topics import Subscription
from sightgate.imaging.overlay import encode_png
from sightgate.recipe import Recipe
from sightgate.rules.timing import nearest
from sightgate.rules.verdict import Reason
from sightgate.v1 import events_pb2 as pb
from sightgate_ingest.alarms import Alarms
from sightgate_ingest.cameras.camera import Camera, Shot, open_camera
from sightgate_ingest.intake import Arrival, KeyReusedError, Receipt

# Past this many parts that wait to be stored, new frames are dropped, which bounds the memory.
_MOST_WAITING = 32
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0

_log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class Moment:
    at: float
    # Empty where nothing gave the part an id.
    part: str = ""
    inspection: str = field(default_factory=lambda: uuid.uuid4().hex)
    shots: dict[str, Shot] = field(default_factory=dict)
    accepted: Future[Receipt] = field(default_factory=Future)


class Rig:
    def __init__(
        self,
        recipe: Recipe,
        keep: Callable[[Arrival], object],
        alarms: Alarms,
        connect: Callable[[CameraSettings, Trigger], Camera] = open_camera,
    ) -> None:
        self._line, self._cameras, self._trigger = recipe.line, dict(recipe.cameras), recipe.trigger
        self._keep, self._alarms, self._connect = keep, alarms, connect
        self._faults: dict[str, str] = dict.fromkeys(self._cameras, "it is not connected yet")
        self._orders: dict[str, queue.SimpleQueue[Moment]] = {view: queue.SimpleQueue() for view in self._cameras}
        self._open: list[Moment] = []
        self._changed, self._stopping = threading.Condition(), threading.Event()
        self._is_closed = False
        self._fired: deque[str] = deque(maxlen=256)
        self.subscription = Subscription(name=f"cameras-{self._line}", events=(pb.PartArrived,), handle=self._obey)

    @property
    def is_ready(self) -> bool:
        return not self._faults

    def use(self, recipe: Recipe) -> None:
        """A camera whose features change is opened anew, and gives no frame until then."""
        with self._changed:
            for view, settings in recipe.cameras.items():
                if settings != self._cameras[view]:
                    self._cameras[view], self._faults[view] = settings, "it is being set up for the recipe"
            self._changed.notify()

    def fire(self, part: str) -> Future[Receipt]:
        if self._trigger.input:
            raise RefusedError(f"The cameras of {self._line} are triggered by their input {self._trigger.input}.")
        return self._fire(Moment(at=time.time(), part=part)).accepted

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """On leaving, what is in hand is stored."""
        work = [threading.Thread(target=self._run_camera, args=[view]) for view in self._cameras]
        work += [threading.Thread(target=self._run_timer), threading.Thread(target=self._store_moments)]
        for thread in work:
            thread.start()
        try:
            yield
        finally:
            self.stop_cameras()
            for thread in work[:-1]:
                thread.join()
            with self._changed:
                self._is_closed = True
                self._changed.notify()
            work[-1].join()

    def stop_cameras(self) -> None:
        """A trigger that still comes holds its part."""
        self._stopping.set()

    def _obey(self, arrivals: Sequence[pb.PartArrived]) -> tuple[()]:
        """One that was delayed or replayed gets no frame, since the cameras look at another part by now."""
        for arrived in arrivals:
            if arrived.line == self._line and arrived.inspection not in self._fired:
                self._fired.append(arrived.inspection)
                at = min(seconds(arrived.arrived_at), time.time())
                self._fire(Moment(at=at, part=arrived.part, inspection=arrived.inspection))
        return ()

    def _fire(self, moment: Moment) -> Moment:
        with self._changed:
            self._open.append(moment)
            for view in self._cameras.keys() - self._faults.keys():
                self._orders[view].put(moment)
            self._changed.notify()
        return moment

    def _run_timer(self) -> None:
        while self._trigger.every_seconds and not self._stopping.wait(self._trigger.every_seconds):
            # A camera that is down has raised its alarm, and no part is known to have passed.
            if len(self._faults) < len(self._cameras):
                self._fire(Moment(at=time.time()))

    def _run_camera(self, view: str) -> None:
        pause, is_raised = _FIRST_PAUSE, False
        while not self._stopping.is_set():
            try:
                settings = self._cameras[view]
                with contextlib.closing(self._connect(settings, self._trigger)) as camera:
                    with self._changed:
                        if settings is self._cameras[view]:
                            self._note(view, None)
                    pause, is_raised = _FIRST_PAUSE, False
                    while not self._stopping.is_set() and settings is self._cameras[view]:
                        self._work(view, camera)
            except Exception as error:
                self._note(view, str(error).rstrip("."))
                if not is_raised:
                    text = f"The camera {view} is down: {self._faults[view]}. Parts are held until it is back."
                    self._alarms.sound("camera_down", self._line, text, view)
                self._stopping.wait(pause)
                pause, is_raised = min(2 * pause, _LONGEST_PAUSE), True
        self._note(view, "ingest is stopping")

    def _note(self, view: str, fault: str | None) -> None:
        with self._changed:
            if fault is None:
                self._faults.pop(view, None)
            else:
                self._faults[view] = fault
            self._changed.notify()

    def _work(self, view: str, camera: Camera) -> None:
        try:
            moment = self._orders[view].get(timeout=camera.patience)
        except queue.Empty:
            if shot := camera.tend():
                self._add(view, shot, None)
        else:
            self._add(view, Shot(at=moment.at, pixels=camera.shoot(moment.at)), moment)

    def _add(self, view: str, shot: Shot, moment: Moment | None) -> None:
        """With no moment, the frame joins that of the other views by its time."""
        with self._changed:
            if moment is None:
                lacking = [other for other in self._open if view not in other.shots]
                index = nearest([other.at for other in lacking], shot.at, self._trigger.join_seconds)
                moment = Moment(at=shot.at) if index is None else lacking[index]
                self._open += [moment] if index is None else []
            if moment in self._open:
                moment.shots[view] = shot if len(self._open) <= _MOST_WAITING else Shot(at=shot.at, pixels=None)
                self._changed.notify()

    def _store_moments(self) -> None:
        while moment := self._next_moment():
            # What every camera missed was a part too.
            for _ in range(min(moment.shots[view].missed if view in moment.shots else 0 for view in self._cameras)):
                self._store(Moment(at=moment.at))
            self._store(moment)

    def _next_moment(self) -> Moment | None:
        """The oldest that has all it will get. None once the rig is closed."""
        delay = max(camera.delay_seconds for camera in self._cameras.values())
        patience = self._trigger.within_seconds + self._trigger.transfer_seconds + delay
        with self._changed:
            while self._open or not self._is_closed:
                for moment in self._open:
                    if self._cameras.keys() <= {*moment.shots, *self._faults} or time.time() > moment.at + patience:
                        self._open.remove(moment)
                        return moment
                self._changed.wait(
                    min(other.at for other in self._open) + patience - time.time() if self._open else None
                )
        return None

    def _store(self, moment: Moment) -> None:
        stamp = datetime.fromtimestamp(moment.at, UTC).strftime("%Y%m%dT%H%M%S.%f")[:-3]
        receipt = Receipt(moment.inspection, moment.part or f"{stamp}-{moment.inspection[:4]}")
        failure: Exception | None = None
        for view in self._cameras:
            pixels, cause = shot.pixels if (shot := moment.shots.get(view)) else None, self._faults.get(view)
            fault = Reason("missing_view", f"the camera dropped the frame: {cause or 'none came whole and in time'}.")
            try:
                self._keep(
                    Arrival(
                        line=self._line,
                        part=receipt.part,
                        is_named=bool(moment.part),
                        inspection=moment.inspection,
                        view=view,
                        content=b"" if pixels is None else encode_png(pixels),
                        fault=fault if pixels is None else None,
                        captured_at=moment.at,
                        key=f"trigger:{moment.inspection}:{view}",
                    )
                )
            except KeyReusedError:
                continue  # a replayed trigger, which had its frame the first time
            except Exception as error:
                is_a_bug = not isinstance(error, SightgateError | OSError)
                _log.error("The frame %s of part %r is lost: %s", view, receipt.part, error, exc_info=is_a_bug)
                failure, pixels = error, None
            if pixels is None:
                telemetry.frames_dropped.add(1, {"line": self._line, "view": view})
        if moment.accepted.set_running_or_notify_cancel():
            if failure:
                moment.accepted.set_exception(failure)
            else:
                moment.accepted.set_result(receipt)
