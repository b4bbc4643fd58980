"""What ingest and decision write."""

from sqlalchemy import Column, Double, Index, Integer, LargeBinary, Table, Text

from sightgate.adapters.tables.base import Serial, metadata

# Ingest: every frame that was accepted.
journal = Table(
    "journal",
    metadata,
    Column("frame", Text, primary_key=True),
    Column("inspection", Text, nullable=False),
    Column("line", Text, nullable=False),
    Column("part", Text, nullable=False),
    Column("view", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("deadline", Double, nullable=False),
    Index("journal_by_part", "line", "part", "deadline"),
    Index("journal_by_inspection", "inspection"),
)

# Decision: what is known of each inspection, as a Decision message whose revision is 0 until there is one.
inspections = Table(
    "inspections",
    metadata,
    Column("inspection", Text, primary_key=True),
    Column("changes", Integer, nullable=False),
    # The deadline, until the first revision.
    Column("due", Double, index=True),
    # The outcome whose retention applies to the frames. Null while they are needed, and once they are gone.
    Column("expires_as", Text),
    Column("decided_at", Double, nullable=False),
    Column("state", LargeBinary, nullable=False),
    Index("inspections_by_expiry", "expires_as", "decided_at"),
)

# Decision: every revision, as it was published.
decisions = Table(
    "decisions",
    metadata,
    Column("sequence", Serial, primary_key=True),
    Column("inspection", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("line", Text, nullable=False),
    Column("part", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("decided_at", Double, nullable=False),
    Column("event", LargeBinary, nullable=False),
    Index("decisions_by_inspection", "inspection", "revision", unique=True),
    sqlite_autoincrement=True,
)

# Events that are committed but not yet safe on the bus.
outbox = Table(
    "outbox",
    metadata,
    Column("sequence", Serial, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("written_at", Double, nullable=False),
    Column("type", Text, nullable=False),
    Column("event", LargeBinary, nullable=False),
    Index("outbox_by_owner", "owner", "sequence"),
    sqlite_autoincrement=True,
)
