"""Records expire in whole segments from the start of their chain, and leave a checkpoint that still verifies."""

from typing import Any

import sqlalchemy as sql

from sightgate.adapters import chain
from sightgate.adapters.database import Database
from sightgate.adapters.store import Store
from sightgate.adapters.tables.ledger import decisions, inspections
from sightgate.adapters.tables.record import chains
from sightgate.adapters.tables.review import items, labels
from sightgate_decision.retention import DAY, delete_frames

SEGMENT = 500
# The record of expiries vouches for every checkpoint, so it is kept.
_OWNER = "retention"


def expire(database: Database, store: Store, days: float) -> int:
    """Expire up to one segment of each chain. Return how many."""
    long_enough = (chains.c.length - chains.c.expired >= SEGMENT) & (chains.c.name != f"{_OWNER}/")
    with database.reading() as connection:
        names = connection.scalars(sql.select(chains.c.name).where(long_enough)).all()
    return sum(_expire_segment(database, store, name, days) for name in names)


def _expire_segment(database: Database, store: Store, name: str, days: float) -> bool:
    table = chain.table_of(name)
    with database.transaction() as connection:
        database.lock(connection, f"expiry/{name}")
        now, head = database.now(connection), connection.execute(chains.select().where(chains.c.name == name)).one()
        through = head.expired + SEGMENT
        segment = (table.c.chain == name) & (table.c.position <= through)
        written = table.c.decided_at if table is decisions else table.c.at
        query = sql.select(table.c.inspection, table.c.hash, written.label("at")).where(segment)
        rows = connection.execute(query.order_by(table.c.position)).all()
        # A segment with rows missing stays, for `audit verify` to find.
        if len(rows) != SEGMENT or max(row.at for row in rows) > now - days * DAY:
            return False
        parts = {row.inspection for row in rows}
        if connection.scalar(sql.select(sql.exists().where(items.c.inspection.in_(parts)))):
            return False
        connection.execute(table.delete().where(segment))
        gone = _forget(connection, parts) if table is decisions else []
        connection.execute(
            chains.update().where(chains.c.name == name).values(expired=through, checkpoint=rows[-1].hash)
        )
        details = {"chain": name, "through": through, "hash": rows[-1].hash}
        chain.log(connection, _OWNER, chain.Entry(at=now, kind="expiry", actor="", details=details))
    for row in gone:
        delete_frames(store, row.state)
    return True


def _forget(connection: sql.Connection, parts: set[str]) -> list[sql.Row[Any]]:
    """Inspections with no revision left go too, unless they are labelled."""
    unused = [~sql.exists().where(table.c.inspection == inspections.c.inspection) for table in (decisions, labels)]
    gone = inspections.delete().where(inspections.c.inspection.in_(parts), *unused)
    return list(connection.execute(gone.returning(inspections.c.state)))
