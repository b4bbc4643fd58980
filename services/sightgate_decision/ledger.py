"""Inspections and their revisions in the database."""

from collections.abc import Collection, Sequence

import sqlalchemy as sql

from sightgate.adapters.tables import decisions, inspections
from sightgate.events.convert import outcome_from_wire, seconds
from sightgate.v1 import events_pb2 as pb

_MOST_OVERDUE_AT_ONCE = 500
_UPDATE = inspections.update().where(
    inspections.c.inspection == sql.bindparam("id"), inspections.c.changes == sql.bindparam("loaded_at")
)


class ConflictError(Exception):
    """Another writer changed the inspection first. The transaction is undone, and the batch is handled again."""


class Ledger:
    """Good for one transaction."""

    def __init__(self, connection: sql.Connection) -> None:
        self._connection = connection
        self._changes: dict[str, int] = {}

    def overdue(self, now: float) -> list[str]:
        query = sql.select(inspections.c.inspection).where(inspections.c.due < now).limit(_MOST_OVERDUE_AT_ONCE)
        return list(self._connection.scalars(query))

    def load(self, ids: Collection[str]) -> dict[str, pb.Decision]:
        rows = self._connection.execute(inspections.select().where(inspections.c.inspection.in_(ids))).all()
        self._changes |= {row.inspection: row.changes for row in rows}
        return {row.inspection: pb.Decision.FromString(row.state) for row in rows}

    def save(self, state: pb.Decision) -> None:
        loaded_at = self._changes.get(state.inspection, 0)
        due = None if state.revision else seconds(state.deadline)
        values = {"changes": loaded_at + 1, "due": due, "state": state.SerializeToString()}
        if not loaded_at:
            self._connection.execute(inspections.insert(), values | {"inspection": state.inspection})
        elif not self._connection.execute(_UPDATE, values | {"id": state.inspection, "loaded_at": loaded_at}).rowcount:
            raise ConflictError(state.inspection)

    def append(self, revisions: Sequence[pb.Decision]) -> None:
        rows = [
            {name: getattr(decision, name) for name in ("inspection", "revision", "line", "part")}
            | {
                "outcome": outcome_from_wire(decision.outcome).value,
                "decided_at": seconds(decision.decided_at),
                "event": decision.SerializeToString(),
            }
            for decision in revisions
        ]
        if rows:
            self._connection.execute(decisions.insert(), rows)
