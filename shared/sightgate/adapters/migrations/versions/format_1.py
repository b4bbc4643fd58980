"""The ledger, the record, and the review service's tables."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

revision = "1"
down_revision = None

_CHAINED: dict[str, Any] = {"chain": Text, "position": BigInteger, "hash": Text}


def _create(table: str, keys: str, *optional: Column[Any], **required: Any) -> None:
    """`keys` names the text columns of the primary key, or is "sequence" for a counter."""
    kind = BigInteger().with_variant(Integer, "sqlite") if keys == "sequence" else Text()
    columns: list[Column[Any]] = [Column(name, kind, primary_key=True) for name in keys.split()]
    columns += [Column(name, own, nullable=False) for name, own in required.items()]
    op.create_table(table, *columns, *optional, sqlite_autoincrement=keys == "sequence")


def _index(table: str, *, unique: bool = False, **indexes: str) -> None:
    for name, columns in indexes.items():
        op.create_index(f"{table}_{name}", table, columns.split(), unique=unique)


def _texts(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), Text)


def upgrade() -> None:
    _ledger()
    _record()
    _review()
    _access()


def _ledger() -> None:
    _create("journal", "frame", **_texts("inspection line part view digest"), deadline=Double)
    _index("journal", by_part="line part deadline", by_inspection="inspection")
    waiting = Column("due", Double, index=True), Column("expires_as", Text)
    _create("inspections", "inspection", *waiting, changes=Integer, decided_at=Double, state=LargeBinary)
    _index("inspections", by_expiry="expires_as decided_at")
    told = _texts("inspection line part outcome")
    _create("decisions", "sequence", **_CHAINED, **told, revision=Integer, decided_at=Double, event=LargeBinary)
    _index("decisions", unique=True, by_inspection="inspection revision", by_position="chain position")
    _index("decisions", by_time="decided_at", by_line="line decided_at", by_part="part decided_at")
    _index("decisions", by_outcome="outcome decided_at", by_line_and_outcome="line outcome decided_at")
    _create("lines", "line", **_texts("recipe model switched_by note"), is_stopped=Boolean, switched_at=Double)
    _create("outbox", "sequence", owner=Text, written_at=Double, type=Text, event=LargeBinary)
    _index("outbox", by_owner="owner sequence")


def _record() -> None:
    _create("chains", "name", length=BigInteger, head=Text, expired=BigInteger, checkpoint=Text)
    told = _texts("id kind actor line inspection outcome details")
    _create("records", "sequence", **_CHAINED, **told, at=Double, revision=Integer)
    _index("records", unique=True, by_position="chain position")
    _index("records", by_id="id", by_inspection="inspection actor kind line outcome", by_kind="kind line at")
    _index("records", by_actor="actor kind at", by_actor_and_line="actor kind line at")
    _index("records", by_actor_and_outcome="actor kind outcome at")


def _review() -> None:
    told = _texts("inspection line pile claimed_by first_by opinions last_answer proposal")
    numbers: dict[str, Any] = dict.fromkeys(("opened_at", "due", "calm", "claimed_until"), Double)
    _create("items", "id", **told, **numbers, revision=Integer, is_blind=Boolean)
    _index("items", unique=True, by_inspection="inspection")
    _index("items", by_rank="pile due calm", by_line="pile line due calm")
    _create("audits", "inspection", Column("is_wrong", Boolean), model=Text, outcome=Text, weight=Double)
    told = _texts("line label provenance labelled_by marks view model")
    _create("labels", "inspection", **told, labelled_at=Double, frame=Integer, signature=LargeBinary)
    _index("labels", by_class="line label labelled_at")
    _create("tallies", "kind line name", value=Double)
    _create("alerts", "id", line=Text, action=Integer, raised_at=Double, acknowledged_by=Text, event=LargeBinary)
    _index("alerts", by_line="acknowledged_by line raised_at", by_action="acknowledged_by action line")


def _access() -> None:
    _create("accounts", "name", Column("password_hash", Text), Column("subject", Text), role=Text, is_disabled=Boolean)
    _index("accounts", unique=True, by_subject="subject")
    optional = Column("role", Text), Column("line", Text), Column("expires_at", Double)
    _create("credentials", "digest", *optional, kind=Text, name=Text, created_at=Double)
    _create("attempts", "source", tries=Integer, since=Double)
