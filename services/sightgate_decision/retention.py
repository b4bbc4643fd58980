"""Deletes frames, only under a retention that the user has set."""

from collections.abc import Mapping

import sqlalchemy as sql

from sightgate.adapters.database import Database
from sightgate.adapters.store import Store
from sightgate.adapters.tables.ledger import inspections
from sightgate.adapters.tables.review import items
from sightgate.attribution.stored import derived_keys
from sightgate.rules.verdict import Outcome
from sightgate.v1 import events_pb2 as pb

_BATCH = 50
DAY = 86_400


def prune(database: Database, store: Store, days: Mapping[Outcome, float]) -> int:
    """Delete the frames of some inspections that were decided alone more than `days` ago. Return how many."""
    with database.transaction() as connection:
        now = database.now(connection)
        expired = [
            (inspections.c.expires_as == outcome.value) & (inspections.c.decided_at < now - kept * DAY)
            for outcome, kept in days.items()
        ]
        awaits_audit = sql.exists().where(items.c.inspection == inspections.c.inspection)
        query = inspections.select().where(sql.or_(sql.false(), *expired), ~awaits_audit).limit(_BATCH)
        # The row lock keeps a review from arriving between this check and the deletion.
        rows = connection.execute(query.with_for_update(skip_locked=True)).all()
        for row in rows:
            delete_frames(store, row.state)
        done = inspections.c.inspection.in_([row.inspection for row in rows])
        connection.execute(inspections.update().where(done).values(expires_as=None))
    return len(rows)


def delete_frames(store: Store, state: bytes) -> None:
    for result in pb.Decision.FromString(state).frames:
        for key in filter(None, (result.frame.key, *derived_keys(store, result.frame))):
            store.delete(key)
