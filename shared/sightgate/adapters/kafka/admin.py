"""Creating topics, measuring what waits in them, and listing and replaying dead letters."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from aiokafka import TopicPartition
from aiokafka.admin import NewPartitions, NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from sightgate.adapters.kafka.connection import MAX_RECORD_BYTES, connected, make_broker
from sightgate.errors import SightgateError
from sightgate.events.topics import DEAD_LETTERS, TOPICS
from sightgate.settings import PlantSettings
from sightgate.v1 import events_pb2 as pb

DEFAULT_PARTITIONS = 12
_REPLAYER = f"{DEAD_LETTERS}.replay"


@dataclass(frozen=True)
class Position:
    """A consumer group's, in events over all of its partitions."""

    handled: int
    waiting: int


@dataclass(frozen=True)
class Waiting:
    offset: int
    letter: pb.DeadLetter


async def create_topics(settings: PlantSettings, partitions: int | None, replicas: int | None) -> list[str]:
    """Those that are missing. By default each has three replicas, or one on every broker of a smaller cluster.

    Where `partitions` is given, topics that have fewer get more.
    """
    async with connected(make_broker(settings), settings) as broker:
        admin = broker.config.admin_client
        copies = replicas or min(3, len((await admin.describe_cluster())["brokers"]))
        safe = {"min.insync.replicas": str(min(2, copies))}
        names = [settings.kafka_prefix + name for name in TOPICS.values()]
        if partitions and (existing := sorted({*names} & {*await admin.list_topics()})):
            few = [own["topic"] for own in await admin.describe_topics(existing) if len(own["partitions"]) < partitions]
            if few:
                await admin.create_partitions(dict.fromkeys(few, NewPartitions(partitions)))
        topics = [NewTopic(name, partitions or DEFAULT_PARTITIONS, copies, topic_configs=safe) for name in names]
        kept = safe | {"retention.ms": "-1", "max.message.bytes": str(MAX_RECORD_BYTES)}
        topics.append(NewTopic(settings.kafka_prefix + DEAD_LETTERS, 1, copies, topic_configs=kept))
        answers = (await admin.create_topics(topics)).topic_errors
    for name, code, *cause in answers:
        if code not in (0, TopicAlreadyExistsError.errno):
            raise SightgateError(f"Kafka refused the topic {name}: {cause[0] if cause else for_code(code).__name__}")
    return [name for name, code, *_ in answers if code == 0]


async def backlog(settings: PlantSettings) -> tuple[dict[str, Position], int]:
    """Each handler's position as the brokers see it, and the dead letters that wait."""
    prefix, ours = settings.kafka_prefix, f"{settings.kafka_prefix}sightgate-"
    async with connected(make_broker(settings), settings) as broker, contextlib.AsyncExitStack() as stack:
        admin, builder = broker.config.admin_client, broker.config.builder
        reader: Any = await stack.enter_async_context(builder())
        described = await admin.describe_topics([prefix + name for name in (*TOPICS.values(), DEAD_LETTERS)])
        partitions = [
            TopicPartition(own["topic"], each["partition"]) for own in described for each in own["partitions"]
        ]
        first, end = await reader.beginning_offsets(partitions), await reader.end_offsets(partitions)

        async def position(group: str, *topics: str) -> Position:
            committed = {p: found.offset for p, found in (await admin.list_consumer_group_offsets(group)).items()}
            read = {*topics, *(p.topic for p in committed)}
            waiting = sum(max(0, end[p] - max(first[p], committed.get(p, 0))) for p in partitions if p.topic in read)
            return Position(sum(committed.values()), waiting)

        groups = [group for group, *_ in await admin.list_consumer_groups() if group.startswith(ours)]
        letters = await position(prefix + _REPLAYER, prefix + DEAD_LETTERS)
        return {group.removeprefix(ours): await position(group) for group in groups}, letters.waiting


async def dead_letters(settings: PlantSettings, *, replay: bool, discard: bool = False) -> AsyncIterator[Waiting]:
    """Those not yet dealt with. Replaying sends each to its topic again; one that still fails comes back as new."""
    partition = TopicPartition(settings.kafka_prefix + DEAD_LETTERS, 0)
    async with connected(make_broker(settings), settings) as broker, contextlib.AsyncExitStack() as stack:
        builder: Any = broker.config.builder
        reader = builder(
            group_id=settings.kafka_prefix + _REPLAYER, enable_auto_commit=False, auto_offset_reset="earliest"
        )
        await stack.enter_async_context(reader)
        if partition.topic not in await reader.topics():
            raise SightgateError(f"Kafka has no topic {partition.topic}. Run `sightgate setup`.")
        reader.assign([partition])
        end = (await reader.end_offsets([partition]))[partition]
        while await reader.position(partition) < end:
            record = await reader.getone()
            letter = pb.DeadLetter.FromString(record.value)
            if replay:
                await broker.publish(letter.value, letter.topic, key=letter.key or None, headers=dict(letter.headers))
            if replay or discard:
                await reader.commit({partition: record.offset + 1})
            yield Waiting(record.offset, letter)
