"""The monitor service's tables."""

from sqlalchemy import Column, Double, Index, Integer, LargeBinary, Table, Text

from sightgate.adapters.tables.base import Serial, metadata

# The latest frames that the monitor has counted, so that none counts twice.
observed = Table(
    "observed",
    metadata,
    Column("sequence", Serial, primary_key=True),
    Column("frame", Text, nullable=False),
    Index("observed_by_frame", "frame", unique=True),
)

# Each camera's pulse, as JSON.
cameras = Table(
    "cameras",
    metadata,
    Column("line", Text, primary_key=True),
    Column("view", Text, primary_key=True),
    Column("recipe", Text, nullable=False),
    # When it counts as silent. Null while its pace is unknown, and once it has been reported.
    Column("silent_at", Double),
    Column("state", LargeBinary, nullable=False),
)

# FrameResult messages that wait for their block to fill. Here and in `watches`, `line` is a scope.
unwatched = Table(
    "unwatched",
    metadata,
    Column("sequence", Serial, primary_key=True),
    Column("line", Text, nullable=False),
    Column("view", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("result", LargeBinary, nullable=False),
    Index("unwatched_by_camera", "line", "view", "model"),
)

# What the monitors remember, as JSON. A line that returns to a product finds its model's row as it left it.
watches = Table(
    "watches",
    metadata,
    Column("line", Text, primary_key=True),
    Column("view", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("state", LargeBinary, nullable=False),
)

# One row: when any replica of the monitor last showed that it runs.
heartbeat = Table(
    "heartbeat",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("at", Double),
)
