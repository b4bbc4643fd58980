"""Composes services on a backend: all of them in a station, or some in one of a plant's processes."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from sightgate.adapters.catalogue import Release
from sightgate.adapters.frames import FrameReader
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.retry import retry, until_it_works
from sightgate.errors import SightgateError
from sightgate.events.topics import Subscription
from sightgate.parallel import WORKERS, one_thread_per_frame
from sightgate.recipe import Recipe
from sightgate.rules.verdict import Outcome
from sightgate.runtime.package import Package
from sightgate.v1 import events_pb2 as pb
from sightgate_decision import retention
from sightgate_decision import service as decision
from sightgate_explanation import service as explanation
from sightgate_inference import service as inference
from sightgate_ingest.folder import FolderSource
from sightgate_ingest.intake import Intake
from sightgate_odd import service as odd
from sightgate_station.backends import Backend
from sightgate_station.waiting import Waiters

SERVICES = ("ingest", "odd", "inference", "decision", "explanation")
TICK_SECONDS = 0.1
STALLED_SECONDS = 30.0
DRAIN_SECONDS = 10.0
LOAD_SECONDS = 1.0
PRUNE_SECONDS = 60.0


class Station:
    def __init__(
        self,
        backend: Backend,
        recipes: Sequence[Recipe],
        *,
        services: Collection[str] = SERVICES,
        listeners: Sequence[Subscription] = (),
        keep_days: Mapping[Outcome, float] | None = None,
    ) -> None:
        """`listeners` get events only in a station. In a plant, programs subscribe to Kafka."""
        _check_setup(backend.state, recipes, services)
        self.backend, self.services, self._keep_days = backend, services, keep_days
        store, database, catalogue = backend.store, backend.database, backend.catalogue
        frames, engine = FrameReader(store, catalogue), backend.inference
        outboxes = {owner: Outbox(database, owner) for owner in ("ingest", "decision")}
        self._outboxes = [outbox for owner, outbox in outboxes.items() if owner in services]
        if self._outboxes:
            database.check()
        self.lines: dict[str, Release] = {}
        for recipe in recipes:
            package = Package.read_folder(Path(recipe.model))
            self.lines[recipe.line] = catalogue.publish(recipe, package)
            engine.load(package.id)  # before any frame is stamped with it
        self.intake = Intake(self.lines, store, database, outboxes["ingest"])
        watched = [(recipe.line, recipe.watch) for recipe in recipes if recipe.watch and "ingest" in services]
        self._folders = [FolderSource(self.intake, line, folder) for line, folder in watched]
        self._decision = decision.subscription(database, outboxes["decision"], catalogue)
        self._deciding = [
            # First, so that it knows of a frame, and can hold it, even when the others are stuck.
            self._decision,
            odd.subscription(catalogue, frames, WORKERS),
            inference.subscription(catalogue, frames, engine),
        ]
        handlers = [*self._deciding, explanation.subscription(store, frames)]
        self.decided = Waiters()
        local = [self.decided.subscription, *listeners] if backend.state else []
        self.bus = backend.make_bus([*local, *(handler for handler in handlers if handler.name in services)])

    def stalled(self) -> list[str]:
        return self.bus.stalled(STALLED_SECONDS) + [f.name for f in self._folders if f.is_stalled(STALLED_SECONDS)]

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On leaving, finish what was accepted. What is left after DRAIN_SECONDS waits in the outbox."""
        # Every worker has a thread, so that a slow handler cannot starve the decision service.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * WORKERS + len(self._folders) + 32))
        one_thread_per_frame()
        async with self.bus.running(), asyncio.TaskGroup() as group:
            tasks = [group.create_task(outbox.relay(self.bus)) for outbox in self._outboxes]
            if "decision" in self.services:
                tasks += [group.create_task(self._tick()), group.create_task(self._prune())]
            if "ingest" in self.services:
                tasks.append(group.create_task(self._watch_load()))
            sources = [group.create_task(folder.watch()) for folder in self._folders]
            yield
            for task in sources:
                task.cancel()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._drained(), DRAIN_SECONDS)
            for task in tasks:
                task.cancel()

    async def _tick(self) -> None:
        """Past the bus, so that parts are held on time while it is down."""
        while True:
            await asyncio.sleep(TICK_SECONDS)
            await until_it_works("holding overdue parts", partial(self._decision.handle, [pb.Tick()]))

    async def _watch_load(self) -> None:
        while True:
            self.intake.overloaded = await retry("measuring the lag", partial(self.bus.is_overloaded, self._deciding))
            await asyncio.sleep(LOAD_SECONDS)

    async def _prune(self) -> None:
        while self._keep_days:
            prune = partial(retention.prune, self.backend.database, self.backend.store, self._keep_days)
            await asyncio.sleep(TICK_SECONDS if await until_it_works("deleting old frames", prune) else PRUNE_SECONDS)

    async def _drained(self) -> None:
        # Ingest's first: in a station its events are safe only once they have become decisions.
        for outbox in self._outboxes:
            while await until_it_works("draining", outbox.backlog):  # noqa: ASYNC110
                await asyncio.sleep(TICK_SECONDS)


def _check_setup(state: Path | None, recipes: Sequence[Recipe], services: Collection[str]) -> None:
    if unknown := [name for name in services if name not in SERVICES]:
        raise SightgateError(f"There is no service {unknown[0]!r}. The services are {', '.join(SERVICES)}.")
    if state and (missing := [name for name in SERVICES if name not in services and name != "explanation"]):
        raise SightgateError(f"A station also needs {', '.join(missing)}. To run services apart, set up a plant.")
    if "ingest" in services and not recipes:
        raise SightgateError("Give either --model MODEL [--watch FOLDER] or --recipe FILE.")
    lines = [recipe.line for recipe in recipes]
    if twice := [line for line in lines if lines.count(line) > 1]:
        raise SightgateError(f"Two recipes are for the line {twice[0]!r}. A line runs one at a time.")
    for folder in (recipe.watch for recipe in recipes if recipe.watch and "ingest" in services):
        if not folder.is_dir():
            raise SightgateError(f"Cannot watch {folder}: it is not a folder. Create or mount it first.")
        if state and state.resolve().is_relative_to(folder.resolve()):
            raise SightgateError(f"The state folder {state} is inside the watched {folder}. Give another --state.")
