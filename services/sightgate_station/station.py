"""Every service in one process, on a folder and a SQLite file."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock

from sightgate.adapters.bus import InProcessBus
from sightgate.adapters.catalogue import Catalogue, Release
from sightgate.adapters.database import Database
from sightgate.adapters.frames import FrameReader
from sightgate.adapters.inference import LocalInference
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.store import FolderStore
from sightgate.errors import SightgateError
from sightgate.events.topics import Subscription
from sightgate.parallel import WORKERS, one_thread_per_frame
from sightgate.recipe import Recipe
from sightgate.runtime.package import Package
from sightgate.v1 import events_pb2 as pb
from sightgate_decision import service as decision
from sightgate_explanation import service as explanation
from sightgate_inference import service as inference
from sightgate_ingest.folder import FolderSource
from sightgate_ingest.intake import Intake
from sightgate_odd import service as odd
from sightgate_station.waiting import Waiters

SERVICES = ("ingest", "odd", "inference", "decision", "explanation")
TICK_SECONDS = 0.1
STALLED_SECONDS = 30.0
DRAIN_SECONDS = 10.0


class Station:
    def __init__(
        self,
        state: Path,
        recipes: Sequence[Recipe],
        *,
        services: Collection[str] = SERVICES,
        listeners: Sequence[Subscription] = (),
    ) -> None:
        _check_setup(state, recipes, services)
        packages = [Package.read_folder(Path(recipe.model)) for recipe in recipes]
        state.mkdir(parents=True, exist_ok=True)
        self._lock = filelock.FileLock(state / "lock", blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout as error:
            raise SightgateError(f"Another station is using {state}. Stop it, or give another --state.") from error
        self.database, self.store = Database(state / "ledger.sqlite"), FolderStore(state / "store")
        catalogue = Catalogue(self.store)
        frames, engine = FrameReader(self.store, catalogue), LocalInference(catalogue)
        self.lines: dict[str, Release] = {}
        for recipe, package in zip(recipes, packages, strict=True):
            self.lines[recipe.line] = catalogue.publish(recipe, package)
            engine.load(package.id)
        self._outboxes = accepted, decided = Outbox(self.database, "ingest"), Outbox(self.database, "decision")
        self.intake = Intake(self.lines, self.store, self.database, accepted)
        self._folders = [FolderSource(self.intake, recipe.line, recipe.watch) for recipe in recipes if recipe.watch]
        handlers = [
            # First, so that it knows of a frame, and can hold it, even when the others are stuck.
            decision.subscription(self.database, decided, catalogue),
            odd.subscription(catalogue, frames, WORKERS),
            inference.subscription(catalogue, frames, engine, WORKERS),
            explanation.subscription(self.store, frames),
        ]
        self.decided = Waiters()
        chosen = [handler for handler in handlers if handler.name in services]
        self.bus = InProcessBus([self.decided.subscription, *listeners, *chosen])

    def stalled(self) -> list[str]:
        return self.bus.stalled(STALLED_SECONDS) + [f.name for f in self._folders if f.is_stalled(STALLED_SECONDS)]

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On leaving, finish what was accepted. What is left after DRAIN_SECONDS waits for the next start."""
        # Every worker has a thread, so that a slow handler cannot starve the decision service.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * WORKERS + len(self._folders) + 32))
        one_thread_per_frame()
        try:
            async with asyncio.TaskGroup() as group:
                core = [self.bus.run(), self._tick(), *(outbox.relay(self.bus) for outbox in self._outboxes)]
                tasks = [group.create_task(job) for job in core]
                sources = [group.create_task(folder.watch()) for folder in self._folders]
                yield
                for task in sources:
                    task.cancel()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._drained(), DRAIN_SECONDS)
                for task in tasks:
                    task.cancel()
        finally:
            self.database.close()
            self._lock.release()

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            await self.bus.publish([pb.Tick()])

    async def _drained(self) -> None:
        while any(outbox.backlog() for outbox in self._outboxes):  # noqa: ASYNC110
            await asyncio.sleep(TICK_SECONDS)


def _check_setup(state: Path, recipes: Sequence[Recipe], services: Collection[str]) -> None:
    if unknown := [name for name in services if name not in SERVICES]:
        raise SightgateError(f"There is no service {unknown[0]!r}. The services are {', '.join(SERVICES)}.")
    if missing := [name for name in SERVICES if name not in services and name != "explanation"]:
        raise SightgateError(f"The station's services share one process, so it also needs {', '.join(missing)}.")
    lines = [recipe.line for recipe in recipes]
    if twice := [line for line in lines if lines.count(line) > 1]:
        raise SightgateError(f"Two recipes are for the line {twice[0]!r}. A line runs one at a time.")
    for folder in (recipe.watch for recipe in recipes if recipe.watch):
        if not folder.is_dir():
            raise SightgateError(f"Cannot watch {folder}: it is not a folder. Create or mount it first.")
        if state.resolve().is_relative_to(folder.resolve()):
            raise SightgateError(f"The state folder {state} is inside the watched {folder}. Give another --state.")
