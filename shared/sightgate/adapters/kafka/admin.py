"""Creating topics, and listing and replaying dead letters."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from aiokafka import TopicPartition
from aiokafka.admin import NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from sightgate.adapters.kafka.connection import MAX_RECORD_BYTES, connected, make_broker
from sightgate.errors import SightgateError
from sightgate.events.topics import DEAD_LETTERS, TOPICS
from sightgate.settings import PlantSettings
from sightgate.v1 import events_pb2 as pb


@dataclass(frozen=True)
class Waiting:
    offset: int
    letter: pb.DeadLetter


async def create_topics(settings: PlantSettings, partitions: int, replicas: int | None) -> list[str]:
    """Those that are missing. By default each has three replicas, or one on every broker of a smaller cluster."""
    async with connected(make_broker(settings), settings) as broker:
        admin = broker.config.admin_client
        copies = replicas or min(3, len((await admin.describe_cluster())["brokers"]))
        safe = {"min.insync.replicas": str(min(2, copies))}
        topics = [
            NewTopic(settings.kafka_prefix + name, partitions, copies, topic_configs=safe) for name in TOPICS.values()
        ]
        kept = safe | {"retention.ms": "-1", "max.message.bytes": str(MAX_RECORD_BYTES)}
        topics.append(NewTopic(settings.kafka_prefix + DEAD_LETTERS, 1, copies, topic_configs=kept))
        answers = (await admin.create_topics(topics)).topic_errors
    for name, code, *cause in answers:
        if code not in (0, TopicAlreadyExistsError.errno):
            raise SightgateError(f"Kafka refused the topic {name}: {cause[0] if cause else for_code(code).__name__}")
    return [name for name, code, *_ in answers if code == 0]


async def dead_letters(settings: PlantSettings, *, replay: bool) -> AsyncIterator[Waiting]:
    """Those not yet replayed. Replaying sends each to its topic again; one that still fails comes back as new."""
    partition = TopicPartition(settings.kafka_prefix + DEAD_LETTERS, 0)
    async with connected(make_broker(settings), settings) as broker, contextlib.AsyncExitStack() as stack:
        builder: Any = broker.config.builder
        reader = builder(group_id=f"{partition.topic}.replay", enable_auto_commit=False, auto_offset_reset="earliest")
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
                await reader.commit({partition: record.offset + 1})
            yield Waiting(record.offset, letter)
