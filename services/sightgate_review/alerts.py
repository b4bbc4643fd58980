"""Alerts stay open until a person acknowledges them."""

from typing import Any

import sqlalchemy as sql

from sightgate.adapters import chain, lines
from sightgate.adapters.monitor_queries import DEAD_SECONDS, last_heartbeat
from sightgate.adapters.resources import Work
from sightgate.adapters.tables.review import alerts
from sightgate.errors import NotFoundError, RefusedError
from sightgate.events.convert import seconds, timestamp
from sightgate.rules.access import Identity, Role
from sightgate.v1 import events_pb2 as pb
from sightgate_review.desk import OWNER, Desk

SHOWN = 20
_ACTIONS: dict[int, str] = {pb.ACTION_RAISE_AUDIT_RATE: "raise_audit_rate", pb.ACTION_HOLD: "hold"}
_IS_OPEN = alerts.c.acknowledged_by == ""


def store(work: Work, alert: pb.AlertRaised) -> bool:
    """False if it is known."""
    if work.connection.scalar(sql.select(sql.exists().where(alerts.c.id == alert.id))):
        return False
    at = seconds(alert.raised_at)
    row = {"id": alert.id, "line": alert.line, "action": alert.action, "raised_at": at, "acknowledged_by": ""}
    work.connection.execute(alerts.insert(), row | {"product": alert.product, "event": alert.SerializeToString()})
    details = {"alert": alert.id, "kind": alert.kind, "product": alert.product, "view": alert.view, "text": alert.text}
    entry = chain.Entry(at=at, kind="alert", actor="", line=alert.line, inspection=alert.inspection, details=details)
    chain.log(work.connection, OWNER, entry)
    return True


def watch_monitor(desk: Desk, since: float) -> None:
    """A dead monitor cannot say so itself. One that started with this service, at `since`, gets time to beat."""
    beat = last_heartbeat(desk.database) or 0
    with desk.database.reading() as connection:
        silent = lines.recipes(connection) if desk.database.now(connection) - max(beat, since) > DEAD_SECONDS else {}
    for line in silent:
        with desk.writing(line) as work:
            id = f"monitor-silent-{line}-{beat:.0f}"
            text = "No monitor is running, so drift and frozen cameras go unnoticed. Start the monitor service."
            alert = pb.AlertRaised(id=id, kind="monitor_silent", line=line, text=text, raised_at=timestamp(work.now))
            if store(work, alert):
                work.events.append(alert)


def raises_audit_rate(connection: sql.Connection, line: str, product: str) -> bool:
    own = (alerts.c.line == line) & (alerts.c.product == product)
    raising = sql.exists().where(_IS_OPEN, alerts.c.action == pb.ACTION_RAISE_AUDIT_RATE, own)
    return bool(connection.scalar(sql.select(raising)))


def open_on(connection: sql.Connection, line: str) -> list[dict[str, Any]]:
    """The newest."""
    query = sql.select(alerts.c.event).where(_IS_OPEN, alerts.c.line == line).order_by(alerts.c.raised_at.desc())
    return [
        {name: getattr(alert, name) for name in ("id", "kind", "product", "view", "inspection", "text")}
        | {
            "raised_at": alert.raised_at.ToJsonString(),
            "action": _ACTIONS.get(alert.action),
            "chart": _chart(alert.chart) if alert.chart.values else None,
        }
        for alert in map(pb.AlertRaised.FromString, connection.scalars(query.limit(SHOWN)))
    ]


def _chart(chart: pb.Chart) -> dict[str, Any]:
    return {"title": chart.title, "values": list(chart.values), "limits": dict(chart.limits)}


def acknowledge(desk: Desk, who: Identity, line: str, id: str) -> None:
    with desk.writing(line) as work:
        this = (alerts.c.id == id) & (alerts.c.line == line)
        if (row := work.connection.execute(alerts.select().where(this)).first()) is None:
            raise NotFoundError("There is no such alert.")
        if row.action == pb.ACTION_RAISE_AUDIT_RATE and not who.is_at_least(Role.ENGINEER):
            raise RefusedError("Acknowledging this alert ends the extra audits, so it needs an engineer.")
        if work.connection.execute(alerts.update().where(this, _IS_OPEN).values(acknowledged_by=who.name)).rowcount:
            about: dict[str, Any] = {"line": line, "inspection": pb.AlertRaised.FromString(row.event).inspection}
            entry = chain.Entry(at=work.now, kind="acknowledged", actor=who.name, details={"alert": id}, **about)
            chain.log(work.connection, OWNER, entry)
