"""The monitor's state."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

revision = "2"
down_revision = "1"


def _keys(*names: str) -> list[Column[str]]:
    return [Column(name, Text, primary_key=True) for name in names]


def _sequence() -> Column[int]:
    return Column("sequence", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def upgrade() -> None:
    op.create_table("observed", _sequence(), Column("frame", Text, nullable=False))
    op.create_index("observed_by_frame", "observed", ["frame"], unique=True)
    op.create_table(
        "cameras",
        *_keys("line", "view"),
        Column("recipe", Text, nullable=False),
        Column("silent_at", Double),
        Column("state", LargeBinary, nullable=False),
    )
    op.create_table(
        "unwatched",
        _sequence(),
        *(Column(name, Text, nullable=False) for name in ("line", "view", "model")),
        Column("result", LargeBinary, nullable=False),
    )
    op.create_index("unwatched_by_camera", "unwatched", ["line", "view", "model"])
    op.create_table("watches", *_keys("line", "view", "model"), Column("state", LargeBinary, nullable=False))
    heartbeat = op.create_table(
        "heartbeat", Column("id", Integer, primary_key=True, autoincrement=False), Column("at", Double)
    )
    op.bulk_insert(heartbeat, [{"id": 1}])
