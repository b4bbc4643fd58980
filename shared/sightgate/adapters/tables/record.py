"""The hash-chained record. Decisions are chained in their own table."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, Table, Text

from sightgate.adapters.tables.base import Serial, metadata

chains = Table(
    "chains",
    metadata,
    # OWNER/LINE
    Column("name", Text, primary_key=True),
    Column("length", BigInteger, nullable=False),
    Column("head", Text, nullable=False),
    # The checkpoint: how many rows have expired, and the last one's hash.
    Column("expired", BigInteger, nullable=False),
    Column("checkpoint", Text, nullable=False),
)

# What people and services did, other than deciding.
records = Table(
    "records",
    metadata,
    Column("sequence", Serial, primary_key=True),
    Column("chain", Text, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("hash", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("line", Text, nullable=False),
    # The part that it is about, the revision that the person saw, and their answer. Empty and 0 otherwise.
    Column("inspection", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("details", Text, nullable=False),
    Index("records_by_position", "chain", "position", unique=True),
    Index("records_by_id", "id"),
    Index("records_by_inspection", "inspection", "actor", "kind", "line", "outcome"),
    Index("records_by_actor", "actor", "kind", "at"),
    Index("records_by_actor_and_line", "actor", "kind", "line", "at"),
    Index("records_by_actor_and_outcome", "actor", "kind", "outcome", "at"),
    Index("records_by_kind", "kind", "line", "at"),
    sqlite_autoincrement=True,
)
