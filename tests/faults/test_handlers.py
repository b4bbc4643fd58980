"""One handler fails while the rest of the station runs."""

import asyncio
import threading
import time

import pytest

from sightgate.adapters import queries
from sightgate.adapters.inference import LocalInference
from sightgate.adapters.store import FolderStore
from sightgate.events.public import decision_json
from sightgate.recipe import Recipe
from sightgate_ingest.intake import Arrival
from sightgate_odd import service as odd
from sightgate_station import station as composition
from sightgate_station.backends import station_backend
from sightgate_station.station import Station
from tests.helpers import eventually


def run_station(state, model_folder, scenario, deadline=3600):
    """`scenario` gets the station, and a function that sends it a part and waits for the decision."""

    def decide(path, parts=1):
        for _ in range(parts):
            now = time.time()
            arrival = Arrival(
                line="a", part=repr(now), view=None, content=path.read_bytes(), captured_at=now, key=repr(now)
            )
            inspection = station.intake.accept(arrival).inspection
        return decision_json(eventually(lambda: queries.revisions(backend.database, inspection))[0])

    async def main():
        async with station.running():
            return await asyncio.to_thread(scenario, station, decide)

    with station_backend(state) as backend:
        station = Station(backend, [Recipe(line="a", model=str(model_folder), deadline_seconds=deadline)])
        return asyncio.run(main())


@pytest.mark.parametrize(("owner", "step"), [(LocalInference, "score"), (odd, "measure")])
def test_a_crash_on_one_frame_holds_it_and_the_line_goes_on(model_folder, examples, tmp_path, monkeypatch, owner, step):
    def scenario(_, decide):
        with monkeypatch.context() as patch:
            patch.setattr(owner, step, lambda *_: 1 / 0)
            held = decide(examples["pass"])
        assert held["outcome"] == "review"
        assert "division by zero" in held["reasons"][0]
        assert decide(examples["pass"])["outcome"] == "pass"

    run_station(tmp_path, model_folder, scenario)


@pytest.mark.parametrize(("owner", "step"), [(LocalInference, "score"), (odd, "measure")])
def test_a_hung_handler_is_an_alarm_and_parts_are_still_held(
    model_folder, examples, tmp_path, monkeypatch, owner, step
):
    released, working = threading.Event(), getattr(owner, step)
    monkeypatch.setattr(owner, step, lambda *arguments: released.wait() and working(*arguments))
    monkeypatch.setattr(composition, "STALLED_SECONDS", 0.1)

    def scenario(station, decide):
        try:
            # More than the queues hold.
            decision = decide(examples["pass"], parts=300)
            assert (decision["outcome"], decision["drives_gate"]) == ("review", False)
            assert eventually(lambda: {"odd", "inference"} & set(station.stalled()))
        finally:
            released.set()

    run_station(tmp_path, model_folder, scenario, deadline=0.2)


def test_a_store_that_is_down_delays_a_part_but_does_not_change_it(model_folder, examples, tmp_path, monkeypatch):
    failures, working = [OSError("down")] * 3, FolderStore.get

    def flaky(store, key):
        if key.startswith("frames/") and failures:
            raise failures.pop()
        return working(store, key)

    monkeypatch.setattr(FolderStore, "get", flaky)
    assert run_station(tmp_path, model_folder, lambda _, decide: decide(examples["pass"]))["outcome"] == "pass"
    assert not failures
