"""The outputs' bookmarks."""

from sqlalchemy import BigInteger

from sightgate.adapters.migrations.columns import create

revision = "4"
down_revision = "3"


def upgrade() -> None:
    create("bookmarks", "line output", position=BigInteger)
