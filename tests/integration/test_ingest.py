import os

import pytest
import sqlalchemy as sql

from sightgate.adapters.tables.ledger import outbox
from sightgate.events.convert import seconds
from sightgate.recipe import Recipe
from sightgate.runtime.package import Package
from sightgate.v1 import events_pb2 as pb
from sightgate_ingest import intake
from sightgate_ingest.folder import FolderSource
from sightgate_ingest.intake import Arrival, Intake, OverloadedError
from tests.helpers import write


def intake_for(plant, model_folder):
    release = plant.catalogue.publish(
        Recipe(line="a", model="", deadline_seconds=10), Package.read_folder(model_folder)
    )
    return Intake({"a": release}, plant.store, plant.database, plant.outbox, plant.catalogue)


def captured(plant):
    with plant.database.reading() as connection:
        events = connection.scalars(sql.select(outbox.c.event).order_by(outbox.c.sequence))
        return [pb.FrameCaptured.FromString(event) for event in events]


def arrival(key, view=None, at=0.0):
    return Arrival(line="a", part="p1", view=view, content=b"frame", captured_at=at, key=key)


def watcher(plant, model_folder, folder):
    """Polls once, a second later each time."""
    source = FolderSource(intake_for(plant, model_folder), "a", folder, clock=lambda: plant.now)

    def poll(times=1):
        for _ in range(times):
            plant.now += 1
            source.poll()

    return poll


def test_a_file_is_taken_once_it_is_whole_and_only_once_across_restarts(plant, model_folder, tmp_path):
    folder = tmp_path / "in"
    for name in ("Thumbs.db", "b.png.part"):
        write(folder / name, b"x")
    poll = watcher(plant, model_folder, folder)
    for content in (b"h", b"ha", b"half and half"):
        write(folder / "lot 7" / "a.png", content)
        poll()
    assert captured(plant) == []
    poll(3)
    watcher(plant, model_folder, folder)(3)
    (event,) = captured(plant)
    assert (event.frame.part, plant.store.get(event.frame.key)) == ("lot 7/a", b"half and half")


def test_a_camera_that_reuses_a_name_gets_a_new_inspection(plant, model_folder, tmp_path):
    poll = watcher(plant, model_folder, tmp_path / "in")
    for number in (1, 2):
        # Even where the size and a coarse or copied time stamp are the same.
        os.utime(write(tmp_path / "in" / "latest.png", b"%d" % number), (500, 500))
        poll(2)
    assert len({event.frame.inspection for event in captured(plant)}) == 2


def test_the_deadline_counts_from_when_the_file_arrived(plant, model_folder, tmp_path):
    arrived = write(tmp_path / "in" / "a.png", b"x").stat().st_ctime
    plant.now = arrived + 3600
    watcher(plant, model_folder, tmp_path / "in")(2)
    assert seconds(captured(plant)[0].frame.deadline) == pytest.approx(arrived + 10, abs=1e-3)


def test_a_file_that_cannot_be_read_is_accepted_as_a_doubt(plant, model_folder, tmp_path):
    os.truncate(write(tmp_path / "in" / "huge.png", b""), 3 * 10**9)
    watcher(plant, model_folder, tmp_path / "in")(2)
    assert "too large" in captured(plant)[0].doubts[0].text


def test_views_join_until_one_repeats_or_the_deadline_passes(plant, two_views):
    accept = intake_for(plant, two_views[1]).accept
    frames = [("top", 0), ("bottom", 1), ("top", 2), ("bottom", 13)]
    ids = [accept(arrival(str(at), view, at)).inspection for view, at in frames]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 3


def test_overload_refuses_new_frames_but_answers_retries(plant, model_folder, monkeypatch):
    monkeypatch.setattr(intake, "MAX_BACKLOG", 1)
    accept = intake_for(plant, model_folder).accept
    receipt = accept(arrival("first"))
    with pytest.raises(OverloadedError):
        accept(arrival("second"))
    assert accept(arrival("first")) == receipt
    assert len(captured(plant)) == 1


def test_a_frame_that_could_not_be_stored_is_not_accepted(plant, model_folder, monkeypatch):
    accept = intake_for(plant, model_folder).accept

    def full(*_):
        raise OSError("No space left")

    monkeypatch.setattr(plant.store, "put", full)
    with pytest.raises(OSError, match="No space"):
        accept(arrival("first"))
    assert captured(plant) == []
