"""A flooded line beside a quiet one. The test lets each of the flood's frames through, so nothing depends on time."""

import asyncio
import contextlib
import itertools
import threading
import time
from types import SimpleNamespace

import pytest

from sightgate.adapters import queries, workers
from sightgate.adapters.bus import InProcessBus
from sightgate.events.topics import Subscription
from sightgate.recipe import Recipe
from sightgate.v1 import events_pb2 as pb
from sightgate_inference import service as inference
from sightgate_ingest import intake
from sightgate_ingest.alarms import Alarms
from sightgate_ingest.intake import Arrival, Intake, OverloadedError
from sightgate_ingest.spool import Spool
from sightgate_station import station as composition
from tests.helpers import eventually
from tests.stations import backend_for, running

_numbers = itertools.count()


def arrival(line, content=b"frame"):
    name = str(next(_numbers))
    return Arrival(line=line, part=name, view=None, content=content, captured_at=time.time(), key=name)


@pytest.mark.parametrize("way", ["station", "plant"])
def test_the_flooded_line_takes_the_refusals_and_the_delay(way, request, tmp_path, monkeypatch, model_folder, examples):
    monkeypatch.setattr(intake, "MAX_BACKLOG", 60 if way == "station" else 10_000)
    monkeypatch.setenv("SIGHTGATE_KAFKA_MAX_LAG", "30")
    monkeypatch.setattr(composition, "LOAD_SECONDS", 0.1)
    let_through, timed, content = threading.Event(), inference.stage, examples["pass"].read_bytes()
    monkeypatch.setattr(
        inference, "stage", lambda name, frame: (frame.line == "quiet" or let_through.wait()) and timed(name, frame)
    )
    recipes = [Recipe(line=line, model=str(model_folder), deadline_seconds=3600) for line in ("flooded", "quiet")]
    with backend_for(way, request, tmp_path) as backend, running(backend, recipes, cache=tmp_path) as station:

        def send(line):
            with contextlib.suppress(OverloadedError):
                return station.spool.accept(arrival(line, content)).inspection

        def outcome(inspection):
            return eventually(lambda: queries.revisions(backend.database, inspection))[0].outcome

        try:
            flood = list(filter(None, (send("flooded") for _ in range(40))))
            eventually(lambda: not station.is_ready("flooded"))
            assert station.is_ready("quiet")
            assert [outcome(eventually(lambda: send("quiet"))) for _ in range(3)] == [pb.OUTCOME_PASS] * 3
            assert send("flooded") is None
            assert queries.last_positions(backend.database, ["flooded"]) == {"flooded": 0}
        finally:
            let_through.set()
        assert {outcome(inspection) for inspection in flood} == {pb.OUTCOME_PASS}
        eventually(lambda: send("flooded"))


@pytest.mark.parametrize("plant", ["folder and SQLite"], indirect=True)
def test_one_line_cannot_fill_the_spool_or_hold_up_its_emptying(plant, tmp_path):
    lines = {line: plant.catalogue.publish(Recipe(line=line), None) for line in ("flooded", "quiet-1")}
    taker = Intake(lines, plant.store, plant.database, plant.outbox, plant.catalogue)
    taker.overloaded = set(lines)

    def start():
        return Spool(taker, Alarms(plant.outbox), tmp_path / "spool", 5000, has_kafka=True)

    spool = start()
    with pytest.raises(OverloadedError, match="spool is full"):
        [spool.keep(arrival("flooded")) for _ in range(100)]
    spool.keep(arrival("quiet-1"))
    assert spool.full == {"flooded"}
    taker.overloaded = {"flooded"}
    start().catch_up()
    assert plant.outbox.backlog_by_line() == {"quiet-1": 1}


def test_a_handler_that_works_through_slow_frames_is_not_stalled(monkeypatch):
    clock, seen = SimpleNamespace(now=1.0, monotonic=lambda: clock.now, time=lambda: clock.now), []
    monkeypatch.setattr(workers, "time", clock)

    def handle(batch):
        for event in batch:
            clock.now += int(event.frame.id)
            seen.append(bus.stalled(30))
        return ()

    bus = InProcessBus([Subscription(name="odd", events=(pb.FrameCaptured,), handle=handle, is_per_frame=True)])

    async def main():
        async with bus.running():
            # After a quick frame, the rest make one batch.
            await bus.publish([pb.FrameCaptured(frame={"id": str(takes)}) for takes in (0, 10, 10, 10, 10, 10, 40)])

    asyncio.run(main())
    assert seen == [[]] * 6 + [["odd"]]
