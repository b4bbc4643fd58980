"""The state of every line. No query here grows with the ledger."""

from collections import Counter
from typing import Any

import sqlalchemy as sql

from sightgate.adapters import changeovers
from sightgate.adapters import lines as switches
from sightgate.adapters.catalogue import Release
from sightgate.adapters.tables.ledger import decisions, lines
from sightgate.adapters.tables.review import items as table
from sightgate.errors import NotFoundError, RefusedError
from sightgate.events.convert import timestamp
from sightgate.events.public import decision_json
from sightgate.rules.access import Identity
from sightgate.rules.verdict import Outcome
from sightgate.v1 import events_pb2 as pb
from sightgate_review import alerts, audits, items, tallies, wording
from sightgate_review.desk import Desk, standing_of

RECENT = 200
_LISTED = 6


def all_lines(desk: Desk) -> list[dict[str, Any]]:
    with desk.database.reading() as connection:
        now, rows = desk.database.now(connection), connection.execute(lines.select().order_by(lines.c.line)).all()
        scopes = {row.line: desk.catalogue.release(row.recipe).recipe.scope for row in rows}
        estimates = audits.estimates(connection, {scopes[row.line]: row.model for row in rows})
        return [_line(desk, connection, row, now) | estimates[scopes[row.line]] for row in rows]


def _line(desk: Desk, connection: sql.Connection, row: sql.Row[Any], now: float) -> dict[str, Any]:
    newest = sql.select(decisions.c.outcome, decisions.c.decided_at).where(decisions.c.line == row.line)
    newest = newest.order_by(decisions.c.decided_at.desc())
    recent = connection.execute(newest.where(decisions.c.revision == 1).limit(RECENT)).all()
    latest = connection.scalars(newest.with_only_columns(decisions.c.event).limit(_LISTED))
    outcomes, policy = Counter(part.outcome for part in recent), desk.catalogue.release(row.recipe).policy
    since = max(now - 60, recent[-1].decided_at) if len(recent) == RECENT else now - 60
    switched = {"by": row.switched_by, "at": timestamp(row.switched_at).ToJsonString(), "note": row.note}
    return {
        "line": row.line,
        "changeover": changeovers.describe(connection, row.line),
        "model": row.model or None,
        "risk": policy and policy.risk,
        "bound": policy and str(policy.bound),
        "stopped": switched if row.is_stopped else None,
        "per_minute": 60 * sum(part.decided_at >= since for part in recent) / max(now - since, 1),
        "recent": {outcome: outcomes[outcome] for outcome in Outcome},
        "strip": [part.outcome for part in recent[:60]],
        "latest": [decision_json(pb.Decision.FromString(event)) for event in latest],
        "alerts": alerts.open_on(connection, row.line),
    }


def queues(desk: Desk) -> list[dict[str, Any]]:
    """Each product has its own, so `line` is a scope. A withdrawn product's are listed until they are empty."""
    with desk.database.reading() as connection:
        sizes, now = tallies.by_line(connection, "pile"), desk.database.now(connection)
        return [
            {pile: sizes[row.scope].get(pile, 0) for pile in (items.HOLD, items.ENGINEER, items.AUDIT, items.COLLECT)}
            | {
                "line": row.scope,
                **_what_a_case_needs(desk.catalogue.release(row.recipe)),
                "has_model": bool(row.model),
                "causes": [
                    cause | {"parts": size, "seen_at": now}
                    for pile, size in sizes[row.scope].items()
                    if pile.startswith(items.CAUSE) and (cause := _cause(connection, row.scope, pile))
                ],
            }
            for row in switches.all_products(connection)
            if row.is_offered or sizes[row.scope]
        ]


def _what_a_case_needs(release: Release) -> dict[str, Any]:
    declared, verified = set(map(str.lower, release.recipe.metadata)), release.card.metadata if release.card else {}
    return {"views": release.views, "undeclared": {name: own for name, own in verified.items() if name not in declared}}


def _cause(connection: sql.Connection, scope: str, pile: str) -> dict[str, Any] | None:
    of_pile = sql.select(table.c.inspection).where(table.c.pile == pile, table.c.line == scope)
    if (inspection := connection.scalar(of_pile.order_by(table.c.due.desc()).limit(1))) is None:
        return None
    code, _, view = pile.removeprefix(items.CAUSE).partition("/")
    reasons = standing_of(connection, inspection).reasons
    reason = next((reason for reason in reasons if reason.code == code), pb.Reason(code=code))
    return wording.describe_cause(reason) | {"pile": pile, "view": view, "example": inspection}


def switch_line(desk: Desk, who: Identity, line: str, note: str, *, stop: bool) -> None:
    with desk.database.transaction() as connection:
        if line not in switches.recipes(connection):
            raise NotFoundError(f"There is no line {line!r}.")
        switches.switch(connection, line, stop=stop, by=who.name, note=note, at=desk.database.now(connection))
        if (line in switches.stopped(connection)) != stop:
            raise RefusedError("The line was switched by someone else at the same moment. Try again.")
