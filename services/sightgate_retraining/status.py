"""What the Models page and `sightgate model status` show."""

from dataclasses import asdict
from typing import Any

import sqlalchemy as sql

from sightgate.adapters import queries, releases
from sightgate.events.convert import timestamp
from sightgate.rules.gates import Trial
from sightgate.rules.verdict import Outcome
from sightgate.runtime.card import ModelCard
from sightgate_retraining import candidates, jobs
from sightgate_retraining.datasets.building import listing
from sightgate_retraining.releasing import explain_state
from sightgate_retraining.workshop import Line, Workshop

_LISTED = 50


def status_of(workshop: Workshop, line: Line) -> dict[str, Any]:
    with workshop.database.reading() as connection:
        job, candidate = jobs.latest(connection, line.name), candidates.find(workshop, connection, line)
        return {
            "line": line.name,
            "model": _model(line.model, workshop.catalogue.card(line.model)) if line.model else None,
            "is_loading": line.model != (line.release.recipe.model or ""),
            "may_roll_back": line.model != line.base,
            "labels": queries.tallied(connection, "class", line.name),
            "strategy": line.settings.strategy,
            "job": jobs.describe(job) if job else None,
            "candidate": _candidate(candidate, line) if candidate else None,
            "datasets": listing(connection, line.name),
            "releases": _releases(connection, line),
        }


def _model(id: str, card: ModelCard) -> dict[str, Any]:
    return {"id": id, "bound": str(card.bound), "frames": card.training.frames}


def _candidate(candidate: candidates.Candidate, line: Line) -> dict[str, Any]:
    # A pass that someone else would not have given comes first.
    differing = sorted(
        filter(_differs, candidate.shadow), key=lambda t: (t.candidate.outcome is not Outcome.PASS, t.part)
    )
    return _model(candidate.model, candidate.card) | {
        "job": candidate.id,
        "dataset": candidate.dataset,
        "state": candidate.state,
        "explanation": explain_state(candidate, line),
        "gates": list(map(asdict, candidate.gates)),
        "escaping": list(map(asdict, candidate.escaping[:_LISTED])),
        "shadow": {
            "parts": len(candidate.shadow),
            "labelled": sum(trial.label is not None for trial in candidate.shadow),
            "differing": len(differing),
            "disagreements": list(map(asdict, differing[:_LISTED])),
        },
    }


def _differs(trial: Trial) -> bool:
    """From the model in use, or in what it decides alone from a person."""
    outcome = trial.candidate.outcome
    if trial.label and outcome is (Outcome.PASS if trial.is_defective else Outcome.REJECT):
        return True
    return trial.current is not None and trial.current.outcome is not outcome


def _releases(connection: sql.Connection, line: Line) -> list[dict[str, Any]]:
    return [
        {name: getattr(row, name) for name in ("model", "replaces", "approved_by", "is_rollback")}
        | {"released_at": timestamp(row.released_at).ToJsonString()}
        for row in releases.history(connection, line.name, line.base)[::-1][:_LISTED]
    ]
