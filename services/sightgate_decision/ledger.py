"""Inspections and their revisions in the database."""

from collections.abc import Collection, Sequence

import sqlalchemy as sql
from sqlalchemy.exc import IntegrityError

from sightgate.adapters import chain
from sightgate.adapters.database import Database
from sightgate.adapters.retry import ConflictError
from sightgate.adapters.tables.ledger import inspections
from sightgate.events.convert import outcome_from_wire, seconds
from sightgate.events.products import is_product_known
from sightgate.v1 import events_pb2 as pb

_MOST_OVERDUE_AT_ONCE = 500
_EARLIEST_DUE = sql.select(sql.func.min(inspections.c.due))
_LOAD = (
    inspections.select()
    .where(inspections.c.inspection.in_(sql.bindparam("ids", expanding=True)))
    .order_by(inspections.c.inspection)
    .with_for_update()
)
_INSERT = inspections.insert()
_UPDATE = inspections.update().where(
    inspections.c.inspection == sql.bindparam("id"), inspections.c.changes == sql.bindparam("loaded_at")
)


def any_overdue(database: Database) -> bool:
    """Far cheaper than a transaction, and nearly always false."""
    with database.reading() as connection:
        earliest = connection.scalar(_EARLIEST_DUE)
        return earliest is not None and earliest < database.now(connection)


class Ledger:
    """Good for one transaction."""

    def __init__(self, connection: sql.Connection) -> None:
        self._connection = connection
        self._changes: dict[str, int] = {}

    def overdue(self, now: float) -> list[str]:
        """Those that only wait for another inspection come last."""
        query = sql.select(inspections.c.inspection).where(inspections.c.due < now)
        query = query.order_by(inspections.c.due.desc()).limit(_MOST_OVERDUE_AT_ONCE)
        return list(self._connection.scalars(query.with_for_update(skip_locked=True)))

    def load(self, ids: Collection[str]) -> dict[str, pb.Decision]:
        if not ids:
            return {}
        rows = self._connection.execute(_LOAD, {"ids": list(ids)}).all()
        self._changes |= {row.inspection: row.changes for row in rows}
        return {row.inspection: pb.Decision.FromString(row.state) for row in rows}

    def save(self, state: pb.Decision, *, is_waiting: bool = False) -> None:
        """One that waits for another inspection is looked at again on every tick."""
        loaded_at = self._changes.get(state.inspection, 0)
        due = None if state.revision else 0 if is_waiting else seconds(state.deadline)
        # An open review needs its frames, and a person's answer is a label for them.
        needed = not state.revision or state.awaits_person or state.decided_by
        values = {
            "changes": loaded_at + 1,
            "due": due,
            "expires_as": None if needed else outcome_from_wire(state.outcome).value,
            "decided_at": seconds(state.decided_at),
            "product": state.product if is_product_known(state) else None,
            "unscored_since": None if all(result.outcome for result in state.frames) else seconds(state.captured_at),
            "state": state.SerializeToString(),
        }
        if not loaded_at:
            try:
                self._connection.execute(_INSERT, values | {"inspection": state.inspection})
            except IntegrityError as error:
                raise ConflictError(state.inspection) from error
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
        chain.append(self._connection, chain.DECISIONS, rows)
