"""The queue. Every change of pile goes through here, so that the piles' sizes stay true."""

import uuid
from collections import Counter
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql

from sightgate.adapters.catalogue import Release
from sightgate.adapters.resources import Work
from sightgate.adapters.tables.review import items
from sightgate.errors import NotFoundError
from sightgate.events.convert import reasons_from_wire
from sightgate.events.products import scope
from sightgate.rules.controller import NO_MODEL
from sightgate.rules.review import equipment_cause, rank
from sightgate.rules.verdict import Reason, Risk
from sightgate.v1 import events_pb2 as pb
from sightgate_review import tallies

Item = sql.Row[Any]

HOLD, ENGINEER, AUDIT, COLLECT = "hold", "engineer", "audit", "collect"
# Someone has a decided part open, to change its outcome.
OVERRIDE = "override"
# Answered, until the decision service has made the revision.
SENT = "sent"
# Followed by CODE/VIEW.
CAUSE = "cause/"

UNCLAIMED = {"claimed_by": "", "claimed_until": 0}
UNANSWERED = {"first_by": "", "opinions": "{}", "last_answer": ""}


def pile_for(held: pb.Decision, release: Release) -> str:
    codes = [reason.code for reason in held.reasons]
    if any(result.frame.is_case for result in held.frames) or held.decided_by:
        return HOLD
    if NO_MODEL.code in codes:
        return COLLECT
    by_view = {result.frame.view: reasons_from_wire(result.reasons) for result in held.frames}
    missing = {view: (Reason("missing_view", ""),) for view in release.views if view not in by_view}
    cause = equipment_cause(reasons_from_wire(held.reasons), by_view | missing)
    return f"{CAUSE}{cause.code}/{cause.view}" if cause else HOLD


def ranked(decision: pb.Decision, release: Release, since: float, *, is_blind: bool = False) -> dict[str, float]:
    """The order of blind items says nothing of their scores."""
    score = 0 if is_blind else max((result.evidence.defect_score for result in decision.frames), default=0)
    risk = release.policy.risk if release.policy else Risk.STANDARD
    return rank(since + 60 * release.recipe.review_minutes, risk, score)._asdict()


def find(connection: sql.Connection, id: str) -> Item:
    if item := connection.execute(items.select().where(items.c.id == id)).first():
        return item
    raise NotFoundError("This part has left the queue: someone has answered it, or later evidence rejected it.")


def locked(work: Work, inspection: str) -> Item | None:
    return work.connection.execute(items.select().where(items.c.inspection == inspection).with_for_update()).first()


def open_item(work: Work, decision: pb.Decision, release: Release, pile: str, since: float) -> Item:
    row = {"id": uuid.uuid4().hex, "inspection": decision.inspection, "line": scope(decision), "pile": pile}
    state = {"revision": decision.revision, "is_blind": pile == AUDIT, "opened_at": work.now, "proposal": ""}
    order = ranked(decision, release, since, is_blind=pile == AUDIT)
    tallies.add(work.connection, "pile", scope(decision), {pile: 1})
    insert = items.insert().values({**row, **state, **order, **UNCLAIMED, **UNANSWERED})
    return work.connection.execute(insert.returning(items)).one()


def move(work: Work, moved: Sequence[Item], pile: str, **changes: Any) -> None:
    """All of one scope."""
    if moved:
        work.connection.execute(items.update().where(_among(moved)).values(pile=pile, **changes))
        _recount(work, moved, {pile: len(moved)})


def close(work: Work, closed: Sequence[Item]) -> None:
    if closed:
        work.connection.execute(items.delete().where(_among(closed)))
        _recount(work, closed, {})


def is_free_for(name: str, now: float) -> sql.ColumnElement[bool]:
    return (items.c.claimed_until < now) | (items.c.claimed_by == name)


def _among(some: Sequence[Item]) -> sql.ColumnElement[bool]:
    return items.c.id.in_([item.id for item in some])


def _recount(work: Work, left: Sequence[Item], joined: dict[str, int]) -> None:
    changes = Counter(joined)
    changes.subtract(item.pile for item in left)
    tallies.add(work.connection, "pile", left[0].line, changes)
