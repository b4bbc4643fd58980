"""Events as Kafka records: CloudEvents in binary mode, keyed by inspection or by camera."""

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
        case pb.FrameCaptured() | pb.FrameVerified() | pb.FrameExplained() | pb.ExplanationRequested():
            return event.frame
        case pb.FrameScored():
            return event.verified.frame
        case pb.FrameObserved():
            return event.result.frame
    return None


def inspection_of(event: Message) -> str:
    """Empty for a tick."""
    return str(getattr(frame_of(event) or event, "inspection", ""))


def line_of(event: Message) -> str:
    """Empty for an event that names none."""
    return str(getattr(frame_of(event) or event, "line", ""))


def _key_of(event: Message) -> str:
    match event:
        case pb.FrameObserved():
            return f"{event.result.frame.line}/{event.result.frame.view}"
        case pb.AlertRaised():
            return event.inspection or event.line
        case pb.ModelReleased() | pb.PartArrived():
            return event.line
    return inspection_of(event)


def wrap(event: Message) -> Envelope:
    value, key = event.SerializeToString(deterministic=True), _key_of(event)
    headers = {
        "ce_specversion": "1.0",
        # The same on every delivery of the same event.
        "ce_id": hashlib.sha256(value).hexdigest()[:32],
        "ce_source": "sightgate",
        "ce_type": event.DESCRIPTOR.full_name,
        "ce_subject": key,
        "content-type": "application/protobuf",
    }
    if frame := event.frames[-1].frame if isinstance(event, pb.Decision) and event.frames else frame_of(event):
        headers |= traceparent(frame)
    return Envelope(topic=TOPICS[type(event)], key=key.encode(), value=value, headers=headers)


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
    if not _key_of(event) or (frame is not None and not (frame.id and frame.HasField("deadline"))):
        raise MalformedEventError("it lacks its inspection, its frame's id or its deadline")
    return event
