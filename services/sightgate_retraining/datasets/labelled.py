"""A line's standing labels as examples, each weighted by its chance of having come before a person."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sql

from sightgate.adapters import queries
from sightgate.adapters.tables.ledger import decisions, inspections
from sightgate.adapters.tables.review import audits, labels
from sightgate.events.convert import reasons_from_wire
from sightgate.rules.controller import NO_MODEL
from sightgate.rules.domain import CHECKS
from sightgate.rules.review import equipment_cause
from sightgate.rules.verdict import GOOD
from sightgate.v1 import events_pb2 as pb
from sightgate_retraining.datasets.version import Example, Shot, Source
from sightgate_retraining.workshop import Line

_MEASURED_FAULTS = {check.code for check in CHECKS.values()} | {"unfamiliar"}
_WAITING = {"audit": ("audit",), "hold": ("hold", "engineer")}


def labelled_parts(connection: sql.Connection, line: Line) -> Iterator[Example]:
    """Their shots name the frames' own keys."""
    first = (decisions.c.inspection == labels.c.inspection) & (decisions.c.revision == 1)
    joined = labels.join(inspections, inspections.c.inspection == labels.c.inspection).outerjoin(decisions, first)
    query = sql.select(labels, inspections.c.state, decisions.c.outcome, audits.c.weight).select_from(
        joined.outerjoin(audits, audits.c.inspection == labels.c.inspection)
    )
    for row in connection.execute(query.where(labels.c.line == line.name).execution_options(yield_per=500)):
        part = pb.Decision.FromString(row.state)
        if _is_usable(part, row.label, line):
            yield _example(row, part)


def _is_usable(part: pb.Decision, label: str, line: Line) -> bool:
    """Learning from a frame puts it inside the next domain, so a camera's fault must stay out."""
    # A kind of defect that is new to the model may make the whole frame unfamiliar.
    borne = {NO_MODEL.code} | (
        _MEASURED_FAULTS if line.settings.widen_domain else set() if label == GOOD else {"unfamiliar"}
    )
    doubts = [
        reason for result in part.frames for reason in reasons_from_wire(result.reasons) if reason.code not in borne
    ]
    is_whole = {result.frame.view for result in part.frames} == set(line.release.views)
    return is_whole and all(result.outcome for result in part.frames) and not equipment_cause(doubts, {})


def _example(row: sql.Row[Any], part: pb.Decision) -> Example:
    marks = json.loads(row.marks)
    frames = [result.frame for result in part.frames]
    source: Source
    if any(frame.is_case for frame in frames):
        source, weight = "case", 0
    elif row.weight:
        source, weight = "audit", row.weight
    elif not part.model:
        source, weight = "collect", 0
    else:
        source, weight = ("hold", 1) if row.outcome == "review" else ("override", 0)
    return Example(
        id=part.inspection,
        part=part.part,
        label=row.label,
        shots=tuple(
            Shot(view=f.view, key=f.key, metadata=dict(sorted(f.metadata.items())), **marks.get(f.id, {}))
            for f in frames
        ),
        provenance=row.provenance,
        labelled_by=row.labelled_by,
        labelled_at=row.labelled_at,
        source=source,
        weight=weight,
        is_escape=row.outcome == "pass" and row.label != GOOD,
    )


def reweigh(connection: sql.Connection, line: Line, examples: Sequence[Example]) -> list[Example]:
    """Answered parts also stand for those that still wait. Holds alone are no sample of a line that decides."""
    answered, waiting = (
        Counter[str](example.source for example in examples),
        queries.tallied(connection, "pile", line.name),
    )
    factors = {
        source: 1 + sum(waiting.get(pile, 0) for pile in piles) / max(answered[source], 1)
        for source, piles in _WAITING.items()
    }
    alone = queries.is_of(**line.about) & decisions.c.outcome.in_(("pass", "reject")) & (decisions.c.revision == 1)
    is_audited = any(example.source == "audit" and example.is_in_gate_set for example in examples)
    if not is_audited and connection.scalar(sql.select(sql.exists().where(alone))):
        factors = {}
    return [e.model_copy(update={"weight": e.weight * factors.get(e.source, 0)}) for e in examples]
