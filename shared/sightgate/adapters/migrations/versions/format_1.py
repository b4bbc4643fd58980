"""The ledger, the record, and the review service's tables."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

from sightgate.adapters.migrations.columns import create, index, texts

revision = "1"
down_revision = None

_CHAINED: dict[str, Any] = {"chain": Text, "position": BigInteger, "hash": Text}


def upgrade() -> None:
    _ledger()
    _record()
    _review()
    _access()


def _ledger() -> None:
    create("journal", "frame", **texts("inspection line part view digest"), deadline=Double)
    index("journal", by_part="line part deadline", by_inspection="inspection")
    waiting = Column("due", Double, index=True), Column("expires_as", Text)
    create("inspections", "inspection", *waiting, changes=Integer, decided_at=Double, state=LargeBinary)
    index("inspections", by_expiry="expires_as decided_at")
    told = texts("inspection line part outcome")
    create("decisions", "sequence", **_CHAINED, **told, revision=Integer, decided_at=Double, event=LargeBinary)
    index("decisions", unique=True, by_inspection="inspection revision", by_position="chain position")
    index("decisions", by_time="decided_at", by_line="line decided_at", by_part="part decided_at")
    index("decisions", by_outcome="outcome decided_at", by_line_and_outcome="line outcome decided_at")
    create("lines", "line", **texts("recipe model switched_by note"), is_stopped=Boolean, switched_at=Double)
    create("outbox", "sequence", owner=Text, written_at=Double, type=Text, event=LargeBinary)
    index("outbox", by_owner="owner sequence")


def _record() -> None:
    create("chains", "name", length=BigInteger, head=Text, expired=BigInteger, checkpoint=Text)
    told = texts("id kind actor line inspection outcome details")
    create("records", "sequence", **_CHAINED, **told, at=Double, revision=Integer)
    index("records", unique=True, by_position="chain position")
    index("records", by_id="id", by_inspection="inspection actor kind line outcome", by_kind="kind line at")
    index("records", by_actor="actor kind at", by_actor_and_line="actor kind line at")
    index("records", by_actor_and_outcome="actor kind outcome at")


def _review() -> None:
    told = texts("inspection line pile claimed_by first_by opinions last_answer proposal")
    numbers: dict[str, Any] = dict.fromkeys(("opened_at", "due", "calm", "claimed_until"), Double)
    create("items", "id", **told, **numbers, revision=Integer, is_blind=Boolean)
    index("items", unique=True, by_inspection="inspection")
    index("items", by_rank="pile due calm", by_line="pile line due calm")
    create("audits", "inspection", Column("is_wrong", Boolean), model=Text, outcome=Text, weight=Double)
    told = texts("line label provenance labelled_by marks view model")
    create("labels", "inspection", **told, labelled_at=Double, frame=Integer, signature=LargeBinary)
    index("labels", by_class="line label labelled_at")
    create("tallies", "kind line name", value=Double)
    create("alerts", "id", line=Text, action=Integer, raised_at=Double, acknowledged_by=Text, event=LargeBinary)
    index("alerts", by_line="acknowledged_by line raised_at", by_action="acknowledged_by action line")


def _access() -> None:
    create("accounts", "name", Column("password_hash", Text), Column("subject", Text), role=Text, is_disabled=Boolean)
    index("accounts", unique=True, by_subject="subject")
    optional = Column("role", Text), Column("line", Text), Column("expires_at", Double)
    create("credentials", "digest", *optional, kind=Text, name=Text, created_at=Double)
    create("attempts", "source", tries=Integer, since=Double)
