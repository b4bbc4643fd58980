"""The outputs' bookmarks, and parts that are seen again."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text

from sightgate.adapters.migrations.columns import create

revision = "4"
down_revision = "3"


def upgrade() -> None:
    create("bookmarks", "line output", position=BigInteger)
    op.add_column("journal", Column("first", Text, nullable=False, server_default=""))
