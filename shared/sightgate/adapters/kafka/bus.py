"""Handlers on Kafka. An offset is committed only after its event was handled and all that it caused is acknowledged."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from functools import partial
from typing import Any

from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.errors import ConsumerStoppedError, KafkaError
from faststream import AckPolicy
from faststream.kafka.message import FAKE_CONSUMER, KafkaMessage
from google.protobuf.message import Message

from sightgate import telemetry
from sightgate.adapters.kafka.connection import connected, make_broker
from sightgate.adapters.kafka.offsets import Offsets, partition_of
from sightgate.adapters.retry import is_outage, retry
from sightgate.adapters.workers import Workers
from sightgate.errors import SightgateError
from sightgate.events.envelope import Envelope, MalformedEventError, frame_of, line_of, unwrap, wrap
from sightgate.events.topics import DEAD_LETTERS, TOPICS, Handle, Subscription
from sightgate.settings import PlantSettings
from sightgate.v1 import events_pb2 as pb

ATTEMPTS = 3
# A commit costs the broker as much as an event. After a crash, what was handled in this time is handled again.
_COMMIT_SECONDS = 0.5
# For handlers that no gate waits for, the broker gathers this much, or for this long.
_GATHERED = {"fetch_min_bytes": 64_000, "fetch_max_wait_ms": 500}
_DEAD_LETTER = "dead_letter"
# While frames are in hand, how soon another line's are looked for.
_LOOK_AGAIN_SECONDS = 0.05
_FINISH_SECONDS = 10.0

_Fetched = tuple[ConsumerRecord, Message | MalformedEventError]

_log = logging.getLogger(__name__)


class KafkaBus:
    def __init__(self, settings: PlantSettings, subscriptions: Sequence[Subscription]) -> None:
        self._settings = settings
        self._broker = make_broker(settings)
        self._kinds = {settings.kafka_prefix + topic: kind for kind, topic in TOPICS.items()}
        self._workers: dict[str, Workers[_Fetched]] = {}
        self._offsets: dict[str, Offsets] = {}
        self._subscribers = {subscription.name: self._subscribe(subscription) for subscription in subscriptions}
        # Those that fetch nothing for now, because their workers are busy.
        self._pausing: set[str] = set()
        self._surveyor: Any = None
        self._closing = contextlib.AsyncExitStack()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with connected(self._broker, self._settings), self._closing:
            needed = {*self._kinds, self._settings.kafka_prefix + DEAD_LETTERS}
            if missing := needed - set(await self._broker.config.admin_client.list_topics()):
                raise SightgateError(f"Kafka has no topic {min(missing)}. Run `sightgate setup`.")
            await self._broker.start()
            committing = asyncio.create_task(self._keep_committing())
            working = [asyncio.create_task(workers.run()) for workers in self._workers.values()]
            try:
                yield
                for workers in self._workers.values():
                    workers.stop()
                if working:
                    await asyncio.wait(working, timeout=_FINISH_SECONDS)
            finally:
                for task in (committing, *working):
                    task.cancel()
            await self._commit()

    async def publish(self, events: Sequence[Message]) -> None:
        await self._send([wrap(event) for event in events])

    async def load(self, handlers: Sequence[Subscription]) -> float:
        if self._surveyor is None:
            builder: Any = self._broker.config.builder
            self._surveyor = await self._closing.enter_async_context(builder())
        admin, lag = self._broker.config.admin_client, 0
        for handler in handlers:
            partitions = [
                TopicPartition(topic["topic"], partition["partition"])
                for topic in await admin.describe_topics(self._topics(handler))
                for partition in topic["partitions"]
            ]
            committed = await admin.list_consumer_group_offsets(self._group(handler), partitions=partitions)
            first, end = (
                await self._surveyor.beginning_offsets(partitions),
                await self._surveyor.end_offsets(partitions),
            )
            lag += sum(end[p] - max(first[p], committed[p].offset if p in committed else 0) for p in partitions)
        return lag / self._settings.kafka_max_lag

    def stalled(self, seconds: float) -> list[str]:
        """Handlers that are stuck on a batch, or that own a partition and have stopped fetching it."""
        limit = time.time() - seconds

        def last_fetch(consumer: Any) -> float:
            fetched = (
                [consumer.last_poll_timestamp(partition) for partition in consumer.assignment()] if consumer else []
            )
            return float(max(filter(None, fetched), default=1000 * time.time()) / 1000)

        return [
            name
            for name, subscriber in self._subscribers.items()
            if self._workers[name].is_stalled(seconds)
            or (name not in self._pausing and last_fetch(subscriber.consumer) < limit)
        ]

    def _topics(self, subscription: Subscription) -> list[str]:
        return [topic for topic, kind in self._kinds.items() if kind in subscription.events]

    def _group(self, subscription: Subscription) -> str:
        return f"{self._settings.kafka_prefix}sightgate-{subscription.name}"

    def _subscribe(self, subscription: Subscription) -> Any:
        session = round(1000 * self._settings.kafka_session_seconds)
        gathered: dict[str, Any] = _GATHERED if subscription.rest_seconds else {}
        # FastStream's batch subscriber polls and sleeps. This one waits for a record, and takes what has come with it.
        subscriber = self._broker.subscriber(
            *self._topics(subscription),
            group_id=self._group(subscription),
            auto_offset_reset="earliest",
            ack_policy=AckPolicy.MANUAL,
            session_timeout_ms=session,
            heartbeat_interval_ms=session // 5,
            parser=_unparsed,
            decoder=_record,
            no_reply=True,
            **gathered,
        )

        workers = self._workers[subscription.name] = Workers[_Fetched](subscription, partial(self._work, subscription))
        offsets = self._offsets[subscription.name] = Offsets()
        # Where a gate waits, it reads past all that a flood can have sent, to find the other lines' events.
        most = 2 * max(subscription.batch, 0 if subscription.rest_seconds else self._settings.kafka_max_lag, 128)

        def put(record: ConsumerRecord) -> None:
            if partition_of(record) in subscriber.consumer.assignment():
                offsets.fetched(record)
                try:
                    event = unwrap(self._kinds[record.topic], record.value, record.headers)
                except MalformedEventError as error:
                    workers.put("", (record, error))
                else:
                    workers.put(line_of(event), (record, event))

        async def consume(first: Any) -> None:
            put(first)
            for record in await _fetched(subscriber.consumer, most - len(workers.turns)):
                put(record)
            self._pausing.add(subscription.name)
            await workers.next_batch_done(_LOOK_AGAIN_SECONDS if subscription.is_per_frame else None)
            while len(workers.turns) >= most and not workers.has_stopped:
                await workers.next_batch_done(None)
            self._pausing.discard(subscription.name)

        subscriber(consume)
        return subscriber

    async def _work(self, subscription: Subscription, batch: Sequence[_Fetched], handle: Handle) -> None:
        offsets = self._offsets[subscription.name]
        offsets.keep_only(self._subscribers[subscription.name].consumer.assignment())
        if own := [(record, event) for record, event in batch if offsets.is_open(record)]:
            await retry(subscription.name, partial(self._handle, subscription.name, handle, own))
            self._note_handled(subscription.name, own)

    async def _handle(self, name: str, handle: Handle, batch: Sequence[_Fetched]) -> None:
        outgoing = [_dead_letter(name, record, error) for record, error in batch if isinstance(error, Exception)]
        if events := [(record, event) for record, event in batch if isinstance(event, Message)]:
            outgoing += await self._attempt(name, handle, events)
        await self._send(outgoing)

    async def _attempt(
        self, name: str, handle: Handle, batch: Sequence[tuple[ConsumerRecord, Message]], attempt: int = 1
    ) -> list[Envelope]:
        """An outage is waited out. Any other failure is narrowed down to its event, which is then given up."""
        work = partial(asyncio.to_thread, handle, [event for _, event in batch])
        try:
            return [wrap(event) for event in await retry(name, work, is_outage)]
        except Exception as error:
            if len(batch) > 1:
                return [caused for one in batch for caused in await self._attempt(name, handle, [one])]
            if attempt < ATTEMPTS:
                return await self._attempt(name, handle, batch, attempt + 1)
            record, event = batch[0]
            return [_dead_letter(name, record, error), *_hold(name, event)]

    async def _send(self, envelopes: Sequence[Envelope]) -> None:
        async def send() -> None:
            prefix = self._settings.kafka_prefix
            acknowledged = [
                await self._broker.publish(e.value, prefix + e.topic, key=e.key, headers=e.headers, no_confirm=True)
                for e in envelopes
            ]
            await asyncio.gather(*acknowledged)

        await retry("publishing", send)

    def _note_handled(self, name: str, batch: Sequence[_Fetched]) -> None:
        for record, _ in batch:
            self._offsets[name].handled(record)

    async def _keep_committing(self) -> None:
        while True:
            await asyncio.sleep(_COMMIT_SECONDS)
            await self._commit()

    async def _commit(self) -> None:
        """Handled records only: FastStream's `ack` commits the consumer's whole position."""
        for name, subscriber in self._subscribers.items():
            consumer, handled = subscriber.consumer, self._offsets[name].take_commits()
            if own := {p: offset for p, offset in handled.items() if consumer and p in consumer.assignment()}:
                _measure_lag(name, consumer, own)
                try:
                    await consumer.commit(own)
                except KafkaError as error:
                    _log.info("Offsets were not committed, so their records will come again: %s", error)


async def _fetched(consumer: Any, most: int) -> list[ConsumerRecord]:
    try:
        return [record for own in (await consumer.getmany(max_records=max(1, most))).values() for record in own]
    except (KafkaError, ConsumerStoppedError) as error:
        _log.warning("Fetching failed: %s", error)
        return []


async def _unparsed(record: ConsumerRecord) -> KafkaMessage:
    """FastStream's own parser fails on a header that is not UTF-8."""
    return KafkaMessage(raw_message=record, body=b"", consumer=FAKE_CONSUMER)


