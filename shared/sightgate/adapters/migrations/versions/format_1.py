"""The journal, inspections, decisions and the outbox."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def _required(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _sequence() -> Column[int]:
    return Column("sequence", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "journal",
        Column("frame", Text, primary_key=True),
        *_required(inspection=Text, line=Text, part=Text, view=Text, digest=Text, deadline=Double),
    )
    op.create_index("journal_by_part", "journal", ["line", "part", "deadline"])
    op.create_index("journal_by_inspection", "journal", ["inspection"])
    op.create_table(
        "inspections",
        Column("inspection", Text, primary_key=True),
        Column("due", Double, index=True),
        Column("expires_as", Text),
        *_required(changes=Integer, decided_at=Double, state=LargeBinary),
    )
    op.create_index("inspections_by_expiry", "inspections", ["expires_as", "decided_at"])
    op.create_table(
        "decisions",
        _sequence(),
        *_required(
            inspection=Text, revision=Integer, line=Text, part=Text, outcome=Text, decided_at=Double, event=LargeBinary
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("decisions_by_inspection", "decisions", ["inspection", "revision"], unique=True)
    op.create_table(
        "outbox",
        _sequence(),
        *_required(owner=Text, written_at=Double, type=Text, event=LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_index("outbox_by_owner", "outbox", ["owner", "sequence"])
