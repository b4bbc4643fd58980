"""Data sets, jobs, candidates and releases."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, Text

from sightgate.adapters.migrations.columns import create, index, texts

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("journal", Column("recipe", Text, nullable=False, server_default=""))
    op.add_column("lines", Column("base", Text, nullable=False, server_default=""))
    op.execute("UPDATE lines SET base = model")
    create("splits", "line part", split=Text)
    create("imports", "line id", example=Text)
    create("datasets", "id", line=Text, created_at=Double, summary=Text)
    index("datasets", by_line="line created_at")
    create("doubts", "inspection")
    numbers = {"requested_at": Double, "labels": Integer, "attempts": Integer, "leased_until": Double, "share": Double}
    create("jobs", "id", Column("occupies", Text), **texts("line state strategy cause message"), **numbers)
    index("jobs", unique=True, by_occupied="occupies")
    index("jobs", by_line="line requested_at")
    create("candidates", "line", **texts("id model against dataset trials"), created_at=Double)
    create("shadows", "candidate inspection", trial=Text)
    create("waivers", "line example")
    told = texts("line base model replaces approved_by")
    create("releases", "sequence", **told, is_rollback=Boolean, released_at=Double)
    index("releases", by_line="line base sequence")
