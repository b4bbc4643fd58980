"""Starts a job after new labels, on drift, or by the clock."""

import sqlalchemy as sql

from sightgate.adapters.tables.review import alerts
from sightgate.v1 import events_pb2 as pb
from sightgate_retraining import candidates, jobs
from sightgate_retraining.workshop import Line, Workshop

_DRIFT = {"input_shift", "feature_shift", "score_shift", "reject_rate", "review_rate"}
_MOST_ALERTS = 100


def start_due_jobs(workshop: Workshop) -> None:
    for line in workshop.lines():
        with workshop.database.reading() as connection:
            if not _cause(workshop, connection, line):
                continue
        with workshop.writing(line.name) as work:
            if cause := _cause(workshop, work.connection, work.line):
                jobs.enqueue(work, cause)


def _cause(workshop: Workshop, connection: sql.Connection, line: Line) -> str | None:
    """With no new label a job would give the same model, and a candidate that stands must not be replaced unasked."""
    last, settings = jobs.latest(connection, line.name), line.settings
    new, since = (
        jobs.label_count(connection, line.name) - (last.labels if last else 0),
        last.requested_at if last else 0,
    )
    if new <= 0 or (last and last.occupies):
        return None
    if 0 < settings.after_labels <= new:
        cause = f"{new} new labels"
    elif settings.every_hours and workshop.database.now(connection) - since >= 3600 * settings.every_hours:
        cause = "the schedule"
    elif settings.on_drift and _has_drifted(connection, since, **line.about):
        cause = "a drift alert"
    else:
        return None
    candidate = candidates.find(workshop, connection, line)
    return None if candidate and candidate.state in (candidates.SHADOW, candidates.READY) else cause


def _has_drifted(connection: sql.Connection, since: float, line: str, product: str) -> bool:
    recent = sql.select(alerts.c.event).where(
        alerts.c.acknowledged_by == "", alerts.c.line == line, alerts.c.product == product
    )
    events = connection.scalars(recent.where(alerts.c.raised_at > since).limit(_MOST_ALERTS))
    return any(pb.AlertRaised.FromString(event).kind in _DRIFT for event in events)
