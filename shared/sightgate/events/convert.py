"""The rules' values to and from their protobuf messages."""

from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any

import numpy as np
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from sightgate.arrays import Floats
from sightgate.rules.judge import Evidence, MemberAnswer
from sightgate.rules.verdict import Outcome, Reason, Verdict
from sightgate.v1 import events_pb2 as pb

OUTCOME_TO_WIRE = {Outcome.PASS: pb.OUTCOME_PASS, Outcome.REJECT: pb.OUTCOME_REJECT, Outcome.REVIEW: pb.OUTCOME_REVIEW}
_OUTCOME_FROM_WIRE: dict[int, Outcome] = {number: outcome for outcome, number in OUTCOME_TO_WIRE.items()}


def outcome_from_wire(number: int) -> Outcome:
    return _OUTCOME_FROM_WIRE.get(number, Outcome.REVIEW)


def reasons_to_wire(reasons: Iterable[Reason]) -> list[pb.Reason]:
    return [pb.Reason(code=reason.code, text=reason.text) for reason in reasons]


def reasons_from_wire(reasons: Iterable[pb.Reason]) -> tuple[Reason, ...]:
    return tuple(Reason(reason.code, reason.text) for reason in reasons)


def verdict_to_wire(verdict: Verdict) -> dict[str, Any]:
    """The fields that a decision and a frame's result share."""
    outcome = OUTCOME_TO_WIRE[verdict.outcome]
    return {"outcome": outcome, "label": verdict.label, "reasons": reasons_to_wire(verdict.reasons)}


def verdict_from_wire(message: pb.Decision | pb.FrameResult) -> Verdict:
    return Verdict(outcome_from_wire(message.outcome), message.label or None, reasons_from_wire(message.reasons))


def evidence_to_wire(evidence: Evidence) -> pb.Evidence:
    values: dict[str, Any] = vars(evidence) | {"members": [vars(member) for member in evidence.members]}
    return pb.Evidence(**values)


def evidence_from_wire(message: pb.Evidence) -> Evidence:
    members = tuple(MemberAnswer(**_fields(member, MemberAnswer)) for member in message.members)
    return replace(Evidence(**_fields(message, Evidence)), probabilities=dict(message.probabilities), members=members)


def _fields(message: Message, kind: type) -> dict[str, Any]:
    return {field.name: getattr(message, field.name) for field in fields(kind)}


def heat_to_wire(heat: Floats) -> pb.HeatMap:
    levels = np.rint(255 * np.nan_to_num(heat)).astype(np.uint8)
    return pb.HeatMap(rows=heat.shape[0], columns=heat.shape[1], levels=levels.tobytes())


def heat_from_wire(heat: pb.HeatMap) -> Floats:
    return np.frombuffer(heat.levels, np.uint8).reshape(heat.rows, heat.columns) / 255


def signature_to_wire(signature: Floats) -> bytes:
    return signature.astype("<f2").tobytes()


def signature_from_wire(signature: bytes) -> Floats:
    """(2, dimensions): the whole frame, and its most suspect patches."""
    return np.frombuffer(signature, "<f2").astype(np.float32).reshape(2, len(signature) // 4)


def timestamp(seconds_since_epoch: float) -> Timestamp:
    stamp = Timestamp()
    stamp.FromMicroseconds(round(seconds_since_epoch * 1e6))
    return stamp


def seconds(stamp: Timestamp) -> float:
    return stamp.ToMicroseconds() / 1e6
