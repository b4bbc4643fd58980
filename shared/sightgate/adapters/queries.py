"""What any service may read of another's tables."""

import sqlalchemy as sql

from sightgate.adapters.database import Database
from sightgate.adapters.tables.ledger import decisions, journal
from sightgate.v1 import events_pb2 as pb


def is_accepted(database: Database, inspection: str) -> bool:
    with database.reading() as connection:
        return bool(connection.scalar(sql.select(sql.exists().where(journal.c.inspection == inspection))))


def revisions(database: Database, inspection: str) -> list[pb.Decision]:
    """Oldest first."""
    query = sql.select(decisions.c.event).where(decisions.c.inspection == inspection).order_by(decisions.c.revision)
    with database.reading() as connection:
        return [pb.Decision.FromString(event) for event in connection.scalars(query)]


def decisions_after(database: Database, sequence: int, limit: int) -> list[tuple[int, pb.Decision]]:
    query = sql.select(decisions.c.sequence, decisions.c.event).where(decisions.c.sequence > sequence)
    with database.reading() as connection:
        rows = connection.execute(query.order_by(decisions.c.sequence).limit(limit))
        return [(row.sequence, pb.Decision.FromString(row.event)) for row in rows]