async def _record(message: KafkaMessage) -> Any:
    return message.raw_message


def _measure_lag(handler: str, consumer: Any, offsets: Mapping[TopicPartition, int]) -> None:
    for partition, offset in offsets.items():
        if (end := consumer.highwater(partition)) is not None:
            telemetry.consumer_lag.set(end - offset, {"handler": handler, **partition._asdict()})


def _dead_letter(handler: str, record: ConsumerRecord, error: Exception) -> Envelope:
    cause = f"{type(error).__name__}: {error}"[:1000].encode(errors="replace").decode()
    where, trace = f"{record.topic}[{record.partition}]@{record.offset}", (record.key or b"").decode(errors="replace")
    _log.error("%s gave up on %s: %s", handler, where, cause, extra={"trace_id": trace if len(trace) == 32 else None})
    telemetry.dead_letters.add(1, {"handler": handler})
    letter = pb.DeadLetter(
        topic=record.topic,
        key=record.key,
        value=record.value,
        headers={name: (value or b"").decode(errors="replace") for name, value in record.headers},
        handler=handler,
        cause=cause,
    )
    letter.failed_at.GetCurrentTime()
    headers = {"content-type": "application/protobuf"}
    return Envelope(topic=DEAD_LETTERS, key=None, value=letter.SerializeToString(), headers=headers)


def _hold(handler: str, event: Message) -> list[Envelope]:
    """Hold the part now, rather than at its deadline. A hold that itself failed is not sent round again."""
    frame = frame_of(event) if isinstance(event, pb.FrameCaptured | pb.FrameVerified | pb.FrameScored) else None
    if frame is None or (isinstance(event, pb.FrameScored) and any(d.code == _DEAD_LETTER for d in event.doubts)):
        return []
    doubt = pb.Reason(code=_DEAD_LETTER, text=f"the {handler} service could not handle the frame.")
    return [wrap(pb.FrameScored(verified=pb.FrameVerified(frame=frame), doubts=[doubt]))]
