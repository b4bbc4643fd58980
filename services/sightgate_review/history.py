"""Searching every revision, newest first."""

import csv
import io
from collections.abc import Iterator
from typing import Annotated, Any

import sqlalchemy as sql
from pydantic import AwareDatetime, BaseModel, ConfigDict, StringConstraints

from sightgate.adapters.database import Database
from sightgate.adapters.tables.ledger import decisions
from sightgate.adapters.tables.record import records
from sightgate.adapters.web import NO_ZERO_BYTE
from sightgate.data.cells import guarded
from sightgate.events.public import decision_json
from sightgate.rules.verdict import Outcome
from sightgate.v1 import events_pb2 as pb

PAGE = 50
_EXPORT_PAGE = 1000
_COLUMNS = ("decided_at", "line", "part", "inspection", "revision", "stands", "outcome", "label", "defect_score")
_MORE_COLUMNS = ("reasons", "decided_by", "drives_gate", "model", "recipe", "captured_at", "product")
_LED_TO = (decisions.c.inspection == records.c.inspection) & (decisions.c.revision == records.c.revision + 1)
_Text = Annotated[str, StringConstraints(max_length=1000, pattern=NO_ZERO_BYTE)]


class Search(BaseModel):
    """`after` is the `cursor` of the last row that has been seen."""

    model_config = ConfigDict(extra="forbid")

    part: _Text = ""
    line: _Text = ""
    reviewer: _Text = ""
    outcome: Outcome | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    after: Annotated[str, StringConstraints(pattern=r"^([0-9]{1,12}\.[0-9]{1,20}_[0-9]{1,18})?$")] = ""


def search(database: Database, wanted: Search, limit: int = PAGE) -> list[dict[str, Any]]:
    table, when, event, conditions = _answers(wanted) if wanted.reviewer and not wanted.part else _revisions(wanted)
    conditions += [table.c[name] == value for name in ("line", "outcome") if (value := getattr(wanted, name))]
    if wanted.since:
        conditions.append(when >= wanted.since.timestamp())
    if wanted.until:
        conditions.append(when < wanted.until.timestamp())
    if wanted.after:
        at, sequence = wanted.after.split("_")
        conditions += [when <= float(at), (when < float(at)) | (table.c.sequence < int(sequence))]
    every = decisions.alias()
    highest = sql.select(sql.func.max(every.c.revision)).where(every.c.inspection == table.c.inspection)
    query = sql.select(when, table.c.sequence, event, highest.scalar_subquery()).where(*conditions)
    with database.reading() as connection:
        rows = connection.execute(query.order_by(when.desc(), table.c.sequence.desc()).limit(limit)).all()
    found = [(decision_json(pb.Decision.FromString(told)), f"{at!r}_{number}", last) for at, number, told, last in rows]
    return [row | {"stands": row["revision"] == last, "cursor": cursor} for row, cursor, last in found]


# The table to walk, its time, the decision's event, and conditions.
_Source = tuple[sql.Table, sql.ColumnElement[Any], sql.ColumnElement[Any], list[sql.ColumnElement[bool]]]


def _revisions(wanted: Search) -> _Source:
    conditions = [decisions.c.part == wanted.part] if wanted.part else []
    if wanted.reviewer:
        conditions.append(sql.select(sql.func.count()).where(_LED_TO, _answered_by(wanted)).scalar_subquery() > 0)
    return decisions, decisions.c.decided_at, decisions.c.event, conditions


def _answers(wanted: Search) -> _Source:
    # Not a join, which PostgreSQL would sometimes start from the other end.
    event = sql.select(decisions.c.event).where(_LED_TO).scalar_subquery()
    return records, records.c.at, event, [_answered_by(wanted), event.is_not(None)]


def _answered_by(wanted: Search) -> sql.ColumnElement[bool]:
    """From the record, because a decision names only the last of two reviewers."""
    return (records.c.actor == wanted.reviewer) & (records.c.kind == "answer")


def export(database: Database, wanted: Search) -> Iterator[str]:
    """The byte order mark makes Excel read UTF-8."""
    columns = (*_COLUMNS, *_MORE_COLUMNS)
    yield "\ufeff" + ",".join(columns) + "\r\n"
    while page := search(database, wanted, _EXPORT_PAGE):
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([_cell(row[name]) for name in columns] for row in page)
        yield text.getvalue()
        wanted = wanted.model_copy(update={"after": page[-1]["cursor"]})


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = " ".join(value)
    return guarded(value) if isinstance(value, str) else value
