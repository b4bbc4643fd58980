"""Composes services on a backend: all of them in a station, or some in one of a plant's processes."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from sightgate.adapters import changeovers, lines, queries
from sightgate.adapters.frames import FrameReader
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.retry import every, retry, until_it_works
from sightgate.events.topics import Subscription
from sightgate.parallel import WORKERS, one_thread_per_frame
from sightgate.recipe import Recipe
from sightgate.rules.fairness import to_blame
from sightgate.rules.verdict import Outcome
from sightgate.v1 import events_pb2 as pb
from sightgate_bridge.service import Bridge
from sightgate_decision import expiry, retention
from sightgate_decision import service as decision
from sightgate_explanation import service as explanation
from sightgate_explanation.requested import Requests
from sightgate_inference import service as inference
from sightgate_ingest import spool
from sightgate_ingest.alarms import Alarms
from sightgate_ingest.cameras.rig import Rig
from sightgate_ingest.folder import FolderSource
from sightgate_ingest.following import Follower
from sightgate_ingest.intake import Arrival, Intake
from sightgate_monitor import service as monitor
from sightgate_odd import service as odd
from sightgate_retraining.service import Retraining
from sightgate_retraining.workshop import Workshop
from sightgate_review import alerts
from sightgate_review import service as review
from sightgate_review.desk import Desk
from sightgate_station.backends import Backend
from sightgate_station.lineup import SERVICES, check_setup, with_stored_model
from sightgate_station.reloading import Reloader
from sightgate_station.waiting import Waiters

TICK_SECONDS = 0.1
STALLED_SECONDS = 30.0
DRAIN_SECONDS = 10.0
LOAD_SECONDS = 1.0


class Station:
    def __init__(
        self,
        backend: Backend,
        recipes: Sequence[Recipe],
        *,
        services: Collection[str] = SERVICES,
        listeners: Sequence[Subscription] = (),
        keep_days: Mapping[Outcome, float] | None = None,
        keep_records_days: float | None = None,
        cache: Path = Path(),
        spool_bytes: int = spool.DEFAULT_BYTES,
    ) -> None:
        """`listeners` get events only in a station. In a plant, programs subscribe to Kafka.

        `cache` is the folder for what a plant's process keeps on its own disk.
        """
        check_setup(backend.state, recipes, services)
        self.backend, self.services = backend, services
        self._keep_days, self._keep_records_days = keep_days, keep_records_days
        store, database, catalogue = backend.store, backend.database, backend.catalogue
        frames = FrameReader(store, catalogue)
        # In the order of draining. In a station, an event is safe only once all that it caused has been handled.
        owners = ("bridge", "ingest", "review", "decision", "monitor", "retraining")
        self._outboxes = {owner: Outbox(database, owner) for owner in owners}
        if set(self._outboxes) & set(services):
            database.check()
        stored = [with_stored_model(backend, recipe) for recipe in recipes if "ingest" in services]
        self._alarms, spooled = Alarms(self._outboxes["ingest"]), (backend.state or cache) / "spool"
        # A line's products share its equipment.
        equipped = {recipe.line: recipe for recipe in stored}
        self.rigs = {line: Rig(own, self._keep, self._alarms) for line, own in equipped.items() if own.cameras}
        self._follower = Follower(stored, database, catalogue, backend.inference.load, self._set_up)
        self.lines = self._follower.lines
        self._reloader = Reloader(backend, recipes if "ingest" in services else (), self._follower)
        self.workshop = Workshop(
            database=database, store=store, catalogue=catalogue, outbox=self._outboxes["retraining"]
        )
        self._retraining = Retraining(self.workshop, (backend.state or cache) / "retraining")
        self.intake = Intake(self.lines, store, database, self._outboxes["ingest"], catalogue)
        self.spool = spool.Spool(self.intake, self._alarms, spooled, spool_bytes, has_kafka=backend.state is None)
        self.desk = Desk(database=database, store=store, catalogue=catalogue, outbox=self._outboxes["review"])
        self._folders = [FolderSource(self.intake, line, own.watch) for line, own in equipped.items() if own.watch]
        self._requests = Requests(store, catalogue, frames)
        bridged = recipes if "bridge" in services else ()
        self._bridge = Bridge(bridged, database, self._outboxes["bridge"], self.is_ready)
        per_frame = partial(replace, is_per_frame=True)
        self._handlers = {
            "ingest": [rig.subscription for rig in self.rigs.values()],
            # Before the other stages, so that it knows of a frame, and can hold it, even when the others are stuck.
            "decision": [decision.subscription(database, self._outboxes["decision"], catalogue)],
            "bridge": self._bridge.subscriptions,
            "odd": [per_frame(odd.subscription(catalogue, frames, WORKERS))],
            "inference": [per_frame(inference.subscription(catalogue, frames, backend.inference))],
            "review": [review.subscription(self.desk)],
            "explanation": [per_frame(explanation.subscription(store, frames)), self._requests.subscription],
            "monitor": monitor.subscriptions(database, self._outboxes["monitor"], catalogue),
        }
        self.decided = Waiters()
        local = [self.decided.subscription, *listeners] if backend.state else []
        self.bus = backend.make_bus(
            local + [each for name, own in self._handlers.items() if name in services for each in own]
        )

    def case_intake(self) -> Intake:
        """For the lines and their products as ingest last registered them, in this process or another."""
        with self.backend.database.reading() as connection:
            named = {row.scope: row.recipe for row in lines.all_products(connection)}
            running = lines.recipes(connection)
        current = {name: self.backend.catalogue.release(version) for name, version in (running | named).items()}
        return Intake(current, self.backend.store, self.backend.database, self.desk.outbox, self.backend.catalogue)

    def is_ready(self, line: str) -> bool:
        """As far as this process can tell, would a part be decided?"""
        if self.stalled() or self.intake.is_refusing(line) or line in self.spool.full:
            return False
        with self.backend.database.reading() as connection:
            is_running = line not in lines.stopped(connection) and changeovers.latest(connection, line).is_done
        return is_running and (line not in self.rigs or self.rigs[line].is_ready)

    def stalled(self) -> list[str]:
        return self.bus.stalled(STALLED_SECONDS) + [f.name for f in self._folders if f.is_stalled(STALLED_SECONDS)]

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On leaving, finish what was accepted. What is left after DRAIN_SECONDS waits in the outbox."""
        # Every worker has a thread, so that a slow handler cannot starve the decision service.
        workers = sum(handler.most_workers for own in self._handlers.values() for handler in own)
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(workers + len(self._folders) + 32))
        one_thread_per_frame()
        async with self._bridge.running(), self._cameras_running(), self.bus.running(), asyncio.TaskGroup() as group:
            tasks = [group.create_task(chore()) for service, chore in self._chores() if service in self.services]
            sources = [group.create_task(folder.watch()) for folder in self._folders]
            yield
            for rig in self.rigs.values():
                rig.stop_cameras()
            for task in sources:
                task.cancel()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._drained(), DRAIN_SECONDS)
            for task in tasks:
                task.cancel()

    @contextlib.asynccontextmanager
    async def _cameras_running(self) -> AsyncIterator[None]:
        """Around the bus, so that every trigger that it delivers is stored."""
        with contextlib.ExitStack() as stack:
            for rig in self.rigs.values():
                stack.enter_context(rig.running())
            yield

    def _chores(self) -> list[tuple[str, Callable[[], Coroutine[None, None, None]]]]:
        """What each service does beside handling events."""
        database, catalogue = self.backend.database, self.backend.catalogue
        timed: list[tuple[str, str, float, Callable[[], object]]] = [
            # Past the bus, so that parts are held on time while it is down.
            (
                "decision",
                "holding overdue parts",
                TICK_SECONDS,
                partial(self._handlers["decision"][0].handle, [pb.Tick()]),
            ),
            ("ingest", "following releases and changeovers", 0.25, self._follower.follow),
            ("ingest", "reading edited recipes", 1, self._reloader.look),
            *((service, "unloading models", 60, self._unload) for service in ("ingest", "inference")),
            ("ingest", "emptying the spool", 0.5, self.spool.catch_up),
            ("ingest", "raising alerts", 1, self._alarms.send),
            ("decision", "deleting what has expired", 60, self._prune),
            ("review", "tidying the queue", 5, partial(review.tidy, self.desk)),
            ("review", "watching the monitor", 5, partial(alerts.watch_monitor, self.desk, time.time())),
            (
                "monitor",
                "listening for silence",
                1,
                partial(monitor.tick, database, self._outboxes["monitor"], catalogue),
            ),
        ]
        return [
            *((owner, partial(outbox.relay, self.bus)) for owner, outbox in self._outboxes.items()),
            *((service, partial(every, seconds, name, work)) for service, name, seconds, work in timed),
            ("ingest", self._watch_load),
            ("retraining", self._retraining.run),
            ("explanation", partial(self._requests.answer, self.bus)),
        ]

    async def _watch_load(self) -> None:
        while True:
            self.intake.overloaded = await retry("measuring the lag", self._overloaded_lines)
            await asyncio.sleep(LOAD_SECONDS)

    async def _overloaded_lines(self) -> set[str]:
        scoring = await self.bus.load([*self._handlers["odd"], *self._handlers["inference"]])
        deciding = await self.bus.load(self._handlers["decision"])
        if scoring + deciding <= 1:
            return set()
        # It is the decision service that notes how long frames wait, so that is not known while it is far behind.
        if deciding > 2:
            return set(self.lines)
        return to_blame(await asyncio.to_thread(queries.longest_waits, self.backend.database))

    def _keep(self, arrival: Arrival) -> None:
        self.spool.keep(arrival)

    def _set_up(self, recipe: Recipe) -> None:
        if recipe.line in self.rigs:
            self.rigs[recipe.line].use(recipe)

    def _unload(self) -> None:
        with self.backend.database.reading() as connection:
            in_use = lines.models(connection)
        self.backend.inference.unload_all_but(in_use)

    def _prune(self) -> int:
        database, store = self.backend.database, self.backend.store
        pruned = retention.prune(database, store, self._keep_days) if self._keep_days else 0
        return pruned + (expiry.expire(database, store, self._keep_records_days) if self._keep_records_days else 0)

    async def _drained(self) -> None:
        for owner, outbox in self._outboxes.items():
            while owner in self.services and await until_it_works("draining", outbox.backlog) > 0:  # noqa: ASYNC110
                await asyncio.sleep(TICK_SECONDS)
