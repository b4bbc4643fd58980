"""The outputs' bookmarks, parts that are seen again, and spooled frames."""

from alembic import op
from sqlalchemy import BigInteger, Column, LargeBinary, Text

from sightgate.adapters.migrations.columns import create

revision = "4"
down_revision = "3"


def upgrade() -> None:
    create("bookmarks", "line output", position=BigInteger)
    op.add_column("journal", Column("first", Text, nullable=False, server_default=""))
    op.add_column("journal", Column("withheld", LargeBinary))
