"""A line's newest trained model. Its gates are worked out afresh, since labels and waivers keep coming."""

from dataclasses import dataclass, replace

import sqlalchemy as sql
from pydantic import TypeAdapter

from sightgate.adapters.tables.retraining import candidates, shadows, waivers
from sightgate.adapters.tables.review import labels
from sightgate.rules.gates import Gate, Showing, Status, Trial, check_gates, still_escaping
from sightgate.rules.judge import Policy
from sightgate.runtime.card import ModelCard
from sightgate_retraining.workshop import Line, Work, Workshop

REFUSED, SHADOW, READY = "refused", "shadow", "ready"
# It was compared with a model that is no longer in force.
STALE = "stale"
SHOWING, TRIAL = TypeAdapter(Showing), TypeAdapter(Trial)


@dataclass(frozen=True, kw_only=True)
class Candidate:
    id: str
    model: str
    dataset: str
    created_at: float
    card: ModelCard
    policy: Policy
    state: str
    gates: list[Gate]
    shadow: list[Trial]
    escaping: list[Trial]


def find(workshop: Workshop, connection: sql.Connection, line: Line) -> Candidate | None:
    if (row := connection.execute(candidates.select().where(candidates.c.line == line.name)).first()) is None:
        return None
    card, showing = workshop.catalogue.card(row.model), SHOWING.validate_json(row.trials)
    policy, shadow = line.release.recipe.policy(card), _shadow(connection, row.id)
    waived = set(connection.scalars(sql.select(waivers.c.example).where(waivers.c.line == line.name)))
    limits = {"max_escape_rate": policy.max_escape_rate, "review_budget": line.settings.review_budget}
    gates = check_gates(showing, shadow, waived, **limits)
    is_through = len(shadow) >= line.settings.shadow_parts
    # The first parts of a shadow run must not end it: they are too few to judge by.
    judged = gates if is_through else check_gates(showing, (), waived, **limits)
    is_refused = any(gate.status is Status.FAILED for gate in judged)
    return Candidate(
        id=row.id,
        model=row.model,
        dataset=row.dataset,
        created_at=row.created_at,
        card=card,
        policy=policy,
        state=STALE if row.against != line.model else REFUSED if is_refused else READY if is_through else SHADOW,
        gates=gates,
        shadow=shadow,
        escaping=still_escaping(showing.past_escapes, waived),
    )


def put(work: Work, id: str, *, model: str, against: str, dataset: str, showing: Showing) -> None:
    drop(work)
    told = {"id": id, "model": model, "against": against, "dataset": dataset}
    row = {"line": work.line.name, "created_at": work.now, "trials": SHOWING.dump_json(showing).decode()}
    work.connection.execute(candidates.insert(), told | row)
    work.log("candidate", "", **told)


def drop(work: Work) -> None:
    gone = candidates.delete().where(candidates.c.line == work.line.name).returning(candidates.c.id)
    if id := work.connection.scalar(gone):
        work.connection.execute(shadows.delete().where(shadows.c.candidate == id))


def _shadow(connection: sql.Connection, candidate: str) -> list[Trial]:
    """With the label of each part that a person has looked at."""
    seen = (labels.c.inspection == shadows.c.inspection) & (labels.c.provenance != "stood")
    query = sql.select(shadows.c.trial, labels.c.label).outerjoin(labels, seen).where(shadows.c.candidate == candidate)
    return [replace(TRIAL.validate_json(row.trial), label=row.label) for row in connection.execute(query)]
