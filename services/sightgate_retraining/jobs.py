"""The queue of training jobs. A running job holds a lease, so one whose process died is taken up again."""

import uuid
from typing import Any

import sqlalchemy as sql

from sightgate.adapters import queries
from sightgate.adapters.database import Database
from sightgate.adapters.tables.retraining import jobs
from sightgate.errors import RefusedError
from sightgate.events.convert import timestamp
from sightgate.training.sources import Strategy
from sightgate_retraining.workshop import Work, Workshop

Job = sql.Row[Any]

LEASE_SECONDS = 15.0
MOST_ATTEMPTS = 5
QUEUED, RUNNING, DONE, FAILED, CANCELLED = "queued", "running", "done", "failed", "cancelled"


def request(workshop: Workshop, line: str, by: str, strategy: Strategy | None = None) -> str:
    with workshop.writing(line) as work:
        if (last := latest(work.connection, line)) and last.occupies:
            raise RefusedError(f"The line {line} is already training. Wait for that job, or cancel it.")
        if strategy is Strategy.CONTINUED and not work.line.model:
            raise RefusedError(f"The line {line} has no model to continue from. Train with another strategy.")
        return enqueue(work, f"{by} asked for it", by, strategy)


def enqueue(work: Work, cause: str, by: str = "", strategy: Strategy | None = None) -> str:
    told = {"id": uuid.uuid4().hex, "strategy": strategy or work.line.settings.strategy, "cause": cause}
    line = {"line": work.line.name, "occupies": work.line.name, "labels": label_count(work.connection, work.line.name)}
    waiting = {"state": QUEUED, "attempts": 0, "leased_until": 0, "message": "Waiting to start", "share": 0}
    work.connection.execute(jobs.insert(), {**told, **line, **waiting, "requested_at": work.now})
    work.log("training", by, **told)
    return told["id"]


def cancel(workshop: Workshop, line: str, by: str) -> None:
    with workshop.writing(line) as work:
        ended = jobs.update().where(jobs.c.occupies == line).values(_ended(CANCELLED, f"{by} cancelled it."))
        if not (id := work.connection.scalar(ended.returning(jobs.c.id))):
            raise RefusedError(f"The line {line} is not training.")
        work.log("cancelled", by, id=id)


def claim(database: Database) -> Job | None:
    """The oldest job that nobody is working on."""
    with database.reading() as connection:
        now = database.now(connection)
        free = jobs.c.occupies.is_not(None) & (jobs.c.leased_until < now)
        if not (id := connection.scalar(sql.select(jobs.c.id).where(free).order_by(jobs.c.requested_at).limit(1))):
            return None
    taken = {"state": RUNNING, "attempts": jobs.c.attempts + 1, "leased_until": now + LEASE_SECONDS}
    with database.transaction() as connection:
        job = connection.execute(jobs.update().where(jobs.c.id == id, free).values(taken).returning(jobs)).first()
        if job and job.attempts > MOST_ATTEMPTS:
            finish(connection, job, FAILED, f"Its service stopped {MOST_ATTEMPTS} times. Check that host's memory.")
            return None
    return job


def renew(database: Database, job: Job, message: str, share: float) -> bool:
    """False if the job was cancelled, or another process has taken it over."""
    with database.transaction() as connection:
        values = {"leased_until": database.now(connection) + LEASE_SECONDS, "message": message, "share": share}
        return bool(connection.execute(jobs.update().where(_is_mine(job)).values(values)).rowcount)


def finish(connection: sql.Connection, job: Job, state: str, message: str) -> bool:
    """False as for `renew`."""
    return bool(connection.execute(jobs.update().where(_is_mine(job)).values(_ended(state, message))).rowcount)


def latest(connection: sql.Connection, line: str) -> Job | None:
    order = jobs.c.occupies.is_(None), jobs.c.requested_at.desc()
    return connection.execute(jobs.select().where(jobs.c.line == line).order_by(*order).limit(1)).first()


def describe(job: Job) -> dict[str, Any]:
    told = {name: getattr(job, name) for name in ("id", "state", "strategy", "cause", "message", "share")}
    return told | {"requested_at": timestamp(job.requested_at).ToJsonString()}


def label_count(connection: sql.Connection, line: str) -> int:
    return round(sum(queries.tallied(connection, "class", line).values()))


def _is_mine(job: Job) -> sql.ColumnElement[bool]:
    mine: sql.ColumnElement[bool] = (
        (jobs.c.id == job.id) & (jobs.c.state == RUNNING) & (jobs.c.attempts == job.attempts)
    )
    return mine


def _ended(state: str, message: str) -> dict[str, Any]:
    return {"state": state, "message": message, "occupies": None}
