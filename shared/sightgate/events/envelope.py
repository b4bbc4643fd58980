"""Events as Kafka records: CloudEvents in binary mode, keyed by inspection."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from google.protobuf.message import DecodeError, Message

from sightgate.events.topics import TOPICS
from sightgate.telemetry import traceparent
from sightgate.v1 import events_pb2 as pb


class MalformedEventError(ValueError):
    pass


@dataclass(frozen=True, kw_only=True)
class Envelope:
    topic: str
    key: bytes | None
    value: bytes
    headers: dict[str, str]


def frame_of(event: Message) -> pb.Frame | None:
    match event:
        case pb.FrameCaptured() | pb.FrameVerified() | pb.FrameExplained():
            return event.frame
        case pb.FrameScored():
            return event.verified.frame
    return None


def inspection_of(event: Message) -> str:
    """Empty for a tick."""
    return str(getattr(frame_of(event) or event, "inspection", ""))


def wrap(event: Message) -> Envelope:
    value, inspection = event.SerializeToString(deterministic=True), inspection_of(event)
    headers = {
        "ce_specversion": "1.0",
        # The same on every delivery of the same event.
        "ce_id": hashlib.sha256(value).hexdigest()[:32],
        "ce_source": "sightgate",
        "ce_type": event.DESCRIPTOR.full_name,
        "ce_subject": inspection,
        "content-type": "application/protobuf",
    }
    if frame := event.frames[-1].frame if isinstance(event, pb.Decision) and event.frames else frame_of(event):
        headers |= traceparent(frame)
    return Envelope(topic=TOPICS[type(event)], key=inspection.encode(), value=value, headers=headers)


def unwrap(kind: type[Message], value: bytes | None, headers: Sequence[tuple[str, bytes | None]]) -> Message:
    """`kind` is what the record's topic carries."""
    name = kind.DESCRIPTOR.full_name
    if dict(headers).get("ce_type") != name.encode():
        raise MalformedEventError(f"its ce_type header is not {name}")
    try:
        event = kind.FromString(value or b"")
    except DecodeError as error:
        raise MalformedEventError(f"it is not a {name} message") from error
    frame = frame_of(event)
    if not inspection_of(event) or (frame is not None and not (frame.id and frame.HasField("deadline"))):
        raise MalformedEventError("it lacks its inspection, its frame's id or its deadline")
    return event
