"""What the bridge writes."""

from sqlalchemy import BigInteger, Column, Table, Text

from sightgate.adapters.tables.base import metadata

# How far along its line's chain of decisions each output has come.
bookmarks = Table(
    "bookmarks",
    metadata,
    Column("line", Text, primary_key=True),
    Column("output", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
)
