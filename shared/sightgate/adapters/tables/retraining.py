"""What the retraining service writes. Here `line` is a scope: LINE or LINE:PRODUCT."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, Table, Text

from sightgate.adapters.tables.base import Serial, metadata

# Written once for each part name: train or gate.
splits = Table(
    "splits",
    metadata,
    Column("line", Text, primary_key=True),
    Column("part", Text, primary_key=True),
    Column("split", Text, nullable=False),
)

# Labelled frames that came from files, each as a data set's entry in JSON.
imports = Table(
    "imports",
    metadata,
    Column("line", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("example", Text, nullable=False),
)

# The versions themselves are in the store.
datasets = Table(
    "datasets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("line", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("summary", Text, nullable=False),
    Index("datasets_by_line", "line", "created_at"),
)

# Parts that were sent back to review, which happens once.
doubts = Table("doubts", metadata, Column("inspection", Text, primary_key=True))

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("line", Text, nullable=False),
    # The line while the job is queued or running, so that it has one at a time.
    Column("occupies", Text),
    Column("state", Text, nullable=False),
    Column("strategy", Text, nullable=False),
    Column("cause", Text, nullable=False),
    Column("requested_at", Double, nullable=False),
    # How many labels the line had then.
    Column("labels", Integer, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("leased_until", Double, nullable=False),
    # The step that it is at and how far, or how it ended.
    Column("message", Text, nullable=False),
    Column("share", Double, nullable=False),
    Index("jobs_by_occupied", "occupies", unique=True),
    Index("jobs_by_line", "line", "requested_at"),
)

# Each line's newest trained model, until it is released or dismissed.
candidates = Table(
    "candidates",
    metadata,
    Column("line", Text, primary_key=True),
    # The job's.
    Column("id", Text, nullable=False),
    Column("model", Text, nullable=False),
    # The model that it was compared with. Empty for a first one.
    Column("against", Text, nullable=False),
    Column("dataset", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    # How both fared on the gate set and on past escapes, as JSON.
    Column("trials", Text, nullable=False),
)

# What a candidate would have decided on live parts, beside their first revision.
shadows = Table(
    "shadows",
    metadata,
    Column("candidate", Text, primary_key=True),
    Column("inspection", Text, primary_key=True),
    Column("trial", Text, nullable=False),
)

# Past escapes that a candidate need not catch. The record says who allowed it, and why.
waivers = Table("waivers", metadata, Column("line", Text, primary_key=True), Column("example", Text, primary_key=True))

releases = Table(
    "releases",
    metadata,
    Column("sequence", Serial, primary_key=True),
    Column("line", Text, nullable=False),
    # The model that the recipe's file named. The release holds while the file names that one.
    Column("base", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("replaces", Text, nullable=False),
    Column("approved_by", Text, nullable=False),
    Column("is_rollback", Boolean, nullable=False),
    Column("released_at", Double, nullable=False),
    Index("releases_by_line", "line", "base", "sequence"),
    sqlite_autoincrement=True,
)
