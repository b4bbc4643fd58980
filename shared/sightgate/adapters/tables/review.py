"""What the review service writes. In items, labels and tallies, `line` is a scope: LINE or LINE:PRODUCT."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

from sightgate.adapters.tables.base import metadata

# Parts that wait for a person.
items = Table(
    "items",
    metadata,
    # Not the inspection's id, which would lead a blind reviewer to the model's answer.
    Column("id", Text, primary_key=True),
    Column("inspection", Text, nullable=False),
    Column("line", Text, nullable=False),
    Column("pile", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("is_blind", Boolean, nullable=False),
    Column("opened_at", Double, nullable=False),
    Column("due", Double, nullable=False),
    Column("calm", Double, nullable=False),
    Column("claimed_by", Text, nullable=False),
    Column("claimed_until", Double, nullable=False),
    # Where two must agree: who answered first, and each person's outcome as JSON.
    Column("first_by", Text, nullable=False),
    Column("opinions", Text, nullable=False),
    Column("last_answer", Text, nullable=False),
    Column("proposal", Text, nullable=False),
    Index("items_by_inspection", "inspection", unique=True),
    Index("items_by_rank", "pile", "due", "calm"),
    Index("items_by_line", "pile", "line", "due", "calm"),
)

# Automatic decisions that were drawn for an audit.
audits = Table(
    "audits",
    metadata,
    Column("inspection", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("weight", Double, nullable=False),
    # Null until a person has answered.
    Column("is_wrong", Boolean),
)

# Each part's standing label. The record keeps how it came about.
labels = Table(
    "labels",
    metadata,
    Column("inspection", Text, primary_key=True),
    Column("line", Text, nullable=False),
    Column("label", Text, nullable=False),
    # given, confirmed or stood
    Column("provenance", Text, nullable=False),
    Column("labelled_by", Text, nullable=False),
    Column("labelled_at", Double, nullable=False),
    # Boxes and masks by frame, as JSON.
    Column("marks", Text, nullable=False),
    # The most suspect frame's number, view and signature, and the model that gave it.
    Column("frame", Integer, nullable=False),
    Column("view", Text, nullable=False),
    Column("signature", LargeBinary, nullable=False),
    Column("model", Text, nullable=False),
    Index("labels_by_class", "line", "label", "labelled_at"),
)

# Running sums, so that no page counts rows.
tallies = Table(
    "tallies",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("line", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Double, nullable=False),
)

alerts = Table(
    "alerts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("line", Text, nullable=False),
    Column("product", Text, nullable=False, server_default=""),
    Column("action", Integer, nullable=False),
    Column("raised_at", Double, nullable=False),
    # Empty while it is open.
    Column("acknowledged_by", Text, nullable=False),
    Column("event", LargeBinary, nullable=False),
    Index("alerts_by_line", "acknowledged_by", "line", "raised_at"),
    Index("alerts_by_action", "acknowledged_by", "action", "line"),
)

accounts = Table(
    "accounts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("is_disabled", Boolean, nullable=False),
    Column("password_hash", Text),
    # The OIDC issuer and subject, if that is where the person signs in.
    Column("subject", Text),
    Index("accounts_by_subject", "subject", unique=True),
)

# Sessions, one-time links and machines' tokens. Only a secret's digest is stored.
credentials = Table(
    "credentials",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    # A token's. People have their account's role.
    Column("role", Text),
    Column("line", Text),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
)

# Recent sign-in attempts, by name and by address.
attempts = Table(
    "attempts",
    metadata,
    Column("source", Text, primary_key=True),
    Column("tries", Integer, nullable=False),
    Column("since", Double, nullable=False),
)
