"""What the ledger holds on one model in one period."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import sqlalchemy as sql

from sightgate.adapters import queries, verification
from sightgate.adapters.catalogue import Release
from sightgate.adapters.chain import Entry
from sightgate.adapters.monitor_queries import last_heartbeat
from sightgate.adapters.tables.ledger import decisions
from sightgate.adapters.tables.record import records
from sightgate.adapters.tables.review import audits, labels
from sightgate.events.convert import outcome_from_wire
from sightgate.events.products import scope
from sightgate.progress import Progress
from sightgate.rules.products import scope_of
from sightgate.rules.verdict import Outcome
from sightgate.v1 import events_pb2 as pb
from sightgate_review.audits import estimate, sums_of
from sightgate_station.backends import Backend

_INCIDENTS = ("escape", "recall")


@dataclass
class Operation:
    # First revisions, by scope and outcome.
    outcomes: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    hold_reasons: Counter[str] = field(default_factory=Counter)
    # People's revisions by outcome.
    answers: Counter[str] = field(default_factory=Counter)
    recipes: list[Release] = field(default_factory=list)
    provenances: dict[str, int] = field(default_factory=dict)
    audits_drawn: int = 0
    escapes: dict[str, Any] | None = None
    false_rejects: dict[str, Any] | None = None
    releases: list[Entry] = field(default_factory=list)
    changeovers: list[Entry] = field(default_factory=list)
    stops: list[Entry] = field(default_factory=list)
    alerts: list[Entry] = field(default_factory=list)
    incidents: list[Entry] = field(default_factory=list)
    # Who acknowledged each alert.
    acknowledged: dict[str, str] = field(default_factory=dict)
    was_monitored: bool = False
    record: verification.Findings = field(default_factory=verification.Findings)
    heads: verification.Heads | None = None


def read_operation(backend: Backend, model: str, since: float, until: float, progress: Progress) -> Operation:
    found = Operation()
    with backend.database.snapshot() as connection:
        versions = _count_decisions(connection, found, model, since, until, progress)
        _count_audits(connection, found, model, since, until)
        _read_records(connection, found, model, since, until)
        own = (labels.c.model == model, labels.c.labelled_at >= since, labels.c.labelled_at < until)
        by_provenance = sql.select(labels.c.provenance, sql.func.count()).where(*own).group_by(labels.c.provenance)
        found.provenances = {name: count for name, count in connection.execute(by_provenance)}  # noqa: C416
    found.recipes = [backend.catalogue.release(version) for version in versions]
    found.was_monitored = (last_heartbeat(backend.database) or -1) >= since
    found.heads, found.record = verification.export_heads(backend.database), verification.verify(backend.database)
    return found


def _in_period(since: float, until: float) -> sql.ColumnElement[bool]:
    return (decisions.c.decided_at >= since) & (decisions.c.decided_at < until)


def _count_decisions(
    connection: sql.Connection, found: Operation, model: str, since: float, until: float, progress: Progress
) -> list[str]:
    """Return the recipes' versions."""
    total = connection.execute(sql.select(sql.func.count()).where(_in_period(since, until))).scalar_one()
    query = sql.select(decisions.c.event).where(_in_period(since, until)).execution_options(yield_per=1000)
    versions: dict[str, None] = {}
    for decision in map(pb.Decision.FromString, progress.track(connection.scalars(query), "Decisions", total)):
        if decision.model != model:
            continue
        versions[decision.recipe] = None
        if decision.decided_by:
            found.answers[outcome_from_wire(decision.outcome)] += 1
        elif decision.revision == 1:
            found.outcomes[scope(decision)][outcome_from_wire(decision.outcome)] += 1
            found.hold_reasons.update({reason.code for reason in decision.reasons if decision.awaits_person})
    return list(versions)


def _count_audits(connection: sql.Connection, found: Operation, model: str, since: float, until: float) -> None:
    drawn = audits.join(decisions, (decisions.c.inspection == audits.c.inspection) & (decisions.c.revision == 1))
    sums: dict[str, float] = defaultdict(float)
    for audit in connection.execute(
        audits.select().select_from(drawn).where(audits.c.model == model, _in_period(since, until))
    ):
        found.audits_drawn += 1
        for name, value in sums_of(audit, audit.is_wrong).items():
            sums[name] += value
    found.escapes, found.false_rejects = (estimate(sums, model, outcome) for outcome in (Outcome.PASS, Outcome.REJECT))


def _read_records(connection: sql.Connection, found: Operation, model: str, since: float, until: float) -> None:
    """An entry about a part counts if the model judged that part, however late it came. Others, while it was in use."""
    # Where a line's release has expired from the record, its decisions show that it had the model.
    in_use, running = dict.fromkeys(found.outcomes, True), dict[str, str]()
    kinds = records.c.kind.in_(("release", "changeover", "stop", "resume", "alert", "acknowledged"))
    for entry in map(Entry.of, connection.execute(records.select().where(kinds).order_by(records.c.at)).all()):
        own = scope_of(entry.line, entry.details.get("product") or running.get(entry.line))
        if entry.kind == "changeover":
            running[entry.line] = entry.details["to"]
            scopes = [scope_of(entry.line, entry.details[end]) for end in ("from", "to")]
            if since <= entry.at < until and entry.details["state"] != "pending" and any(map(in_use.get, scopes)):
                found.changeovers.append(entry)
        elif entry.kind == "acknowledged":
            found.acknowledged[entry.details["alert"]] = entry.actor
        elif entry.kind == "release":
            entry = replace(entry, line=scope_of(entry.line, entry.details.get("product")))
            in_use[entry.line] = entry.details["model"] == model
            if entry.at < until and model in (entry.details["model"], entry.details["replaces"]):
                found.releases.append(entry)
        elif entry.details.get("kind") in _INCIDENTS:
            part = queries.standing(connection, [entry.inspection]).get(entry.inspection)
            if part and part.model == model and entry.at >= since and part.captured_at.seconds < until:
                found.incidents.append(entry)
        elif since <= entry.at < until and in_use.get(own):
            (found.alerts if entry.kind == "alert" else found.stops).append(entry)
