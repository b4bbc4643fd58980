"""What ingest and decision write."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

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
    Column("recipe", Text, nullable=False, server_default=""),
    Column("product", Text, nullable=False, server_default=""),
    # The first inspection of a part that was seen before.
    Column("first", Text, nullable=False, server_default=""),
    Column("digest", Text, nullable=False),
    Column("deadline", Double, nullable=False),
    # The frame's event, held back while its file is in a spool and not yet in the store.
    Column("withheld", LargeBinary),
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
    # Null where the part may be of another product than its recipe's.
    Column("product", Text, server_default=""),
    # The part's capture time, while one of its frames waits to be scored.
    Column("unscored_since", Double),
    Index("inspections_by_wait", "unscored_since"),
    Index("inspections_by_expiry", "expires_as", "decided_at"),
)

# Decision: every revision, as it was published, in a hash chain for each line.
decisions = Table(
    "decisions",
    metadata,
    Column("sequence", Serial, primary_key=True),
    Column("chain", Text, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("hash", Text, nullable=False),
    Column("inspection", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("line", Text, nullable=False),
    Column("part", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("decided_at", Double, nullable=False),
    Column("event", LargeBinary, nullable=False),
    Index("decisions_by_inspection", "inspection", "revision", unique=True),
    Index("decisions_by_position", "chain", "position", unique=True),
    Index("decisions_by_time", "decided_at"),
    Index("decisions_by_line", "line", "decided_at"),
    Index("decisions_by_part", "part", "decided_at"),
    Index("decisions_by_outcome", "outcome", "decided_at"),
    Index("decisions_by_line_and_outcome", "line", "outcome", "decided_at"),
    sqlite_autoincrement=True,
)

# The recipe that ingest stamps on each line's frames, and the line's last stop or resumption.
lines = Table(
    "lines",
    metadata,
    Column("line", Text, primary_key=True),
    Column("recipe", Text, nullable=False),
    Column("model", Text, nullable=False),
    # The model that the recipe's file names, which a release may have replaced.
    Column("base", Text, nullable=False, server_default=""),
    Column("is_stopped", Boolean, nullable=False),
    Column("switched_by", Text, nullable=False),
    Column("switched_at", Double, nullable=False),
    Column("note", Text, nullable=False),
)

# Every product's recipe, whether or not its line runs it now.
products = Table(
    "products",
    metadata,
    # LINE:PRODUCT, or LINE for a recipe that names no product.
    Column("scope", Text, primary_key=True),
    Column("line", Text, nullable=False),
    Column("product", Text, nullable=False),
    Column("recipe", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("base", Text, nullable=False),
    # False once ingest has been started on the line without it.
    Column("is_offered", Boolean, nullable=False),
)

# Each line's latest Changeover. One that never had a product has no row.
changeovers = Table(
    "changeovers",
    metadata,
    Column("line", Text, primary_key=True),
    Column("product", Text, nullable=False),
    Column("previous", Text, nullable=False),
    Column("is_done", Boolean, nullable=False),
    Column("fault", Text, nullable=False),
    Column("ordered_by", Text, nullable=False),
    Column("ordered_at", Double, nullable=False),
    Column("turn", Integer, nullable=False),
)

# Events that are committed but not yet safe on the bus.
outbox = Table(
    "outbox",
    metadata,
    Column("sequence", Serial, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("line", Text, nullable=False, server_default=""),
    Column("written_at", Double, nullable=False),
    Column("type", Text, nullable=False),
    Column("event", LargeBinary, nullable=False),
    Index("outbox_by_owner", "owner", "sequence"),
    sqlite_autoincrement=True,
)
