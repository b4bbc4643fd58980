"""Each batch is one transaction: the frames that were counted, what the monitors remember, and their alerts."""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sql

from sightgate.adapters import lines
from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.database import Database
from sightgate.adapters.monitor_queries import DEAD_SECONDS, HEARTBEAT_SECONDS
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.tables.monitor import cameras, heartbeat
from sightgate.errors import ModelError
from sightgate.events.topics import Subscription
from sightgate.rules.monitors.pulse import LEAST_PATIENCE
from sightgate.rules.monitors.watch import Terms
from sightgate.v1 import events_pb2 as pb
from sightgate_monitor.alerts import alerts_of
from sightgate_monitor.memory import CameraMemory, forget_old_frames
from sightgate_monitor.observations import block_of, captured_at, observe, picture_of, subject_of, terms_of

_BATCH, _REST_SECONDS = 256, 0.25


def subscriptions(database: Database, outbox: Outbox, catalogue: Catalogue) -> list[Subscription]:
    """The first sorts decisions' frames by camera. The second watches the cameras."""

    def sort(decisions: Sequence[pb.Decision]) -> list[pb.FrameObserved]:
        return [event for decision in decisions for event in observe(decision)]

    def monitor(batch: Sequence[pb.FrameObserved]) -> tuple[()]:
        by_camera = defaultdict(list)
        for event in batch:
            by_camera[event.result.frame.line, event.result.frame.view].append(event)
        # Before the transaction, which must not wait for the store.
        stamps = {(event.result.frame.recipe, event.result.frame.view) for event in batch}
        terms = {stamp: terms_of(catalogue, *stamp) for stamp in stamps}
        with outbox.transaction() as (connection, alerts):
            now = database.now(connection)
            # In one order, so that two replicas cannot deadlock.
            for (line, view), events in sorted(by_camera.items()):
                memory = CameraMemory(database, connection, line, view)
                if new := [(event, terms[event.result.frame.recipe, view]) for event in memory.admit(events)]:
                    alerts += _take_pulse(memory, line, new, now) + _watch(memory, line, new, now)
        return ()

    return [
        Subscription(name="observer", events=(pb.Decision,), handle=sort, batch=_BATCH, rest_seconds=_REST_SECONDS),
        Subscription(
            name="monitor", events=(pb.FrameObserved,), handle=monitor, batch=_BATCH, rest_seconds=_REST_SECONDS
        ),
    ]


_Frames = Sequence[tuple[pb.FrameObserved, Terms]]


def _take_pulse(memory: CameraMemory, line: str, frames: _Frames, now: float) -> list[pb.AlertRaised]:
    alerts = []
    for event, terms in frames:
        at, passed = captured_at(event.result), event.outcome == pb.OUTCOME_PASS
        if frozen := memory.pulse.beat(picture_of(event), at, terms.settings, passed=passed, now=now):
            alerts += alerts_of([frozen], line, terms, captured_at=at, now=now)
    patience = memory.pulse.patience(terms.settings)
    memory.save_pulse(event.result.frame.recipe, now + patience if patience else None)
    return alerts


def _watch(memory: CameraMemory, line: str, frames: _Frames, now: float) -> list[pb.AlertRaised]:
    alerts = []
    for subject, terms in {subject_of(event): terms for event, terms in frames}.items():
        if blocks := memory.take_blocks(subject):
            watch = memory.watch(subject)
            for results in blocks:
                findings = watch.step(block_of(results, subject.model), terms)
                alerts += alerts_of(findings, line, terms, captured_at=captured_at(results[-1]), now=now)
            memory.save_watch(subject, watch)
    return alerts


def _is_wanted(catalogue: Catalogue, recipe: str, view: str) -> bool:
    """After a changeover, the product may have no use for a camera."""
    try:
        release = catalogue.release(recipe)
    except ModelError:
        return True
    return view in release.views or not release.recipe.product


def tick(database: Database, outbox: Outbox, catalogue: Catalogue) -> None:
    """Report silent cameras, keep the heartbeat and tidy up. Call it about once a second; most calls only read."""
    with database.reading() as connection:
        now, beat = database.now(connection), connection.scalar(sql.select(heartbeat.c.at))
        overdue = connection.execute(cameras.select().where(cameras.c.silent_at < now)).all()
        running = lines.recipes(connection) if overdue else {}
    # Frames that came while no monitor ran may still be on their way.
    was_down = beat is None or now - beat > DEAD_SECONDS
    for camera in overdue:
        terms = terms_of(catalogue, camera.recipe, camera.view)
        is_wanted = _is_wanted(catalogue, running.get(camera.line, camera.recipe), camera.view)
        with outbox.transaction() as (connection, alerts):
            memory = CameraMemory(database, connection, camera.line, camera.view)
            if memory.silent_at == camera.silent_at:
                patience, at = memory.pulse.patience(terms.settings) or LEAST_PATIENCE, memory.pulse.captured_at
                memory.save_pulse(camera.recipe, now + patience if was_down else None)
                if is_wanted and not was_down:
                    alerts += alerts_of([memory.pulse.silence(patience)], camera.line, terms, captured_at=at, now=now)
    if beat is None or abs(now - beat) >= HEARTBEAT_SECONDS:
        with database.transaction() as connection:
            connection.execute(heartbeat.update().values(at=now))
            forget_old_frames(connection)
