"""What both adapters of each kind promise."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from sightgate.adapters import outbox, tables
from sightgate.adapters.bus import InProcessBus
from sightgate.adapters.database import Database
from sightgate.adapters.kafka import admin
from sightgate.adapters.kafka.bus import KafkaBus
from sightgate.errors import SightgateError
from sightgate.events.topics import Subscription
from sightgate.v1 import events_pb2 as pb
from tests.helpers import eventually, settings_of


def test_a_store_returns_what_was_put_and_tells_a_missing_object_apart(plant):
    for content in (b"", b"\x00frame"):
        plant.store.put(f"frames/ab/{len(content)}", content)
        assert plant.store.get(f"frames/ab/{len(content)}") == content
    for key in ("frames/ab/other", "frames/ab", "frames/../x", "", "/etc"):
        with pytest.raises(FileNotFoundError):
            plant.store.get(key)


def test_the_migrations_give_the_tables_that_the_code_uses_and_can_run_again(plant):
    plant.database.migrate()
    plant.database.check()
    with plant.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_the_ledgers_clock_is_seconds_since_the_epoch(plant):
    with plant.database.reading() as connection:
        assert time.time() - 3600 < Database.now(plant.database, connection) <= time.time()


def test_a_lock_lets_one_writer_in_at_a_time(plant):
    def count_up(_):
        with plant.outbox.transaction() as (connection, events):
            plant.database.lock(connection, "counter")
            events.append(pb.Decision())
            return plant.outbox.backlog(connection)

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(count_up, range(40))) == list(range(40))


def test_an_outbox_sends_what_it_writes_and_what_a_dead_replica_left(plant, monkeypatch):
    monkeypatch.setattr(outbox, "ORPHAN_SECONDS", 0.1)
    received, dead = [], outbox.Outbox(plant.database, "test")

    def write(writer, name):
        with writer.transaction() as (_, events):
            events.append(pb.Decision(inspection=name))
        eventually(lambda: name in received and not plant.outbox.backlog())

    async def main():
        bus = InProcessBus([collector("reader", pb.Decision, received, lambda event: event.inspection)])
        async with bus.running():
            relay = asyncio.create_task(plant.outbox.relay(bus))
            await asyncio.to_thread(write, plant.outbox, "own")
            await asyncio.to_thread(write, dead, "orphan")
            relay.cancel()

    asyncio.run(main())
    assert set(received) == {"own", "orphan"}


def collector(name, kind, into, describe=lambda event: event):
    return Subscription(name=name, events=(kind,), handle=lambda batch: into.extend(map(describe, batch)) or ())


def captured(number):
    return pb.FrameCaptured(frame=pb.Frame(id=str(number), inspection=str(number), deadline={"seconds": 1}))


@pytest.fixture(params=["in process", "Kafka", "Kafka with TLS and SASL"])
def make_bus(request):
    if request.param == "in process":
        return InProcessBus
    secure = request.getfixturevalue("servers").secure_kafka if "TLS" in request.param else {}
    settings = settings_of(request.getfixturevalue("plant_environment") | secure)
    asyncio.run(admin.create_topics(settings, 3, None))
    return lambda subscriptions: KafkaBus(settings, subscriptions)


def test_every_subscriber_gets_every_event_and_what_handlers_cause_despite_an_outage(make_bus):
    first, second, outages = [], [], [ConnectionError("down")] * 5

    def verify(batch):
        if outages:
            raise outages.pop()
        return [pb.FrameVerified(frame=event.frame) for event in batch]

    async def main():
        bus = make_bus(
            [
                collector("first", pb.FrameCaptured, first, lambda event: event.frame.id),
                Subscription(name="verify", events=(pb.FrameCaptured,), handle=verify, batch=4, workers=2),
                collector("second", pb.FrameVerified, second, lambda event: event.frame.id),
            ]
        )
        async with bus.running():
            await bus.publish([captured(number) for number in range(200)])
            await asyncio.to_thread(eventually, lambda: len(set(first)) == len(set(second)) == 200)
            assert bus.stalled(3600) == []

    asyncio.run(main())
    assert not outages


def test_a_wrong_kafka_password_is_a_clear_error(servers, plant_environment):
    settings = settings_of(plant_environment | servers.secure_kafka | {"SIGHTGATE_KAFKA_PASSWORD": "wrong"})
    with pytest.raises(SightgateError, match="Cannot connect to Kafka"):
        asyncio.run(admin.create_topics(settings, 1, None))


def test_an_event_that_cannot_be_handled_holds_its_part_and_can_be_replayed(plant_environment):
    settings, handled, holds, broken = settings_of(plant_environment), [], [], {"3"}

    def handle(batch):
        ids = [event.frame.id for event in batch]
        if broken & set(ids):
            raise ValueError("a bug")
        return handled.extend(ids) or ()

    async def waiting(replay=False):
        return [found.letter async for found in admin.dead_letters(settings, replay=replay)]

    async def main():
        await admin.create_topics(settings, 1, None)
        subscriptions = [Subscription(name="odd", events=(pb.FrameCaptured,), handle=handle)]
        bus = KafkaBus(settings, [*subscriptions, collector("decision", pb.FrameScored, holds)])
        async with bus.running():
            await bus.publish([captured(number) for number in range(8)])
            await asyncio.to_thread(eventually, lambda: holds)
            assert sorted(handled) == list("0124567")
            assert (holds[0].verified.frame.id, holds[0].doubts[0].code) == ("3", "dead_letter")
            while not (letters := await waiting()):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            assert [(letter.key, letter.cause) for letter in letters] == [(b"3", "ValueError: a bug")]
            broken.clear()
            await waiting(replay=True)
            await asyncio.to_thread(eventually, lambda: "3" in handled)
            assert await waiting() == []

    asyncio.run(main())
