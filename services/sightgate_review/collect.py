"""The first data set, from a line with no model. These labels change no outcome, since some were never looked at."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql
from pydantic import BaseModel, ConfigDict

from sightgate.adapters import chain, queries
from sightgate.adapters.tables.review import items as table
from sightgate.adapters.web import Id
from sightgate.events.envelope import inspection_of
from sightgate.rules.access import Identity
from sightgate.rules.products import line_of
from sightgate.rules.verdict import GOOD
from sightgate.v1 import events_pb2 as pb
from sightgate_review import claims, items, labels, tallies
from sightgate_review.answers import ClassName
from sightgate_review.desk import OWNER, Desk

SHEET = 48


class Choice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    item: Id
    label: ClassName
    provenance: labels.Provenance


def claim_sheet(desk: Desk, who: Identity, scope: str) -> dict[str, Any]:
    with desk.database.transaction() as connection:
        now, release = desk.database.now(connection), desk.release_for(connection, scope)
        waiting = table.select().where(
            table.c.pile == items.COLLECT, table.c.line == scope, items.is_free_for(who.name, now)
        )
        rows = connection.execute(waiting.order_by(table.c.due).limit(SHEET).with_for_update(skip_locked=True)).all()
        connection.execute(table.update().where(table.c.id.in_([row.id for row in rows])), claims.lease(who, now))
        parts, counts = queries.standing(connection, [row.inspection for row in rows]), labels.counts(connection, scope)
        majority = max(counts, key=counts.__getitem__, default=GOOD)
        return {
            "classes": [GOOD, *labels.defect_classes(connection, line_of(scope), release)],
            "counts": counts,
            "provenances": queries.tallied(connection, "provenance", scope),
            "waiting": tallies.one(connection, "pile", scope, items.COLLECT),
            "parts": [
                {
                    "item": row.id,
                    "inspection": row.inspection,
                    "part": parts[row.inspection].part,
                    "frames": len(parts[row.inspection].frames),
                    "label": row.proposal or majority,
                    "is_proposed": bool(row.proposal),
                }
                for row in rows
            ],
        }


def take_proposals(desk: Desk, proposals: Sequence[pb.LabelProposed]) -> None:
    """Nothing on this page is ever overdue, so `due` only gives the order."""
    if rows := [{"of": p.inspection, "proposal": p.label, "due": p.turn} for p in sorted(proposals, key=inspection_of)]:
        waiting = table.update().where(table.c.inspection == sql.bindparam("of"), table.c.pile == items.COLLECT)
        with desk.database.transaction() as connection:
            connection.execute(waiting, rows)


def proposals_for(desk: Desk, who: Identity, scope: str) -> dict[str, str]:
    """By item, for the person's sheet."""
    mine = [
        table.c.pile == items.COLLECT,
        table.c.line == scope,
        table.c.claimed_by == who.name,
        table.c.proposal != "",
    ]
    with desk.database.reading() as connection:
        return {row.id: row.proposal for row in connection.execute(table.select().where(*mine))}


def save_sheet(desk: Desk, who: Identity, scope: str, choices: list[Choice]) -> int:
    """Return how many were saved. Those that someone else has taken meanwhile are left to them."""
    chosen = {choice.item: choice for choice in choices}
    with desk.writing(scope) as work:
        classes = labels.defect_classes(work.connection, line_of(scope), desk.release_for(work.connection, scope))
        mine = [table.c.id.in_(chosen), table.c.line == scope, table.c.pile == items.COLLECT]
        query = table.select().where(*mine, items.is_free_for(who.name, work.now))
        rows = work.connection.execute(query.with_for_update()).all()
        parts, entries = queries.standing(work.connection, [row.inspection for row in rows]), []
        for row in rows:
            classes.append(name := labels.spelled_as_known(chosen[row.id].label, classes))
            provenance = chosen[row.id].provenance
            labels.put(work, parts[row.inspection], labels.Label(name=name, provenance=provenance, by=who.name))
            about = {"line": line_of(scope), "inspection": row.inspection, "revision": row.revision}
            details = {"label": name, "provenance": provenance}
            entries.append(chain.Entry(at=work.now, kind="label", actor=who.name, details=details, **about))
        items.close(work, rows)
        chain.log(work.connection, OWNER, *entries)
    return len(rows)
