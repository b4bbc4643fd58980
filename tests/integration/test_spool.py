import contextlib

import pytest
import sqlalchemy as sql

from sightgate.adapters.tables.ledger import outbox
from sightgate.events.topics import EVENT_TYPES
from sightgate.recipe import Recipe
from sightgate.rules.verdict import Reason
from sightgate_ingest import intake as intake_module
from sightgate_ingest.alarms import Alarms
from sightgate_ingest.intake import Arrival, Intake, KeyReusedError, OverloadedError
from sightgate_ingest.spool import Spool

one_ledger = pytest.mark.parametrize("plant", ["folder and SQLite"], indirect=True)


@pytest.fixture
def start(plant, tmp_path):
    """Starts ingest again on the same folder."""
    lines = {"a": plant.catalogue.publish(Recipe(line="a", views=("top", "side")), None)}
    plant.alarms = Alarms(plant.outbox)

    def spool(limit=10**6):
        plant.intake = Intake(lines, plant.store, plant.database, plant.outbox, plant.catalogue)
        return Spool(plant.intake, plant.alarms, tmp_path / "spool", limit, has_kafka=True)

    return spool


def arrival(part, view="top", **more):
    told = {"line": "a", "content": f"{part}\n{view}".encode(), "captured_at": 0.0, "key": part + view} | more
    return Arrival(part=part, view=view, **told)


def sent(plant):
    """Empties the outbox, as a working bus does."""
    with plant.database.transaction() as connection:
        rows = sorted(connection.execute(outbox.delete().returning(outbox)))
    return [EVENT_TYPES[row.type].FromString(row.event) for row in rows]


@contextlib.contextmanager
def down(owner, method, error):
    def fail(*_):
        raise error

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, method, fail)
        yield


def test_an_upload_keeps_its_receipt_while_the_store_is_down(plant, start, tmp_path):
    spool = start()
    top = spool.accept(arrival("1"))
    with down(plant.store, "put", ConnectionError("down")):
        assert [spool.accept(arrival("1", "side")) for _ in range(2)] == [top, top]
        other = spool.accept(arrival("2"))
        with pytest.raises(KeyReusedError):
            spool.accept(arrival("2", content=b"another"))
        with pytest.raises(ConnectionError):
            spool.catch_up()
        assert len(sent(plant)) == 1
    start().catch_up()
    told = [(event.frame.inspection, plant.store.get(event.frame.key)) for event in sent(plant)]
    assert told == [(top.inspection, b"1\nside"), (other.inspection, b"2\ntop")]
    assert not list((tmp_path / "spool").iterdir())


@one_ledger
def test_a_cameras_frames_outlast_the_ledger(plant, start):
    spool = start()
    with down(plant.database, "transaction", sql.exc.OperationalError("", {}, Exception("down"))):
        spool.keep(arrival("1", inspection="one"))
        spool.keep(arrival("1", "side", inspection="one", fault=Reason("missing_view", "dropped.")))
    start().catch_up()
    told = [(event.frame.inspection, event.doubts[0].code) for event in sent(plant)]
    assert told == [("one", "no_model"), ("one", "missing_view")]


@one_ledger
def test_with_kafka_down_the_spool_fills_then_refuses_with_an_alarm_and_loses_nothing(plant, start, monkeypatch):
    monkeypatch.setattr(intake_module, "MAX_BACKLOG", 2)
    spool, receipts = start(limit=1000), []
    with pytest.raises(OverloadedError, match="spool is full"):
        receipts.extend(spool.accept(arrival(str(part))) for part in range(100))
    with pytest.raises(OverloadedError):
        spool.keep(arrival("from a camera"))
    spool.catch_up()
    assert spool.full == {"a"}
    assert len(receipts) > 2
    events = []
    for _ in receipts:
        events += sent(plant)
        spool.catch_up()
    assert [event.frame.inspection for event in events] == [receipt.inspection for receipt in receipts]
    assert not spool.full
    plant.alarms.send()
    assert [alert.kind for alert in sent(plant)] == ["spool_full"]


@one_ledger
def test_services_that_are_behind_push_back_on_uploads_but_not_on_cameras(plant, start):
    spool = start()
    plant.intake.overloaded = {"a"}
    with pytest.raises(OverloadedError, match="Too many"):
        spool.accept(arrival("upload"))
    spool.keep(arrival("camera"))
    plant.intake.overloaded = ()
    spool.catch_up()
    assert [event.frame.part for event in sent(plant)] == ["camera"]
