"""What any service may read of the monitor's tables, and what the monitor reads of the ledger."""

from collections.abc import Iterator

import sqlalchemy as sql

from sightgate.adapters.database import Database
from sightgate.adapters.tables.ledger import decisions, inspections
from sightgate.adapters.tables.monitor import heartbeat
from sightgate.events.products import is_product_known, scope
from sightgate.v1 import events_pb2 as pb

HEARTBEAT_SECONDS = 5.0
# A heartbeat that is older than this, by the ledger's clock, means that no monitor is running.
DEAD_SECONDS = 30.0

_FIRST = decisions.c.revision == 1


def last_heartbeat(database: Database) -> float | None:
    """By the ledger's clock. None if no monitor has ever run."""
    with database.reading() as connection:
        at: float | None = connection.scalar(sql.select(heartbeat.c.at))
    return at


def latest_recipes(database: Database, since: float) -> dict[str, str]:
    """By scope, for those that have decided a part since then."""
    latest = sql.select(sql.func.max(decisions.c.sequence)).where(_FIRST, decisions.c.decided_at >= since)
    latest = latest.outerjoin_from(decisions, inspections, inspections.c.inspection == decisions.c.inspection)
    each = decisions.c.sequence.in_(latest.group_by(decisions.c.line, inspections.c.product).correlate(None))
    with database.reading() as connection:
        found = map(pb.Decision.FromString, connection.scalars(sql.select(decisions.c.event).where(each)))
        return dict(sorted((scope(part), part.recipe) for part in found if is_product_known(part)))


def first_revisions(database: Database, line: str, since: float, until: float) -> Iterator[pb.Decision]:
    """Oldest first, and a few in memory at a time."""
    query = sql.select(decisions.c.event).where(_FIRST, decisions.c.line == line)
    query = query.where(decisions.c.decided_at.between(since, until)).order_by(decisions.c.decided_at)
    with database.snapshot() as connection:
        for event in connection.scalars(query.execution_options(yield_per=500)):
            yield pb.Decision.FromString(event)
